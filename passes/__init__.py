"""IR to IR: no files, no printing."""
