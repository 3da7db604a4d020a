"""Textual IR: printing a program, saving it with its weights, and reading it back."""

from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from pycomp.compiler.formats.mlir.printer import print_module, save
from pycomp.compiler.plugins.blame import blaming_plugins
from pycomp.compiler.plugins.extensions import Extensions
from pycomp.compiler.plugins.loading import add_installed_plugins
from pycomp.compiler.plugins.registry import make_context

__all__ = ["parse", "parse_with_plugins", "print_module", "save"]


def parse(
    text: str, *, ctx: Context | None = None, filename: str = "<text>", folder: Path | None = None
) -> ModuleOp:
    """A verified program. The files that the text names are in `folder`, or the current one."""
    from pycomp.compiler.formats.mlir.reader import read  # lark is slow to load
    from pycomp.compiler.formats.mlir.source import Source

    return read(Source(text, filename), ctx or make_context(), folder or Path.cwd())


def parse_with_plugins(
    text: str, filename: str, folder: Path | None, extensions: Extensions
) -> ModuleOp:
    """As `parse`, with the dialects of these plugins and of those that are installed."""
    add_installed_plugins(extensions)
    with blaming_plugins(extensions, f"reading {filename}"):
        return parse(text, ctx=make_context(extensions), filename=filename, folder=folder)
