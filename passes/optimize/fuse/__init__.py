"""Fusing exporters' subgraphs into single ops, and folding arithmetic into weights."""

from pycomp.passes.rewrite.rules import Rules

__all__ = ["absorb", "fuse"]

fuse = Rules(__name__, ["activations", "attention", "normalizations"])
"""Rules that recognise idioms."""
absorb = Rules(__name__, ["convolutions", "layers"])
"""Rules that fold arithmetic into weights. They run later, or they would break up the idioms."""
