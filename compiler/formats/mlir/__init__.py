"""Textual IR: printing a program, saving it with its weights, and reading it back."""

from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from pycomp.compiler.formats.mlir.printer import print_module, save
from pycomp.compiler.plugins.registry import make_context

__all__ = ["parse", "print_module", "save"]


def parse(
    text: str, *, ctx: Context | None = None, filename: str = "<text>", folder: Path | None = None
) -> ModuleOp:
    """A verified program. The files that the text names are in `folder`, or the current one."""
    from pycomp.compiler.formats.mlir.reader import read  # lark is slow to load
    from pycomp.compiler.formats.mlir.source import Source

    return read(Source(text, filename), ctx or make_context(), folder or Path.cwd())
