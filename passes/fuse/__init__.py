"""Exporters' idioms back into one op, and arithmetic into the weights beside it."""

from pycomp.passes.rules import Rules

__all__ = ["fuse"]

fuse = Rules(__name__)
