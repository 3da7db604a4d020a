"""Choosing what writes a program, and saying what was written."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Dialect, Operation

from pycomp.compiler.formats.table import FORMATS
from pycomp.compiler.plugins import registry
from pycomp.compiler.plugins.blame import blaming_plugins
from pycomp.compiler.plugins.extensions import Extensions
from pycomp.compiler.write.interface import write_interface
from pycomp.compiler.write.output import staged
from pycomp.dialects.core import CompileError, Diagnostic, Target, program
from pycomp.dialects.core.suggestions import unknown_name
from pycomp.dialects.onnx import OnnxOp
from pycomp.passes.loss import QUANTIZATION

if TYPE_CHECKING:
    from pycomp.passes.quantize import Report


@dataclass(frozen=True)
class Compiled:
    """What was written."""

    target: str
    """The dialect of the files, or the format that was asked for."""
    files: tuple[Path, ...]
    interface: dict[str, Any] | None
    """The content of the interface file, if there is one."""
    notes: tuple[str, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()
    quantization: "Report | None" = None
    """What quantizing did and what it cost, if the program was quantized."""


def write(
    module: ModuleOp,
    folder: Path,
    stem: str,
    emit: str | None,
    extensions: Extensions,
    protected: Collection[Path],
) -> Compiled:
    if emit is not None and emit not in FORMATS:
        raise CompileError(unknown_name("format", emit, FORMATS))
    if Path(stem).name != stem:
        raise CompileError(Diagnostic(f"the stem {stem!r} is not a file's name", code="option"))
    interface = report = None
    if QUANTIZATION in module.attributes:
        from pycomp.passes.quantize.report import report_of

        report = report_of(module)
    with staged(folder, stem, protected) as output, blaming_plugins(extensions, "writing"):
        if emit:
            _verify_for(emit, module, extensions)
            FORMATS[name := emit].write(module, output)
        else:
            name, target = target_of(module, extensions)
            target.verify(module)
            if (ports := target.write(module, output)) is not None:
                interface = write_interface(output, name, ports)
        return Compiled(name, tuple(output.files), interface, tuple(output.notes), (), report)


def _verify_for(emit: str, module: ModuleOp, extensions: Extensions) -> None:
    if dialect := FORMATS[emit].dialect:
        name, target = target_of(module, extensions)
        if name != dialect:
            wanted = f"--pipeline {_pipeline_to(dialect, extensions)}"
            raise CompileError(f"--emit {emit} writes the {dialect} dialect: add {wanted}")
        target.verify(module)


def target_of(module: ModuleOp, extensions: Extensions) -> tuple[str, Target]:
    """The dialect that the program is in. One that mixes dialects is refused."""
    ops = [op for op in program.operations(program.body(module)) if op.name != "func.return"]
    marked = module.attributes.get(program.TARGET)
    names = dict.fromkeys(op.dialect_name() for op in ops)
    dialects = {name: registry.find_dialect(name, extensions) for name in names}
    lowered = [name for name, found in dialects.items() if name != "onnx" and _target(found)]
    name = marked.data if isinstance(marked, StringAttr) else next(iter(lowered), "onnx")
    target = _target(registry.find_dialect(name, extensions))
    if target is None:
        hint = "Give the plugin that defines it with --plugin, or save the IR with --emit mlir."
        raise CompileError(Diagnostic(f"there is no target {name!r}", hint=hint, code="mixed-ir"))
    leftover = Counter(
        op.name
        for op in ops
        if op.dialect_name() != name and not (name == "onnx" and _is_custom_node(op))
    )
    if leftover:
        listed = ", ".join(f"{op} ({count})" for op, count in leftover.items())
        ending = _pipeline_to(name, extensions)
        hint = f"End the pipeline with {ending}, or save the IR as it is with --emit mlir."
        message = f"the IR is not all in the {name} dialect; these ops are left: {listed}"
        raise CompileError(Diagnostic(message, hint=hint, code="mixed-ir"))
    return name, target


def _target(dialect: Dialect | None) -> Target | None:
    return dialect.get_interface(Target) if dialect else None  # type: ignore[type-abstract]


def _pipeline_to(dialect: str, extensions: Extensions) -> str:
    backend = registry.find_backend(dialect, extensions)
    return backend.load_pipeline().name if backend else f"a lowering to {dialect}"


def _is_custom_node(op: Operation) -> bool:
    return isinstance(op, OnnxOp) and op.states_domain()
