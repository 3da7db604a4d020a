"""pycomp as functions. Each raises `CompileError`, which carries the diagnostics."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp

from pycomp.compiler import pass_manager, read
from pycomp.compiler.formats.onnx.load import ImportOptions
from pycomp.compiler.pass_manager import AfterPass, Passes
from pycomp.compiler.plugins import loading
from pycomp.compiler.plugins.extensions import Extensions
from pycomp.compiler.read import ModelSource
from pycomp.compiler.sizes import Binding, Size
from pycomp.compiler.write import files
from pycomp.compiler.write.files import Compiled
from pycomp.dialects.core import Array, CompileError, Diagnostic, program
from pycomp.dialects.core.errors import collect_warnings
from pycomp.passes.calibration import Samples
from pycomp.passes.options import Options

if TYPE_CHECKING:
    from pycomp.compiler.run.samples import SampleSource

StrPath: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]
Plugins: TypeAlias = Extensions | StrPath | ModuleType | Sequence[StrPath | ModuleType]
"""Files, packages' folders or modules, or what `load_plugins` made of them."""
Shapes: TypeAlias = Mapping[str, Sequence[Size]]


def load_plugins(plugins: Plugins) -> Extensions:
    """Import plugins, and collect the passes, dialects, ops and rules that they define."""
    if isinstance(plugins, Extensions):
        return plugins
    listed = [plugins] if isinstance(plugins, str | os.PathLike | ModuleType) else plugins
    return loading.load_plugins([p if isinstance(p, ModuleType) else Path(p) for p in listed])


def load(
    source: ModelSource,
    *,
    input_shapes: Shapes | None = None,
    dims: Mapping[str, int] | None = None,
    input_values: Mapping[str, ArrayLike] | None = None,
    start_at: Names = (),
    stop_at: Names = (),
    plugins: Plugins = (),
) -> ModuleOp:
    """Import a model (a path, bytes or a `ModelProto`), or read a file of IR."""
    starts, stops = ([names] if isinstance(names, str) else names for names in (start_at, stop_at))
    binding = Binding(input_shapes or {}, dims or {}, values=input_values or {})
    options = ImportOptions(binding, starts, stops)
    return read.load(source, options, load_plugins(plugins))


def parse(text: str, *, folder: StrPath | None = None, plugins: Plugins = ()) -> ModuleOp:
    """Read and verify textual IR. The weight files that it names are in `folder`."""
    base = None if folder is None else Path(folder)
    return read.parse(text, "<text>", base, ImportOptions(), load_plugins(plugins))


def to_text(module: ModuleOp, *, generic: bool = False) -> str:
    """Print a program as textual IR. Large constants refer to the files that hold them.

    `generic` asks for MLIR's generic form, which `mlir-opt` reads.
    """
    from pycomp.compiler.formats.mlir import print_module

    return print_module(module, generic=generic)


def validate(source: ModelSource, *, plugins: Plugins = ()) -> list[Diagnostic]:
    """Every fault of an ONNX model."""
    from pycomp.compiler.formats.onnx.validate import validate

    try:
        model = read.read_model(source)
        options = read.with_plugins_ops(model, ImportOptions(), load_plugins(plugins))
        return validate(model, options)
    except CompileError as error:
        return list(error.diagnostics)


def run_passes(
    module: ModuleOp,
    pipeline: Passes,
    *,
    plugins: Plugins = (),
    weights: str | None = None,
    quantize: str | None = None,
    max_error: float | None = None,
    int8: bool = False,
    decoder: bool = False,
    strict: bool = False,
    calibration: "SampleSource | None" = None,
    keep_float32: Names = (),
    after_pass: AfterPass | None = None,
    **more_options: Any,
) -> None:
    """Transform a program in place, and verify it. After a `CompileError`, discard the program."""
    extensions = load_plugins(plugins)
    options = Options(
        weights=weights,
        quantize=quantize,
        max_error=max_error,
        int8=int8,
        decoder=decoder,
        strict=strict,
        calibration=_samples(calibration),
        keep_float32=(keep_float32,) if isinstance(keep_float32, str) else tuple(keep_float32),
        **more_options,
    )
    pass_manager.require_nodes(module, options.keep_float32)
    steps = pass_manager.schedule(module, pipeline, extensions, options)
    pass_manager.run(module, steps, extensions, after_pass)


def _samples(source: "SampleSource | None") -> Samples | None:
    if source is None:
        return None
    from pycomp.compiler.run.samples import read_samples

    return read_samples(source)


def write(
    module: ModuleOp,
    folder: StrPath,
    *,
    stem: str = "model",
    emit: str | None = None,
    plugins: Plugins = (),
    keep: Sequence[StrPath] = (),
) -> Compiled:
    """Write the files of the program's dialect, or the format `emit`: all of them or none.

    It refuses to replace a file that holds the program's weights, or one listed in `keep`.
    """
    protected = {*map(Path, keep), *program.weight_files(module)}
    return files.write(module, Path(folder), stem, emit, load_plugins(plugins), protected)


def compile(
    source: ModelSource,
    pipeline: Passes,
    folder: StrPath,
    *,
    stem: str | None = None,
    emit: str | None = None,
    input_shapes: Shapes | None = None,
    dims: Mapping[str, int] | None = None,
    input_values: Mapping[str, ArrayLike] | None = None,
    start_at: Names = (),
    stop_at: Names = (),
    plugins: Plugins = (),
    weights: str | None = None,
    quantize: str | None = None,
    max_error: float | None = None,
    int8: bool = False,
    decoder: bool = False,
    strict: bool = False,
    calibration: "SampleSource | None" = None,
    keep_float32: Names = (),
    **more_options: Any,
) -> Compiled:
    """`load`, `run_passes` and `write` in one call. Warnings are in the result."""
    path, plugins = read.path_of(source), load_plugins(plugins)
    with collect_warnings() as warnings:
        module = load(
            source,
            input_shapes=input_shapes,
            dims=dims,
            input_values=input_values,
            start_at=start_at,
            stop_at=stop_at,
            plugins=plugins,
        )
        keep = [*program.weight_files(module), *([path] if path else [])]
        run_passes(
            module,
            pipeline,
            plugins=plugins,
            weights=weights,
            quantize=quantize,
            max_error=max_error,
            int8=int8,
            decoder=decoder,
            strict=strict,
            calibration=calibration,
            keep_float32=keep_float32,
            **more_options,
        )
        stem = stem or (path.stem if path else "model")
        compiled = write(module, folder, stem=stem, emit=emit, plugins=plugins, keep=keep)
    return replace(compiled, warnings=tuple(warnings))


def run(
    source: "ModelSource | ModuleOp",
    inputs: Mapping[str, ArrayLike] | Sequence[ArrayLike],
    *,
    plugins: Plugins = (),
) -> dict[str, Array]:
    """The outputs by name: from the interpreter or, for a lowered program, from its runtime."""
    from pycomp.compiler.run import feeding
    from pycomp.compiler.run.execution import execute

    if not isinstance(inputs, Mapping):
        inputs = {f"arr_{index}": array for index, array in enumerate(inputs)}
    arrays = {name: np.asarray(array) for name, array in inputs.items()}
    plugins = load_plugins(plugins)
    if isinstance(source, ModuleOp):
        module = source
    else:
        shapes = feeding.shapes_for(source, arrays)
        module = load(source, input_shapes=shapes, plugins=plugins)
    results = execute(module, feeding.by_port(module, arrays), plugins)
    return dict(zip(program.output_names(module), results, strict=True))
