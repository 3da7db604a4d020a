"""Choosing shapes for blobs.

A blob holds its tensor's elements in row-major order, in whatever shape its reader wants. An op
cares only about some boundaries between axes, so it states its needs as *groups*: the sizes of
runs of axes that it treats alike.
"""

from collections.abc import Collection, Sequence
from itertools import groupby

from pycomp.dialects.core import Dim, Shape, product


def leading_ones(dims: Shape) -> int:
    """How many axes can go from the front. A first axis of 1 would turn SIMD packing off."""
    return next((axis for axis, dim in enumerate(dims[:-1]) if dim != 1), max(len(dims) - 1, 0))


def natural(dims: Shape) -> Shape:
    """The shape nearest to the tensor's own."""
    return dims[leading_ones(dims) :] or (1,)


def runs(dims: Shape, labels: Sequence[object]) -> list[list[int]]:
    """The axes longer than 1, with neighbours of one label together."""
    axes = (axis for axis, dim in enumerate(dims) if dim != 1)
    return [list(run) for _, run in groupby(axes, key=labels.__getitem__)]


def size_of(dims: Shape, axes: Sequence[int]) -> Dim:
    return product(dims[axis] for axis in axes)


def around(dims: Shape, axes: Sequence[int]) -> list[Dim]:
    """Groups for an op along these ascending axes, which are at the odd places."""
    groups: list[Dim] = []
    start = 0
    for axis in axes:
        groups += product(dims[start:axis]), dims[axis]
        start = axis + 1
    return [*groups, product(dims[start:])]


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


def turns(dims: Shape, axes: Sequence[int], max_rank: int) -> list[Sequence[int]]:
    """These ascending axes in one list if one blob can have them all, else one by one."""
    between = sum(group != 1 for group in around(dims, axes)[::2])
    return [axes] if axes and between + len(axes) <= max_rank else [[axis] for axis in axes]
