"""Running compiled files on their real runtimes, and comparing the results with a reference."""
