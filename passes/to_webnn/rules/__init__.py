"""ONNX ops as the WebNN operators that the specification gives their meaning.

A rule that emits what the profile does not admit declines. The op is then decomposed, like one
without a rule.
"""

from pycomp.passes.rewrite.rules import Rules

__all__ = ["lower"]

lower = Rules(
    __name__,
    [
        "steps",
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
