"""The computations that a constant can defer. Textual IR stores them by these names."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pycomp.dialects.core.dtypes import Array

Parameters = tuple[int, ...]


class Step(NamedTuple):
    compute: Callable[[Sequence[Array], Parameters], Array]
    by_rows: Callable[[Parameters], int]
    """How many leading operands can be sliced along axis 0 to compute only those result rows."""


_ALL = 2**31


def _elementwise(function: Callable[..., Array]) -> Step:
    return Step(lambda arrays, _: function(*arrays), lambda _: _ALL)


def _slice(arrays: Sequence[Array], parameters: Parameters) -> Array:
    axis, start, stop = parameters
    return arrays[0][(slice(None),) * axis + (slice(start, stop),)]


STEPS: dict[str, Step] = {
    "cast": _elementwise(lambda array: array),
    "add": _elementwise(np.add),
    "subtract": _elementwise(np.subtract),
    "multiply": _elementwise(np.multiply),
    "divide": _elementwise(np.divide),
    "clip": _elementwise(np.clip),
    "transpose": Step(lambda arrays, perm: arrays[0].transpose(perm), lambda perm: perm[0] == 0),
    "slice": Step(_slice, lambda p: p[0] != 0),
    "take": Step(lambda arrays, p: arrays[0].take(arrays[1], p[0]), lambda p: p[0] != 0),
    "repeat": Step(lambda arrays, p: arrays[0].repeat(p[1], p[0]), lambda p: p[0] != 0),
    "concat": Step(lambda arrays, p: np.concatenate(arrays, p[0]), lambda p: _ALL * (p[0] != 0)),
    "pad": Step(
        lambda arrays, pads: np.pad(arrays[0], np.reshape(pads, (-1, 2))),
        lambda pads: pads[:2] == (0, 0),
    ),
    "matmul": Step(lambda arrays, _: arrays[0] @ arrays[1], lambda _: 1),
}
