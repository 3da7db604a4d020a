"""Exporters' idioms back into one op, and arithmetic into the weights beside it."""

from pycomp.passes.rewrite.rules import Rules

__all__ = ["absorb", "fuse"]

fuse = Rules(__name__, ["activations", "attention", "normalizations"])
"""Rules that recognise idioms."""
absorb = Rules(__name__, ["convolutions", "layers"])
"""Rules that move arithmetic into weights. They run later, for they would take idioms apart."""
