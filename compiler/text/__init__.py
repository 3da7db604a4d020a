"""Textual IR: printing a program, saving it with its weights, and reading it back."""

from pycomp.compiler.text.printer import print_module, save
from pycomp.compiler.text.reader import parse

__all__ = ["parse", "print_module", "save"]
