"""Rare ops, most of which are written as common ones here."""

from functools import partial, reduce
from itertools import pairwise

import numpy as np

from pycomp.compiler.formats.onnx.converters import converts, directly
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    FLOAT32,
    Array,
    Dim,
    Value,
    dtype,
    rank,
    require,
    shape,
    supported,
)
from pycomp.dialects.core.dims import maximum
from pycomp.dialects.core.shapes import normalize_axis

directly(onnx.Det)


@converts("BitCast")
def bit_cast(node: OnnxNode, emit: onnx.Builder) -> Value:
    return emit(onnx.BitCast(node.input(0), to=node.dtype("to")))


@converts("Celu")
def celu(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, alpha = node.input(0), node.get("alpha", 1.0)
    if alpha > 0:
        return emit.mul(emit(onnx.Elu(emit.div(x, alpha))), alpha)
    return emit.where(emit.less(x, 0), emit.mul(emit(onnx.Expm1(emit.div(x, alpha))), alpha), x)


@converts("ThresholdedRelu")
def thresholded_relu(node: OnnxNode, emit: onnx.Builder) -> Value:
    x = node.input(0)
    return emit.where(emit.greater(x, node.get("alpha", 1.0)), x, 0)


@converts("Shrink")
def shrink(node: OnnxNode, emit: onnx.Builder) -> Value:
    element, bias, reach = dtype(node.input(0)), node.get("bias", 0.0), node.get("lambd", 0.5)
    x = emit.cast(node.input(0), element if element.is_float else FLOAT32)
    above = emit.where(emit.greater(x, reach), emit.sub(x, bias), 0)
    return emit.cast(emit.where(emit.less(x, -reach), emit.add(x, bias), above), element)


@converts("EyeLike")
def eye_like(node: OnnxNode, emit: onnx.Builder) -> Value:
    x = node.input(0)
    require(rank(x) == 2, "takes a matrix")
    rows, columns = map(emit.arange, shape(x))
    is_diagonal = emit.equal(emit.unsqueeze(emit.add(rows, node.get("k", 0)), 1), columns)
    return emit.cast(is_diagonal, node.dtype("dtype", dtype(x)))


@converts("CenterCropPad")
def center_crop_pad(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, wanted = node.input(0), onnx.known_sizes(node.input(1), "sizes")
    axes = [normalize_axis(axis, rank(x)) for axis in node.get("axes", range(rank(x)))]
    require(len(axes) == len(wanted), "needs a size for each axis")
    amounts: list[tuple[Dim, Dim]] = [(0, 0)] * rank(x)
    for axis, new in zip(axes, wanted, strict=True):
        growth = new - shape(x)[axis]
        before = maximum(growth, 0) // 2 - maximum(-growth, 0) // 2
        amounts[axis] = before, growth - before
    return emit.pad(x, amounts)


@converts("TfIdfVectorizer")
def tf_idf(node: OnnxNode, emit: onnx.Builder) -> Value:
    supported(dtype(node.input(0)).is_integer, "strings are not supported")
    require(rank(node.input(0)) in (1, 2), "takes a sequence, or a batch of them")
    pool, places = np.array(node["pool_int64s"]), np.array(node["ngram_indexes"])
    lengths, skips = (
        range(node["min_gram_length"], node["max_gram_length"] + 1),
        node["max_skip_count"],
    )
    tokens, counts = emit.unsqueeze(node.input(0), -1), []
    for length, (start, end) in enumerate(pairwise([*node["ngram_counts"], len(pool)]), 1):
        require((end - start) % length == 0, f"its pool has an incomplete {length}-gram")
        grams = pool[start:end].reshape(-1, length)
        count = emit.full([*shape(tokens)[:-2], len(grams)], 0, FLOAT32)
        for step in range(1, 2 + skips * (length > 1)) if length in lengths else ():
            count = emit.add(count, _occurrences(emit, tokens, grams, step))
        counts.append(count)
    found, mode = emit.concat(counts, -1), node["mode"]
    require(mode in ("TF", "IDF", "TFIDF"), f"has no mode {mode!r}")
    require(len(places) == shape(found)[-1], "needs an index for each n-gram")
    found, weights = emit.min(found, 1) if mode == "IDF" else found, node.get("weights")
    by_gram = emit.move_axis(emit.mul(found, weights) if weights and mode != "TF" else found, -1, 0)
    zeros = emit.full([places.max() + 1, *shape(by_gram)[1:]], 0, FLOAT32)
    indices = emit.constant(places.reshape(-1, 1))
    return emit.move_axis(emit(onnx.ScatterND(zeros, indices, by_gram, reduction="add")), 0, -1)


def _occurrences(emit: onnx.Builder, tokens: Value, grams: Array, step: int) -> Value:
    """How often each n-gram occurs with its items `step` apart."""
    starts = maximum(shape(tokens)[-2] - (grams.shape[1] - 1) * step, 0)
    matches = (
        emit.equal(emit.slice(tokens, -2, index * step, index * step + starts), items)
        for index, items in enumerate(grams.T)
    )
    whole = reduce(partial(emit.binary, onnx.And), matches)
    return emit.sum(emit.cast(whole, FLOAT32), [-2], keepdims=False)
