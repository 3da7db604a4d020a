"""Loop and Scan, imported as `onnx.Loop` or unrolled."""

from collections.abc import Collection, Sequence

from xdsl.ir import Attribute

from pycomp.compiler.formats.onnx import graphs
from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.importer import Scope
from pycomp.compiler.formats.onnx.node import Imported, OnnxNode, Tensors
from pycomp.compiler.formats.onnx.reader import pb
from pycomp.compiler.formats.onnx.regions import (
    Body,
    are_single,
    held_back,
    import_region,
    require_tensors,
    reshape_result,
    warn_of_ranks,
)
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    BOOL,
    INT64,
    Unsupported,
    Value,
    constant,
    describe,
    dtype,
    rank,
    require,
    scalar,
    shape,
    supported,
    tensor,
)
from pycomp.dialects.core.dims import at_least
from pycomp.dialects.core.locations import node_at
from pycomp.dialects.core.shapes import either, normalize_axis, unify
from pycomp.dialects.onnx.constants import sizes_behind
from pycomp.dialects.onnx.control import (
    MAX_UNROLLED_TRIPS,
    depends_on_data,
    name_results,
    yielded,
)


@converts("Loop")
def loop(node: OnnxNode, emit: onnx.Builder) -> Sequence[Imported]:
    graph: pb.GraphProto = node["body"]
    limit, condition = (node.imported(index) for index in (0, 1))
    initial = [node.imported(i) or node.input(i) for i in range(2, len(node.proto.input))]
    require(len(graph.output) > len(initial), "its body must give every carried value")
    counters = [len(info.type.tensor_type.shape.dim) for info in graphs.real_inputs(graph)[:2]]

    read = {name for each in graph.node for name in graphs.reads(each)}
    read.update(info.name for info in graph.output)
    carried = enumerate(graphs.real_inputs(graph)[2:])
    unread = {index for index, info in carried if info.name not in read}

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
        node.proto.output,
        unread,
    )


@converts("Scan")
def scan(node: OnnxNode, emit: onnx.Builder) -> Sequence[Value]:
    if node.opset >= 9:
        return _scan(node, node.scope, node.all_inputs())
    supported(node.optional(0) is None, "sequence lengths are not supported")
    batched = [node.input(index) for index in range(1, len(node.inputs))]

    def one_of_batch(scope: Scope, arguments: Sequence[Imported]) -> Sequence[Imported]:
        entry = scope.as_value(arguments[0])
        return [arguments[1], *_scan(node, scope, [scope.emit.gather(x, entry) for x in batched])]

    limit = emit.sizes(shape(node.input(1))[:1], dims=())
    results = _repeat(node.scope, limit, emit.constant(True, BOOL), [], one_of_batch, ())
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
    results = [
        scope.as_value(r)
        for r in _repeat(scope, limit, always, operands[:states], body, node.proto.output)
    ]
    layouts = (per_tensor(f"scan_output_{what}", stacks) for what in ("axes", "directions"))
    return results[:states] + [
        emit.move_axis(emit.flip(y, 0) if backward else y, 0, normalize_axis(axis, rank(y)))
        for y, axis, backward in zip(results[states:], *layouts, strict=True)
    ]


def _repeat(
    scope: Scope,
    limit: Value,
    condition: Value,
    initial: Sequence[Imported],
    body: Body,
    names: Sequence[str],
    unread: Collection[int] = (),
) -> Sequence[Imported]:
    """Emit an `onnx.Loop` if all iterations have the same shapes, and else unroll it if possible.

    `names` are the results' names. `unread` indexes the loop-carried values that the body ignores.
    """
    mixed: dict[int, Attribute] = {}
    op, objection = None, Unsupported("")
    with held_back(scope) as faults:
        try:
            op, mixed = _as_op(scope, limit, condition, initial, body, names, unread)
        except Unsupported as why:
            objection = why
    try:
        if op is None or mixed or _gains_from_unrolling(op):
            with held_back(scope) as faults_if_unrolled:
                results = _unrolled(scope, limit, condition, initial, body)
            # unrolling zero iterations loses the scan outputs
            if op is None or len(results) == len(op.results):
                faults = faults_if_unrolled
                if op is not None:
                    op.drop_all_references()
                return results
    except Unsupported as why:
        if op is None:
            sizes = objection.open_sizes | why.open_sizes
            raise Unsupported(f"{objection}, and {why}", sizes) from None
    finally:
        scope.session.faults.extend(dict.fromkeys(faults))
    name_results(op, names)
    values = list(scope.emit.results(op))
    for index, given in mixed.items():
        name = names[index] if index < len(names) else ""
        warn_of_ranks(node_at(scope.emit.location), name, values[index], given)
        values[index] = scope.emit.reshape(values[index], shape(given))
    return values


def _gains_from_unrolling(op: onnx.Loop) -> bool:
    """Whether unrolling may reveal the iteration count, or each iteration's shapes."""
    if op.trips is None:
        return True
    return isinstance(op.trips, int) and op.trips <= MAX_UNROLLED_TRIPS and op.varies


def _as_op(
    scope: Scope,
    limit: Value,
    condition: Value,
    initial: Sequence[Imported],
    body: Body,
    names: Sequence[str],
    unread: Collection[int],
) -> tuple[onnx.Loop, dict[int, Attribute]]:
    """Import the body repeatedly, widening the carried types until they reach a fixed point.

    A one-element value keeps its initial rank even if the body yields another (`[]` and `[1]`). The
    second result maps the positions of such values to the types that the body yields.
    """
    values = [each for each in initial if not isinstance(each, Tensors)]
    supported(len(values) == len(initial), "it carries a sequence")
    types = [value.type for value in values]
    while True:
        region = import_region(scope, [limit.type, condition.type, *types], body)
        try:
            require_tensors(region)
            mixed, wider = {}, []
            ends = zip(region.block.args[2:], yielded(region)[1:], strict=False)
            for index, (taken, given) in enumerate(ends):
                name = names[index] if index < len(names) else ""
                if are_single(taken, given):
                    mixed[index] = given.type
                    reshape_result(region, index + 1, shape(taken))
                    wider.append(taken.type)
                elif (
                    index in unread
                    and _changes_shape(values[index], given)
                    and (
                        _runs_at_least_once(limit, condition)
                        or name not in scope.session.read_names
                    )
                ):
                    dims = [1 if depends_on_data(dim) else dim for dim in shape(given)]
                    values[index] = scope.emit.full(dims, 0, dtype(given))
                    wider.append(values[index].type)
                else:
                    supported(
                        rank(taken) == rank(given),
                        f"{name!r} starts as {describe(taken)} and becomes {describe(given)}, "
                        "but a value has one rank",
                    )
                    wider.append(_widened(values[index], taken.type, given))
            if wider == types:
                return onnx.Loop(limit, condition, values, region), mixed
        except Unsupported:
            region.drop_all_references()
            raise
        region.drop_all_references()
        types = wider


def _changes_shape(first: Value, given: Value) -> bool:
    sizes = zip(shape(first), shape(given), strict=False)
    return rank(first) != rank(given) or any(a != b and not depends_on_data(b) for a, b in sizes)


def _runs_at_least_once(limit: Value, condition: Value) -> bool:
    most = onnx.sizes(limit)
    return bool(scalar(condition)) and most is not None and at_least(most[0], 1)


def _widened(first: Value, taken: Attribute, given: Value) -> Attribute:
    """The carried type, widened to admit `given`. A dynamic size keeps its symbol."""
    sizes = zip(shape(first), shape(taken), shape(either(taken, given)), strict=True)
    return tensor(dtype(taken), (new if old == start else old for start, old, new in sizes))


def _unrolled(
    scope: Scope, limit: Value, condition: Value, carried: Sequence[Imported], body: Body
) -> list[Imported]:
    emit, count = scope.emit, len(carried)
    (most,) = onnx.known_sizes(limit, "iterations")
    rows: list[Sequence[Imported]] = []
    while len(rows) < most:
        if constant(condition) is None:
            raise Unsupported(
                "its iteration count is not known while compiling", sizes_behind(condition)
            )
        if not scalar(condition):
            break
        supported(len(rows) < MAX_UNROLLED_TRIPS, f"it has over {MAX_UNROLLED_TRIPS} iterations")
        again, *given = body(scope, [emit.constant(len(rows), INT64), condition, *carried])
        condition, carried = scope.as_value(again), given[:count]
        rows.append(given[count:])
    stacks = (
        emit.concat([emit.unsqueeze(scope.as_value(each), 0) for each in column], 0)
        for column in zip(*rows, strict=True)
    )
    return [*carried, *stacks]
