"""Control flow as straight-line code: both branches of an If, and unrolled loops."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from xdsl.ir import Operation, Region
from xdsl.utils.exceptions import VerifyException

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    BOOL,
    INT64,
    ConstantOp,
    Dim,
    Sym,
    Unsupported,
    Value,
    constant,
    describe,
    dtype,
    program,
    shape,
    supported,
)
from pycomp.dialects.core.dims import demanded_equalities, symbols
from pycomp.dialects.onnx.constants import sizes_behind
from pycomp.dialects.onnx.control import MAX_UNROLLED_TRIPS, result_name, yielded
from pycomp.passes.decompose import decompose

MAX_UNROLLED_OPS = 200_000
"""Nested loops multiply, so a limit on each one's iterations is not enough."""
_ONLY_AT_SOME_SIZES = "both of its branches must run, and one can do so only at fixed sizes"


def _unrolled_size(op: Operation) -> int:
    """How many ops this one is unrolled into."""
    trips = op.most_trips if isinstance(op, onnx.Loop) else 1
    return 1 + int(trips or 1) * sum(_unrolled_size(each) for r in op.regions for each in r.ops)


def _inlined(
    emit: onnx.Builder, region: Region, arguments: Sequence[Value], copies: dict[Value, Value]
) -> list[Value]:
    """Copy a region's ops. A constant that is among the `copies` already is not copied again."""
    location = emit.location
    copies.update(zip(region.block.args, arguments, strict=True))
    for op in list(region.block.ops)[:-1]:
        if not (isinstance(op, ConstantOp) and op.result in copies):
            emit.location = op.location
            copies.update(zip(op.results, emit.results(op.clone(copies)), strict=True))
    emit.location = location
    return [copies.get(value, value) for value in yielded(region)]


def _demands(region: Region) -> set[frozenset[Dim]]:
    """The pairs of sizes that must be equal for a branch to run."""
    with demanded_equalities() as demands:
        for op in program.operations(region.block):
            if isinstance(op, onnx.OnnxOp):
                op.infer()
            if isinstance(op, onnx.Gather) and (indices := constant(op.indices)) is not None:
                length = shape(op.data)[op.axis]
                if isinstance(length, Sym) and not np.isin(indices.array(), (0, -1)).all():
                    raise Unsupported(_ONLY_AT_SOME_SIZES, symbols([length]))
    return demands


@decompose
def both_branches(op: onnx.If, emit: onnx.Builder) -> list[Value]:
    """Both branches run, so neither may have a constraint on the shapes that the other lacks."""
    for index, (a, b) in enumerate(zip(*map(yielded, op.regions), strict=True)):
        if shape(a) != shape(b):
            raise Unsupported(
                f"{result_name(op, index)} is {describe(a)} in one branch "
                f"and {describe(b)} in the other",
                sizes_behind(op.condition),
            )
    if one_sided := _demands(op.then_branch) ^ _demands(op.else_branch):
        raise Unsupported(_ONLY_AT_SOME_SIZES, symbols(chain(*one_sided)))
    branches = [_inlined(emit, region, [], {}) for region in op.regions]
    return [emit.where(op.condition, a, b) for a, b in zip(*branches, strict=True)]


@decompose
def unrolled(op: onnx.Loop, emit: onnx.Builder) -> list[Value]:
    """If the condition ends the loop early, the later iterations still run, but are discarded."""
    most, count = op.most_trips, len(op.initial)
    if most is None:
        raise Unsupported("the number of its iterations depends on data")
    supported(
        most <= MAX_UNROLLED_TRIPS,
        f"it has {most} iterations, and at most {MAX_UNROLLED_TRIPS} are unrolled",
    )
    supported(
        (total := _unrolled_size(op)) <= MAX_UNROLLED_OPS,
        f"it would be unrolled into {total} ops; the limit is {MAX_UNROLLED_OPS}",
    )
    varies = op.varies
    for index, (first, later) in enumerate(zip(op.initial, op.carried, strict=True)):
        supported(
            not varies or shape(first) == shape(later),
            f"{result_name(op, index)} starts as {describe(first)} and becomes {describe(later)}",
        )
    supported(not varies, "its sizes differ between iterations")
    supported(op.trips is not None or not op.slices, "the length of its results depends on data")
    carried, running, always = list(op.initial), op.condition, emit.constant(True, BOOL)
    rows: list[list[Value]] = []
    copies: dict[Value, Value] = {}
    for trip in range(most):
        try:
            arguments = [emit.constant(trip, INT64), always, *carried]
            again, *given = _inlined(emit, op.body, arguments, copies)
        except VerifyException as fault:
            raise Unsupported(f"its iteration {trip} cannot be unrolled: {fault}") from None
        if op.trips is None:
            given[:count] = [
                emit.where(running, *pair) for pair in zip(given, carried, strict=False)
            ]
            running = emit(onnx.And(running, again))
        carried = given[:count]
        rows.append([emit.unsqueeze(each, 0) for each in given[count:]])
    stacks = [
        emit.concat([row[index] for row in rows], 0)
        if rows
        else emit.full([0, *shape(each)], 0, dtype(each))
        for index, each in enumerate(op.slices)
    ]
    return [*carried, *stacks]
