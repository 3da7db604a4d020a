"""The command line, in this process."""

from pathlib import Path

from pycomp.compiler.cli import main


def pycomp(*arguments) -> int:
    return main([str(argument) for argument in arguments])


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}
