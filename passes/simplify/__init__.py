"""Rewrites of the `onnx` dialect that leave less to do on every target."""

from pycomp.passes.rules import Rules

__all__ = ["simplify"]

simplify = Rules(__name__)
