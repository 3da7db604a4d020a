"""pycomp beside each runtime's own converter. Run it as `python -m benchmarks`."""
