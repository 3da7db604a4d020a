"""Assertions about printed IR."""

import difflib
import io
import os
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from pycomp.compiler import api
from pycomp.compiler.formats import mlir
from pycomp.dialects.core import CompileError, program


def assert_round_trips(module: ModuleOp, *, plugins: api.Plugins = ()) -> None:
    """Assert that a program reads back as it was printed, in the usual and in the generic form."""
    __tracebackhide__ = True
    extensions = api.load_plugins(plugins)
    folders = [os.path.abspath(file.parent) for file in program.weight_files(module)]  # noqa: PTH100
    folder = Path(os.path.commonpath(folders or [str(Path.cwd())]))
    printed = mlir.print_module(module, folder)
    for text in printed, mlir.print_module(module, folder, generic=True):
        try:
            again = mlir.print_module(api.parse(text, folder=folder, plugins=extensions), folder)
        except CompileError as error:
            raise AssertionError(f"the printed IR cannot be read: {error}\n\n{text}") from None
        if again != printed:
            lines = printed.splitlines(True), again.splitlines(True)
            changes = "".join(difflib.unified_diff(*lines, "printed", "read back"))
            raise AssertionError(f"the printed IR reads back as another program:\n{changes}")


def filecheck(text: str, checks: str, *, prefix: str = "CHECK", filename: str = "<checks>") -> None:
    """Assert that a text matches the FileCheck directives in `checks`, which `filename` holds."""
    __tracebackhide__ = True
    try:
        from filecheck.finput import FInput
        from filecheck.matcher import Matcher
        from filecheck.options import Options
        from filecheck.parser import Parser, pattern_for_opts
    except ModuleNotFoundError:
        raise ModuleNotFoundError("matching needs: pip install 'filecheck<1.1'") from None

    options = Options(filename, "<output>", check_prefixes=[prefix], allow_empty=True)
    directives = Parser(options, io.StringIO(checks), *pattern_for_opts(options))
    # filecheck does not look for a CHECK-NOT in the last character.
    matcher = Matcher(options, FInput(options.input_file, text.rstrip("\n") + "\n"), directives)
    matcher.stderr = report = io.StringIO()
    if matcher.run():
        raise AssertionError(f"{report.getvalue()}\nThe output is:\n{text}")
