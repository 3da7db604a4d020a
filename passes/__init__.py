"""Passes: transformations from IR to IR. They neither read nor write files, nor print."""
