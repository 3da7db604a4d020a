"""ONNX ops as simpler ONNX ops. A lowering uses these rules on whatever its target lacks."""

from pycomp.passes.rules import Rules

__all__ = ["decompose"]

decompose = Rules(__name__)
