"""ONNX ops as simpler ONNX ops. A lowering uses these rules on whatever its target lacks."""

from pycomp.passes.rewrite.rules import Rules

__all__ = ["decompose"]

decompose = Rules(
    __name__,
    [
        "axes",  # first, so that an op with too many axes stays one op
        "activations",
        "assignment",
        "attention",
        "bits",
        "control",
        "convolution",
        "elementwise",
        "empty",
        "indexing",
        "sequence_lengths",  # ahead of "recurrent", which would refuse a long sequence
        "linear",
        "movement",
        "normalization",
        "pooling",
        "quantization",
        "random",
        "recurrent",
        "reduction",
        "roi_align",
        "resize",
        "sampling",
        "scans",
        "signal",
        "sorting",
        "transcendental",
        "transposed_convolution",
        "widening",
    ],
)
