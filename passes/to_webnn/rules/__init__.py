"""ONNX ops as the WebNN operators that the specification gives their meaning.

What a browser makes of those is the business of `faults`. An op without a rule is decomposed.
"""

from pycomp.passes.rewrite.rules import Rules

__all__ = ["lower"]

lower = Rules(
    __name__,
    [
        "elementwise",
        "indexing",
        "linear",
        "movement",
        "normalization",
        "quantization",
        "recurrent",
        "reduction",
        "spatial",
    ],
)
