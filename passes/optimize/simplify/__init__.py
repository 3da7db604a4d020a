"""Rewrites of the `onnx` dialect that leave less to do on every target."""

from pycomp.passes.rewrite.rules import Rules

__all__ = ["simplify"]

simplify = Rules(__name__, ["arithmetic", "chains", "detours", "lookups", "selections"])
