"""The driver: the command line, the Python API, file formats, plugins and runtimes."""
