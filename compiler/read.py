"""A program from whatever the user gives: an ONNX model, or IR in one of the formats."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from xdsl.dialects.builtin import ModuleOp

from pycomp.compiler.formats.onnx import graphs, reader
from pycomp.compiler.formats.onnx.load import ImportOptions, import_model
from pycomp.compiler.formats.onnx.validate import TOLERATED, structural_faults
from pycomp.compiler.formats.signatures import naming_wrong_files
from pycomp.compiler.formats.table import format_of
from pycomp.compiler.plugins.blame import blaming_plugins
from pycomp.compiler.plugins.extensions import Extensions
from pycomp.compiler.plugins.loading import add_installed_plugins
from pycomp.compiler.sizes import rebind
from pycomp.dialects.core import CompileError, Diagnostic, warn

if TYPE_CHECKING:
    from onnx import ModelProto

ModelSource: TypeAlias = "str | os.PathLike[str] | bytes | ModelProto"
_BUILT_IN_DOMAINS = {"", "ai.onnx.ml", "com.microsoft"}


def path_of(source: object) -> Path | None:
    return Path(source) if isinstance(source, str | os.PathLike) else None


def is_onnx_file(path: Path) -> bool:
    return format_of(path) is None


def read_model(source: ModelSource) -> reader.Model:
    if isinstance(source, bytes):
        return reader.from_bytes(source)
    if isinstance(source, str | os.PathLike):
        try:
            return reader.read(Path(source))
        except OSError as error:
            raise _unreadable(Path(source), error) from None
    return reader.Model(source)


def load(source: ModelSource, options: ImportOptions, extensions: Extensions) -> ModuleOp:
    path = path_of(source)
    if path is None or (form := format_of(path)) is None:
        return _import(read_model(source), options, extensions)
    try:
        with naming_wrong_files(path):
            module = form.read(path, extensions)
    except OSError as error:
        raise _unreadable(path, error) from None
    return _rebound(module, options)


def read_text(path: Path) -> str:
    try:
        with naming_wrong_files(path):
            return path.read_text(encoding="utf-8")
    except OSError as error:
        raise _unreadable(path, error) from None


def parse(
    source: str, filename: str, folder: Path | None, options: ImportOptions, extensions: Extensions
) -> ModuleOp:
    """Textual IR that is in no file."""
    from pycomp.compiler.formats import mlir

    return _rebound(mlir.parse_with_plugins(source, filename, folder, extensions), options)


def with_plugins_ops(
    model: reader.Model, options: ImportOptions, extensions: Extensions
) -> ImportOptions:
    domains = {graphs.canonical_domain(each.domain) for each in model.proto.opset_import}
    foreign = domains - _BUILT_IN_DOMAINS - {function.domain for function in model.proto.functions}
    # onnxruntime's tools declare all of its domains in a model, even those that no node uses.
    if foreign and any(node.domain in foreign for node in graphs.all_nodes(model.proto)):
        add_installed_plugins(extensions)
    return replace(options, ops=extensions.onnx_ops)


def _import(model: reader.Model, options: ImportOptions, extensions: Extensions) -> ModuleOp:
    faults = structural_faults(model, shaped=options.binding.shaped)
    if fatal := [fault for fault in faults if fault.code not in TOLERATED]:
        raise CompileError(*fatal)
    for fault in faults:
        warn(fault)
    with blaming_plugins(extensions, f"importing {model.name}"):
        module, faults = import_model(model, with_plugins_ops(model, options, extensions))
    if faults:
        raise CompileError(*faults)
    return module


def _rebound(module: ModuleOp, options: ImportOptions) -> ModuleOp:
    if options.start_at or options.stop_at:
        raise CompileError("only an .onnx file can be cut: IR does not keep the names of values")
    if options.binding:
        rebind(module, options.binding)
    if options.binding.values:
        from pycomp.compiler.formats.onnx.fixed_inputs import fix_inputs

        fix_inputs(module, options.binding)
    return module


def _unreadable(path: Path, error: OSError) -> CompileError:
    message = f"cannot read {error.filename or path}: {error.strerror}"
    return CompileError(Diagnostic(message, code="unreadable"))
