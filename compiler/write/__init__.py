"""A program as files: those of the dialect that it is in, or its text."""

import json
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Dialect

from pycomp.compiler.plugins import Extensions, blaming_plugins, registry
from pycomp.compiler.write.output import StagedFiles, staged
from pycomp.dialects.core import CompileError, Diagnostic, Output, Target, program
from pycomp.dialects.core.suggestions import unknown_name

INTERFACE_VERSION = 1
FORMATS = ("mlir", "webnn", "webnn-json")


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
    interface = None
    with staged(folder, stem, protected) as output, blaming_plugins(extensions, "writing"):
        if emit == "mlir":
            from pycomp.compiler.formats import mlir as text

            text.save(module, output)
            return _summary(emit, output, None)
        name, target = target_of(module, extensions)
        target.verify(module)
        if emit:
            _write_webnn_graph(module, output, name, emit)
        elif (ports := target.write(module, output)) is not None:
            interface = {
                "format": "pycomp-io",
                "version": INTERFACE_VERSION,
                "target": name,
                **ports,
            }
            output.open(f".{name}.io.json").write(_spell(interface).encode())
        return _summary(emit or name, output, interface)


def _summary(target: str, output: StagedFiles, interface: dict[str, Any] | None) -> Compiled:
    return Compiled(target, tuple(output.files), interface, tuple(output.notes))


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
        if op.dialect_name() != name and not (name == "onnx" and getattr(op, "domain", None))
    )
    if leftover:
        listed = ", ".join(f"{op} ({count})" for op, count in leftover.items())
        hint = f"End the pipeline with onnx-to-{name}, or save the IR as it is with --emit mlir."
        message = f"the IR is not all in the {name} dialect; these ops are left: {listed}"
        raise CompileError(Diagnostic(message, hint=hint, code="mixed-ir"))
    return name, target


def _target(dialect: Dialect | None) -> Target | None:
    return dialect.get_interface(Target) if dialect else None  # type: ignore[type-abstract]


def _write_webnn_graph(module: ModuleOp, output: Output, target: str, emit: str) -> None:
    from pycomp.compiler.formats import webnn_graph

    if target != "webnn":
        raise CompileError(f"--emit {emit} writes the webnn dialect: add --pipeline onnx-to-webnn")
    webnn_graph.write(module, output, as_json=emit == "webnn-json")


def _spell(interface: dict[str, Any]) -> str:
    """JSON with a line for each port."""

    def value(entry: Any) -> str:
        if isinstance(entry, list) and entry and isinstance(entry[0], dict):
            return "[\n" + ",\n".join(f"    {json.dumps(port)}" for port in entry) + "\n  ]"
        return json.dumps(entry)

    lines = (f"  {json.dumps(key)}: {value(entry)}" for key, entry in interface.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"
