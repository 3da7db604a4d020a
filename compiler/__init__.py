"""Where pycomp meets the outside world."""
