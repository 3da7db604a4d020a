"""Finding the ONNX node, and the pass, at which results first go wrong."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from pycomp.compiler.check.compare import Tolerance
from pycomp.compiler.check.reference import values_of
from pycomp.compiler.formats.onnx import graphs
from pycomp.compiler.formats.onnx.reader import Model
from pycomp.compiler.run.execution import Build, interpreted, is_onnx
from pycomp.compiler.run.runtimes import RuntimeFailure
from pycomp.dialects import onnx
from pycomp.dialects.core import Array, CompileError, Diagnostic, Value, program
from pycomp.dialects.core.errors import Node
from pycomp.dialects.onnx.interpreter import interpret
from pycomp.passes.rewrite.editing import erase_dead_code

MAX_PROBES = 40


@dataclass(frozen=True)
class Search:
    """Compiles prefixes of `module`, and compares their results with the interpreter's."""

    module: ModuleOp
    build: Build
    inputs: Mapping[str, Array]
    tolerance: Tolerance

    def blame(self, wrong: Sequence[Value]) -> Diagnostic:
        """Bisect the nodes that the wrong outputs depend on.

        A probe compiles the nodes up to one, and compares all the values that later nodes read. So
        where one probe is right and the next is wrong, the node between them is at fault.
        """
        nodes = _nodes_before(self.module, wrong)
        part = _cut(self.module, wrong)
        if not (fault := self._fault(part)):
            raise CompileError("those outputs are right when they are compiled by themselves")
        suspects, culprit = list(range(len(nodes) - 1)), len(nodes) - 1
        for _ in range(MAX_PROBES):
            if not suspects:
                break
            middle = len(suspects) // 2
            probe = _cut(self.module, _live_after(nodes, suspects[middle], wrong))
            try:
                found = self._fault(probe)
            except CompileError:  # the target cannot give these values as outputs
                del suspects[middle]
                continue
            if found:
                culprit, part, fault = suspects[middle], probe, found
            suspects = suspects[:middle] if found else suspects[middle + 1 :]
        node = program.node_of(nodes[culprit][-1]) if nodes else None
        if name := self._first_wrong_pass(part):
            hint = f"The pass {name} causes it: the interpreter sees it right after that pass."
        else:
            hint = "It is right in the onnx dialect: the cause is in lowering or in the runtime."
        message = (
            f"results first diverge here: its result {fault}"
            if node
            else "no ONNX node can be blamed"
        )
        return Diagnostic(message, node, hint, "mismatch", fused=self._fused_with(node, part))

    def _fused_with(self, node: Node | None, part: ModuleOp) -> tuple[Node, ...]:
        """The nodes fused with `node`: a wrong fusion shows only at its last node."""
        built = part.clone()
        self.build.apply(built)
        groups = map(program.nodes_of, program.operations(program.body(built)))
        others = (each for group in groups if node in group for each in group if each != node)
        return tuple(dict.fromkeys(others))

    def _fault(self, part: ModuleOp) -> str:
        expected = interpreted(part, self.inputs)
        try:
            return self.tolerance.fault(self.build.run(part.clone(), self.inputs), expected)
        except RuntimeFailure as failure:
            return f"cannot be computed, as {failure}"

    def _first_wrong_pass(self, part: ModuleOp) -> str | None:
        expected = interpreted(part, self.inputs)
        wrong: list[str] = []

        def look(name: str, module: ModuleOp) -> None:
            if not wrong and is_onnx(module, self.build.extensions):
                try:
                    if self.tolerance.fault(interpreted(module, self.inputs), expected):
                        wrong.append(name)
                except CompileError:
                    wrong.append(name)

        self.build.apply(part.clone(), look)
        return next(iter(wrong), None)

    def blame_import(self, model: Model) -> Diagnostic:
        """The first node for which the interpreter and onnxruntime disagree."""
        computed: dict[Node | None, list[Array]] = {}
        block = program.body(self.module)

        def keep(op: Operation, results: Sequence[Array]) -> None:
            if op.parent is block:
                computed.setdefault(program.node_of(op), []).extend(results)

        interpret(self.module, [self.inputs[p.name] for p in program.inputs(self.module)], keep)
        nodes = [n for n in graphs.in_order(model.proto.graph.node) if graphs.label(n) in computed]
        names = [next(filter(None, node.output)) for node in nodes]
        hint = (
            "pycomp and onnxruntime differ before any pass has run: they read the model"
            " differently, or it magnifies rounding. To tell which, check from this node's inputs"
            " on, with --start-at."
        )
        for node, wanted in zip(nodes, values_of(model, self.inputs, names), strict=True):
            # A node may be several ops, and one of them should give its first output.
            results = computed[graphs.label(node)]
            alike = [each for each in results if each.shape == wanted.shape] or results[-1:]
            if all(faults := [self.tolerance.fault([each], [wanted]) for each in alike]):
                message = f"results first diverge here: its result {faults[-1]}"
                return Diagnostic(message, graphs.label(node), hint, code="mismatch")
        return Diagnostic("the imported model already gives other results", None, hint, "mismatch")


def _reads(op: Operation) -> Iterable[Value]:
    return (value for inner in op.walk() for value in inner.operands) if op.regions else op.operands


def _nodes_before(module: ModuleOp, values: Sequence[Value]) -> list[list[Operation]]:
    """The ops that lead from the inputs' data to these values, grouped by their ONNX node."""
    block = program.body(module)
    varying: set[Value] = set(block.args)
    ops = []
    for op in block.ops:
        if not isinstance(op, onnx.Sizes | onnx.Shape) and not varying.isdisjoint(_reads(op)):
            varying.update(op.results)
            ops.append(op)
    needed, kept = set(values), []
    for op in reversed(ops):
        if not needed.isdisjoint(op.results):
            needed.update(_reads(op))
            kept.append(op)
    return [list(group) for _, group in groupby(reversed(kept), program.node_of)]


def _live_after(
    nodes: Sequence[Sequence[Operation]], position: int, outputs: Sequence[Value]
) -> list[Value]:
    read = {*outputs, *(v for node in nodes[position + 1 :] for op in node for v in _reads(op))}
    return [v for node in nodes[: position + 1] for op in node for v in op.results if v in read]


def _cut(module: ModuleOp, values: Sequence[Value]) -> ModuleOp:
    """A copy of the program that gives these values."""
    copies: dict[Value, Value] = {}
    part = module.clone(copies)
    block, inputs = program.body(part), program.inputs(part)
    assert block.last_op is not None
    block.last_op.operands = [copies[value] for value in values]
    erase_dead_code(block)
    ports = [program.Port(f"probe {i}", copies[v], v.type) for i, v in enumerate(values)]
    program.set_ports(part, inputs, ports)
    return part
