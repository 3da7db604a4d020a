"""Shape rules that several dialects share."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core.dims import (
    Dim,
    Shape,
    Sym,
    compact,
    maximum,
    may_equal,
    product,
    unknown,
    weight,
)
from pycomp.dialects.core.dtypes import Array, DType
from pycomp.dialects.core.errors import require, supported
from pycomp.dialects.core.types import Typed, dtype, rank, shape, tensor

MAX_INDICES = 1 << 26


def common_dtype(*values: Typed | None) -> DType:
    """The one element type of these values; absent ones are passed over."""
    elements = [dtype(value) for value in values if value is not None]
    for other in elements:
        if other is not elements[0]:
            require(False, f"operands must have one element type, not {elements[0]} and {other}")
    return elements[0]


def normalize_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        require(False, f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def unify(a: Dim, b: Dim, what: str = "sizes") -> Dim:
    """Require two sizes to be equal, and return the static one if there is one."""
    if not may_equal(a, b):
        require(False, f"{what} must be equal, not {a} and {b}")
    return b if isinstance(a, Sym) and not isinstance(b, Sym) else a


def unify_shapes(a: Sequence[Dim], b: Sequence[Dim], what: str = "shapes") -> Shape:
    if len(a) != len(b) or not all(map(may_equal, a, b)):
        require(False, f"{what} must be equal, not {list(a)} and {list(b)}")
    return tuple(map(unify, a, b))


def with_rank(dims: Sequence[Dim], rank: int) -> Shape:
    """The shape with leading ones, as broadcasting sees it."""
    return (1,) * (rank - len(dims)) + tuple(dims)


def with_size(dims: Sequence[Dim], axis: int, size: Dim) -> Shape:
    return (*dims[:axis], size, *dims[axis + 1 :])


def runs_of(dims: Sequence[Dim], labels: Sequence[object]) -> list[list[int]]:
    """Group adjacent axes that have the same label, skipping axes of size 1."""
    axes = (axis for axis, dim in enumerate(dims) if dim != 1)
    return [list(run) for _, run in groupby(axes, labels.__getitem__)]


def merged(dims: Sequence[Dim], groups: Iterable[Iterable[int]]) -> list[Dim]:
    """The shape in which each group of axes is one axis."""
    return [product(dims[axis] for axis in group) for group in groups]


def around(dims: Sequence[Dim], *axes: int) -> list[Dim]:
    """Merge the axes before, between and after these: `around([2, 3, 4, 5], 2)` is `[6, 4, 5]`."""
    sizes: list[Dim] = []
    start = 0
    for axis in axes:
        sizes += product(dims[start:axis]), dims[axis]
        start = axis + 1
    return [*sizes, product(dims[start:])]


def broadcast(*shapes: Sequence[Dim]) -> Shape:
    """numpy's broadcasting. A symbolic size may turn out to be 1."""
    result = tuple(shapes[0])
    for other in shapes[1:]:
        if other == result or not other:
            continue
        rank = max(len(result), len(other))
        sizes = []
        for a, b in zip(with_rank(result, rank), with_rank(other, rank), strict=True):
            if a == 1 or b == 1:
                sizes.append(b if a == 1 else a)
            elif may_equal(a, b):
                sizes.append(_broadcast_size(a, b))
            else:
                require(False, f"shapes {list(result)} and {list(other)} do not broadcast")
        result = tuple(sizes)
    return result


def _broadcast_size(a: Dim, b: Dim) -> Dim:
    if a == b or not isinstance(a, Sym) or not isinstance(b, Sym):
        return unify(a, b)
    if maximum(a, 0) == maximum(b, 0):  # they are equal, as no tensor has a negative size
        return min(a, b, key=weight)
    return maximum(a, b)


def concatenated(shapes: Sequence[Shape], axis: int) -> Shape:
    require(shapes, "needs at least one operand")
    others = with_size(shapes[0], axis, 1)
    for dims in shapes[1:]:
        require(len(dims) == len(others), "operands must have one rank")
        others = unify_shapes(others, with_size(dims, axis, 1), f"sizes beside axis {axis}")
    return with_size(others, axis, compact(sum(dims[axis] for dims in shapes)))


def permuted(dims: Shape, perm: Sequence[int]) -> Shape:
    if sorted(perm) != list(range(len(dims))):
        require(False, f"{list(perm)} is not a permutation of {len(dims)} axes")
    return tuple(dims[axis] for axis in perm)


def reduced(dims: Shape, axes: Iterable[int], keep: bool) -> Shape:
    gone = [normalize_axis(axis, len(dims)) for axis in axes]
    require(len(set(gone)) == len(gone), "an axis is listed twice")
    return tuple(1 if i in gone else dim for i, dim in enumerate(dims) if keep or i not in gone)


def matmul_shape(a: Shape, b: Shape) -> Shape:
    """numpy's matmul, vectors and broadcast batches included."""
    require(a and b, "operands must not be scalars")
    unify(a[-1], b[-2] if len(b) > 1 else b[0], f"the inner sizes of {list(a)} and {list(b)}")
    return broadcast(a[:-2], b[:-2]) + a[-2:-1] + (b[-1:] if len(b) > 1 else ())


def window_count(size: Dim, kernel: Dim, stride: int, dilation: int, padding: Dim) -> Dim:
    """How many whole windows fit along an axis that has `padding` in all."""
    require(stride > 0 and dilation > 0, "strides and dilations must be positive")
    return (size + padding - (kernel - 1) * dilation - 1) // stride + 1


def index_table(count: int) -> Array:
    """0, 1, 2 and so on, for a rule to store. The rule declines if that is too much."""
    supported(count <= MAX_INDICES, f"it needs {count} stored indices; the limit is {MAX_INDICES}")
    return np.arange(count)


def either(a: Typed, b: Typed) -> Attribute:
    """The join of two types, as for an If's result: sizes that differ become unknown."""
    supported(rank(a) == rank(b), "the rank of a result depends on the path that is taken")
    dims = (x if x == y else unknown() for x, y in zip(shape(a), shape(b), strict=True))
    return tensor(common_dtype(a, b), dims)


def is_long_sum(sizes: Iterable[Dim]) -> bool:
    """Whether a float16 sum over axes of these sizes may overflow, or stop growing."""
    count = product(sizes)
    return not isinstance(count, int) or count > 64
