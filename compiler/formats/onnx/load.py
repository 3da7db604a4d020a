"""From a model to a program: check it, bind its sizes, import it, and cut it where asked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Attribute, Block, Region

from pycomp.compiler.formats.onnx import graphs, ports
from pycomp.compiler.formats.onnx.builder import ImportBuilder
from pycomp.compiler.formats.onnx.custom import CustomOps
from pycomp.compiler.formats.onnx.importer import Scope, Session, opsets_of
from pycomp.compiler.formats.onnx.reader import Model, pb
from pycomp.compiler.formats.onnx.squeezes import Axis, Squeezes
from pycomp.compiler.sizes import Binding
from pycomp.dialects import onnx
from pycomp.dialects.core import CompileError, Diagnostic, TensorData, program, warn
from pycomp.dialects.core.errors import Node, collect_warnings
from pycomp.dialects.core.suggestions import unknown_name
from pycomp.dialects.onnx.least_sizes import with_room_for_windows
from pycomp.passes.rewrite.editing import erase_dead_code


@dataclass(frozen=True)
class ImportOptions:
    binding: Binding = field(default_factory=Binding)
    start_at: Sequence[str] = ()
    """Values that become inputs."""
    stop_at: Sequence[str] = ()
    """Values that become the outputs."""
    ops: Sequence[type[onnx.OnnxOp]] = ()
    """Plugins' ops."""


def import_model(model: Model, options: ImportOptions) -> tuple[ModuleOp, list[Diagnostic]]:
    """The program, and the faults met on the way. With any fault, the program is of no use."""
    _check_cuts(model.proto.graph, options)

    def attempt(ones: frozenset[Axis]) -> _Attempt:
        with collect_warnings() as warnings:
            return _Attempt(*_import(model, options, Squeezes(ones)), warnings)

    best, tried = attempt(frozenset()), set[Node]()
    while faulty := [
        n for n, axes in best.session.squeezes.suspects.items() if axes and n not in tried
    ]:
        tried.add(node := faulty[0])
        squeezes = best.session.squeezes
        others = (attempt(squeezes.ones | {axis}) for axis in squeezes.suspects[node])
        best = next((each for each in others if node not in each.session.squeezes.suspects), best)
    for warning in best.warnings:
        warn(warning)
    return best.module, best.session.faults


class _Attempt(NamedTuple):
    module: ModuleOp
    session: Session
    warnings: list[Diagnostic]


def _import(model: Model, options: ImportOptions, squeezes: Squeezes) -> tuple[ModuleOp, Session]:
    graph = model.proto.graph
    session = Session(
        model,
        CustomOps(options.ops),
        {(graphs.canonical_domain(f.domain), f.name, f.overload): f for f in model.proto.functions},
        squeezes=squeezes,
    )
    Region(block := Block([end := func.ReturnOp()]))
    scope = Scope(session, emit := ImportBuilder(end), opsets_of(model.proto.opset_import))
    scope.declare(graph)
    types = options.binding.without(options.start_at).apply(*ports.declared_inputs(graph))
    inputs: list[str] = []
    fixed: dict[str, TensorData] = {}

    def add_input(name: str, type: Attribute) -> None:
        argument = block.insert_arg(type, len(block.args))
        fixed.update(options.binding.constants({name: type}))
        scope.names[name] = emit.constant(fixed[name]) if name in fixed else argument
        inputs.append(name)

    for name, type in types.items():
        add_input(name, type)
    for node in graphs.in_order(graph.node):
        scope.import_node(node)
        for name in node.output if options.start_at else ():
            if name in options.start_at:
                add_input(name, options.binding.for_cut(name, scope.value(name).type))
    outputs = list(options.stop_at) or [info.name for info in graph.output]
    end.operands = [scope.value(name) for name in outputs]
    unsqueezed = squeezes.least_sizes(graph, outputs, scope.value)
    erase_dead_code(block)
    if options.start_at or options.stop_at:
        inputs = _drop_unused_inputs(block, inputs, fixed)
    assert block.parent is not None
    module = program.make_program(block.parent.detach_block(block), inputs, outputs)
    module.attributes[program.NAME] = StringAttr(graph.name or "main")
    program.set_input_values(module, fixed)
    program.require_sizes(module, unsqueezed)
    least = with_room_for_windows(emit.assumed, block.ops)
    program.require_sizes(module, emit.assumed | {n: size for n, size in least.items() if size > 1})
    if not (options.start_at or options.stop_at or session.faults):
        for fault in ports.misdeclared_outputs(graph, module, ports.named_sizes(graph, types)):
            warn(fault)
    return module, session


def _check_cuts(graph: pb.GraphProto, options: ImportOptions) -> None:
    if not options.start_at and not options.stop_at:
        return
    values = [info.name for info in graph.input] + [n for node in graph.node for n in node.output]
    if missing := [name for name in (*options.start_at, *options.stop_at) if name not in values]:
        raise CompileError(*(_no_value(name, graph, values) for name in missing))


def _no_value(name: str, graph: pb.GraphProto, values: Sequence[str]) -> Diagnostic:
    unknown = unknown_name("value", name, values)
    if outputs := [value for node in graph.node if node.name == name for value in node.output]:
        return replace(unknown, hint=f"That is a node; it gives {', '.join(map(repr, outputs))}.")
    return unknown


def _drop_unused_inputs(block: Block, names: Sequence[str], fixed: Collection[str]) -> list[str]:
    kept = []
    for name, argument in zip(names, block.args, strict=True):
        if argument.uses or name in fixed:
            kept.append(name)
        else:
            block.erase_arg(argument)
    return kept
