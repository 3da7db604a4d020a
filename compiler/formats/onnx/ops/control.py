"""If, Loop and Scan. What is decided while compiling leaves no trace."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

from xdsl.ir import Attribute, Block, OpResult, Region

from pycomp.compiler.formats.onnx import graphs
from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.importer import Scope
from pycomp.compiler.formats.onnx.node import Imported, OnnxNode, Tensors
from pycomp.compiler.formats.onnx.reader import pb
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    BOOL,
    INT64,
    Diagnostic,
    Unsupported,
    Value,
    constant,
    dtype,
    is_static,
    program,
    rank,
    require,
    scalar,
    shape,
    supported,
    tensor,
    warn,
)
from pycomp.dialects.core.dims import symbols
from pycomp.dialects.core.shapes import either, normalize_axis, unify
from pycomp.dialects.core.types import is_ranked
from pycomp.dialects.onnx.control import MAX_UNROLLED_TRIPS, yielded
from pycomp.passes.rewrite.editing import erase

_BRANCHES = ("then_branch", "else_branch")
Body = Callable[[Scope, Sequence[Imported]], Sequence[Imported]]
"""Imports a subgraph in a scope: it takes and gives what the region of `onnx.Loop` does."""


@converts("If")
def branch(node: OnnxNode, emit: onnx.Builder) -> Sequence[Imported]:
    condition = emit.reshape(node.input(0), ())
    if (holds := scalar(condition)) is not None:
        node.ignore(*_BRANCHES)
        return node.inline(_BRANCHES[not holds])

    branches, faults = zip(*(_branch(node, name) for name in _BRANCHES), strict=True)
    try:
        if (viable := _only_viable(node, faults)) is not None:
            return node.inline(viable)
        node.scope.session.faults.extend(chain(*faults))
        for each in branches:
            _require_tensors(each)
        return emit.results(onnx.If(condition, *branches))
    except Unsupported as why:
        sizes = _sizes_behind(condition)
        decided_by = f"; its condition depends on {', '.join(sorted(sizes))}" if sizes else ""
        raise Unsupported(f"{why}{decided_by}", why.open_sizes | sizes) from None
    finally:
        for each in branches:
            if each.parent is None or each.parent.parent is None:  # not in the program
                each.drop_all_references()


def _branch(node: OnnxNode, name: str) -> tuple[Region, list[Diagnostic]]:
    with _held_back(node.scope) as faults:
        return _region(node.scope, [], lambda scope, _: scope.inline(node[name], [])), faults


@contextmanager
def _held_back(scope: Scope) -> Iterator[list[Diagnostic]]:
    """Collects the faults of a subgraph that may turn out not to be kept."""
    reported, own = scope.session.faults, list[Diagnostic]()
    before = len(reported)
    try:
        yield own
    finally:
        own[:], reported[before:] = reported[before:], []


def _only_viable(node: OnnxNode, faults: Sequence[list[Diagnostic]]) -> str | None:
    """The branch to take if the sizes that the user gave rule the other out.

    A model for two sample rates, say, has a branch for each, and each needs its own input length.
    """
    broken = [own for own in faults if own]
    if len(broken) != 1 or {fault.code for fault in broken[0]} != {"type"} or not _is_bound(node):
        return None
    viable = _BRANCHES[bool(faults[0])]
    message = f"always takes its {viable}, since the other cannot run at the given sizes"
    warn(Diagnostic(message, graphs.label(node.proto), str(broken[0][0]), "branch"))
    return viable


def _is_bound(node: OnnxNode) -> bool:
    """Whether an input has fixed sizes that the model leaves open."""
    return any(
        isinstance(value := node.scope.names.get(info.name), Value)
        and is_static(value)
        and any(dim.dim_value <= 0 for dim in info.type.tensor_type.shape.dim)
        for info in node.scope.model.proto.graph.input
    )


def _sizes_behind(value: Value) -> frozenset[str]:
    """The open sizes that decide a value; none if data has a say too."""
    found: frozenset[str] = frozenset()
    waiting, seen = [value], {value}
    while waiting:
        if not isinstance(each := waiting.pop(), OpResult):
            return frozenset()
        if isinstance(each.op, onnx.Sizes):
            found |= symbols(each.op.values)
        else:
            waiting += set(each.op.operands) - seen
            seen.update(each.op.operands)
    return found


@converts("Loop")
def loop(node: OnnxNode, emit: onnx.Builder) -> Sequence[Imported]:
    graph: pb.GraphProto = node["body"]
    limit, condition = (node.imported(index) for index in (0, 1))
    initial = [node.imported(i) or node.input(i) for i in range(2, len(node.proto.input))]
    require(len(graph.output) > len(initial), "its body must give every carried value")
    counters = [len(info.type.tensor_type.shape.dim) for info in graphs.real_inputs(graph)[:2]]

    def body(scope: Scope, arguments: Sequence[Imported]) -> Sequence[Imported]:
        declared = [
            scope.emit.reshape(scope.as_value(argument), [1] * axes)
            for argument, axes in zip(arguments, counters, strict=False)
        ]
        again, *rest = scope.inline(graph, [*declared, *arguments[2:]])
        return [scope.emit.reshape(scope.as_value(again), ()), *rest]

    return _repeat(
        node.scope,
        emit.reshape(node.scope.as_value(limit or emit.constant(onnx.END, INT64)), ()),
        emit.reshape(node.scope.as_value(condition or emit.constant(True, BOOL)), ()),
        initial,
        body,
    )


@converts("Scan")
def scan(node: OnnxNode, emit: onnx.Builder) -> Sequence[Value]:
    if node.opset >= 9:
        return _scan(node, node.scope, node.all_inputs())
    supported(node.optional(0) is None, "sequence lengths are not supported")
    batched = [node.input(index) for index in range(1, len(node.inputs))]

    def one_of_batch(scope: Scope, arguments: Sequence[Imported]) -> Sequence[Imported]:
        trip = scope.as_value(arguments[0])
        return [arguments[1], *_scan(node, scope, [scope.emit.gather(x, trip) for x in batched])]

    limit = emit.sizes(shape(node.input(1))[:1], dims=())
    results = _repeat(node.scope, limit, emit.constant(True, BOOL), [], one_of_batch)
    return [node.scope.as_value(each) for each in results]


def _scan(node: OnnxNode, scope: Scope, operands: Sequence[Value]) -> list[Value]:
    emit, graph, count = scope.emit, node["body"], node["num_scan_inputs"]
    require(0 < count <= len(operands), "needs between one and all of its inputs to be scanned")
    states, stacks = len(operands) - count, len(graph.output) - len(operands) + count

    def per_tensor(name: str, length: int) -> Sequence[int]:
        values: Sequence[int] = node.get(name, (0,) * length)
        require(len(values) == length, f"{name} must have {length} entries")
        return values

    directions = per_tensor("directions" if node.opset < 9 else "scan_input_directions", count)
    scanned = [
        (emit.flip(x, axis) if backward else x, normalize_axis(axis, rank(x)))
        for x, axis, backward in zip(
            operands[states:], per_tensor("scan_input_axes", count), directions, strict=True
        )
    ]
    length, *others = (shape(x)[axis] for x, axis in scanned)
    for other in others:
        length = unify(length, other, "the lengths of the scanned inputs")

    def body(inner: Scope, arguments: Sequence[Imported]) -> Sequence[Imported]:
        slices = [inner.emit.gather(x, inner.as_value(arguments[0]), axis) for x, axis in scanned]
        return [arguments[1], *inner.inline(graph, [*arguments[2:], *slices])]

    limit, always = emit.sizes([length], dims=()), emit.constant(True, BOOL)
    results = [scope.as_value(r) for r in _repeat(scope, limit, always, operands[:states], body)]
    layouts = (per_tensor(f"scan_output_{what}", stacks) for what in ("axes", "directions"))
    return results[:states] + [
        emit.move_axis(emit.flip(y, 0) if backward else y, 0, normalize_axis(axis, rank(y)))
        for y, axis, backward in zip(results[states:], *layouts, strict=True)
    ]


def _repeat(
    scope: Scope, limit: Value, condition: Value, initial: Sequence[Imported], body: Body
) -> Sequence[Imported]:
    """A loop stays one if every trip is alike. Else it is written out, where that is possible."""
    op, objection = None, Unsupported("")
    with _held_back(scope) as faults:
        try:
            op = _as_op(scope, limit, condition, initial, body)
        except Unsupported as why:
            objection = why
    try:
        if op is None or _gains_from_unrolling(op):
            with _held_back(scope) as faults_of_trips:
                results = _unrolled(scope, limit, condition, initial, body)
            if op is None or len(results) == len(op.results):  # no trip gives no stacks
                faults = faults_of_trips
                if op is not None:
                    op.drop_all_references()
                return results
    except Unsupported as why:
        if op is None:
            sizes = objection.open_sizes | why.open_sizes
            raise Unsupported(f"{objection}, and {why}", sizes) from None
    finally:
        scope.session.faults.extend(dict.fromkeys(faults))
    return scope.emit.results(op)


def _gains_from_unrolling(op: onnx.Loop) -> bool:
    """Whether writing it out may tell how many trips it has, or which sizes each has."""
    if op.trips is None:
        return True
    return isinstance(op.trips, int) and op.trips <= MAX_UNROLLED_TRIPS and op.varies


def _as_op(
    scope: Scope, limit: Value, condition: Value, initial: Sequence[Imported], body: Body
) -> onnx.Loop:
    """The body is imported anew until its arguments' types hold for every trip."""
    values = [each for each in initial if not isinstance(each, Tensors)]
    supported(len(values) == len(initial), "it carries a sequence")
    types = [value.type for value in values]
    while True:
        region = _region(scope, [limit.type, condition.type, *types], body)
        try:
            _require_tensors(region)
            wider = list(map(_widened, values, types, yielded(region)[1:]))
            if wider == types:
                return onnx.Loop(limit, condition, values, region)
        except Unsupported:
            region.drop_all_references()
            raise
        region.drop_all_references()
        types = wider


def _widened(first: Value, taken: Attribute, given: Value) -> Attribute:
    """The type that also admits what a trip gives. A size that varies already keeps its symbol."""
    sizes = zip(shape(first), shape(taken), shape(either(taken, given)), strict=True)
    return tensor(dtype(taken), (new if old == start else old for start, old, new in sizes))


def _unrolled(
    scope: Scope, limit: Value, condition: Value, carried: Sequence[Imported], body: Body
) -> list[Imported]:
    emit, count = scope.emit, len(carried)
    (most,) = onnx.known_sizes(limit, "trips")
    rows: list[Sequence[Imported]] = []
    while len(rows) < most:
        if constant(condition) is None:
            raise Unsupported("its trips are not known while compiling", _sizes_behind(condition))
        if not scalar(condition):
            break
        supported(len(rows) < MAX_UNROLLED_TRIPS, f"it has over {MAX_UNROLLED_TRIPS} trips")
        again, *given = body(scope, [emit.constant(len(rows), INT64), condition, *carried])
        condition, carried = scope.as_value(again), given[:count]
        rows.append(given[count:])
    stacks = (
        emit.concat([emit.unsqueeze(scope.as_value(each), 0) for each in column], 0)
        for column in zip(*rows, strict=True)
    )
    return [*carried, *stacks]


def _region(scope: Scope, types: Sequence[Attribute], body: Body) -> Region:
    block = Block([end := onnx.Yield([])], arg_types=types)
    inner = replace(scope, emit=type(scope.emit)(end))
    end.location = inner.emit.location = scope.emit.location
    # While it is built, the region hangs in the graph, where its ops can find outer sizes.
    holder = onnx.Yield.create(regions=[Region(block)])
    scope.emit.results(holder)
    try:
        end.operands = [inner.as_value(each) for each in body(inner, block.args)]
    finally:
        region = holder.detach_region(0)
        erase(holder)
    return region


def _require_tensors(region: Region) -> None:
    """Where a subgraph gives something untyped, the first node that was not understood says why."""
    if not all(map(is_ranked, yielded(region))):
        for op in program.operations(region.block):
            if isinstance(op, onnx.Opaque):
                raise Unsupported(f"in its subgraph, {op.refusal()}", frozenset(op.open_sizes))
