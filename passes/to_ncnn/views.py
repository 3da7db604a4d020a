"""Choosing shapes for blobs.

A blob holds its tensor's elements in row-major order, in whatever shape its reader wants. An op
cares only about some boundaries between axes, so it states its needs as *groups*: the sizes of
runs of axes that it treats alike.
"""

from collections.abc import Collection, Sequence

from pycomp.dialects.core import Dim, Shape, product
from pycomp.dialects.core.shapes import around


def leading_ones(dims: Shape) -> int:
    """How many axes can go from the front. A first axis of 1 would turn SIMD packing off."""
    return next((axis for axis, dim in enumerate(dims[:-1]) if dim != 1), max(len(dims) - 1, 0))


def natural(dims: Shape) -> Shape:
    """The shape nearest to the tensor's own."""
    return dims[leading_ones(dims) :] or (1,)


def spans(view: Shape, groups: Sequence[Dim], whole: Collection[int] = ()) -> list[range] | None:
    """The axes of a view that make up each group, if it has all their boundaries.

    A group in `whole` must be one axis, which is then the last of its span.
    """
    found, end = [], 0
    for index, group in enumerate(groups):
        start = end
        while product(view[start:end]) != group or (index in whole and start == end):
            if end == len(view):
                return None
            end += 1
        if index in whole and view[end - 1] != group:
            return None
        found.append(range(start, end))
    if product(view[end:]) != 1:
        return None
    found[-1] = range(found[-1].start, len(view))
    return found


def axis_groups(dims: Shape, axes: Sequence[int], max_rank: int) -> list[Sequence[int]]:
    """The axes in groups to handle at once: all together if one blob has room, else one by one."""
    between = sum(group != 1 for group in around(dims, *axes)[::2])
    return [axes] if axes and between + len(axes) <= max_rank else [[axis] for axis in axes]
