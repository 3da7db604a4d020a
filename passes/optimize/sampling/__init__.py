"""Convolving where an image has the fewest pixels: after downsampling, and before upsampling."""

from pycomp.passes.rewrite.rules import Rules

__all__ = ["reorder_sampling"]

reorder_sampling = Rules(__name__, ["downsampling", "upsampling"])
