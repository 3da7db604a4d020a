"""pycomp."""
