"""Reading a layer's weights a few megabytes at a time."""

from collections.abc import Iterator

import numpy as np

from pycomp.dialects.core import Array
from pycomp.passes.analysis.layers import Layer

_ELEMENTS = 1 << 22


def bands(layer: Layer) -> Iterator[tuple[int, int, Array]]:
    """The first and the end row of each band, and its weights as [groups, outputs, columns].

    A grouped convolution is one band. Any other has an even number of rows, but for the last.
    """
    outputs, columns = layer.matrix.shape
    height = outputs if layer.groups > 1 else max(_ELEMENTS // columns // 2, 1) * 2
    for start in range(0, outputs, height):
        stop = min(start + height, outputs)
        band = layer.matrix.slice(0, start, stop).array().astype(np.float32, copy=False)
        yield start, stop, band.reshape(layer.groups, -1, columns)


def some_weights(layer: Layer, most: int) -> Array:
    """About `most` outputs of each group, evenly spread, as [groups, outputs, columns]."""
    stride = -(-layer.matrix.shape[0] // (layer.groups * most))
    return np.concatenate([band[:, ::stride].copy() for _, _, band in bands(layer)], 1)
