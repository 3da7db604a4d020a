"""Classification losses."""

from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import Value, dtype, product, rank, require, shape
from pycomp.dialects.core.shapes import unify_shapes
from pycomp.passes.decompose.precision import widened


def _scores(node: OnnxNode, emit: onnx.Builder) -> Value:
    """As [batch, classes, places]."""
    require(rank(node.input(0)) >= 2, "the scores need a batch and a class axis")
    batch, classes, *places = shape(node.input(0))
    unify_shapes(shape(node.input(1)), [batch, *places], "the shapes of labels and scores")
    return emit.reshape(widened(emit, node.input(0)), [batch, classes, product(places)])


def _loss(node: OnnxNode, emit: onnx.Builder, log_probabilities: Value) -> Value:
    (batch, classes, places), reduction = shape(log_probabilities), node.get("reduction", "mean")
    require(reduction in ("none", "sum", "mean"), f"has no reduction {reduction!r}")
    labels = emit.reshape(node.input(1), [batch, 1, places])
    if (ignored := node.get("ignore_index")) is not None:
        labels = emit.where(emit.equal(labels, ignored), -1, labels)
    chosen = emit.equal(labels, emit.unsqueeze(emit.arange(classes, dtype(labels)), 1))
    given = node.optional(2)
    weights = emit.unsqueeze(widened(emit, given), 1) if given else emit.like(1, log_probabilities)
    terms = emit.where(chosen, emit.mul(log_probabilities, emit(onnx.Neg(weights))), 0)
    if reduction == "none":
        loss = emit.reshape(emit.sum(terms, [1]), shape(node.input(1)))
    else:
        loss = emit.sum(terms, range(3), keepdims=False)
    if reduction == "mean":
        loss = emit.div(loss, emit.sum(emit.where(chosen, weights, 0), range(3), keepdims=False))
    return emit.cast(loss, dtype(node.input(0)))


@converts("NegativeLogLikelihoodLoss")
def negative_log_likelihood(node: OnnxNode, emit: onnx.Builder) -> Value:
    return _loss(node, emit, _scores(node, emit))


@converts("SoftmaxCrossEntropyLoss")
def softmax_cross_entropy(node: OnnxNode, emit: onnx.Builder) -> list[Value]:
    x = _scores(node, emit)
    shifted = emit.sub(x, emit(onnx.ReduceMax(x, axes=(1,))))
    # The greatest score adds exactly 1 to the sum. Kept apart, it does not round a tiny loss to 0.
    is_lower = emit.less(shifted, 0)
    ties = emit.sub(emit.sum(emit.where(is_lower, emit.like(0, x), 1), [1]), 1)
    others = emit.sum(emit.where(is_lower, emit(onnx.Exp(shifted)), 0), [1])
    logs = emit.sub(shifted, emit(onnx.Log1p(emit.add(others, ties))))
    like_scores = emit.cast(emit.reshape(logs, shape(node.input(0))), dtype(node.input(0)))
    return [_loss(node, emit, logs), like_scores]
