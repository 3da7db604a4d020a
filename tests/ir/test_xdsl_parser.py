"""xDSL's own parser reads the cases beside this file, and what they print, as ours does."""

from pathlib import Path

import pytest
from xdsl.parser import Parser

from pycomp.compiler.formats.mlir import parse, print_module
from pycomp.compiler.plugins.registry import make_context
from pycomp.testing import read_cases

FILES = sorted(Path(__file__).parent.glob("*/*.mlir"))
CASES = [case for path in FILES for case in read_cases(path) if "// ERROR:" not in case.text]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_xdsl_reads_what_is_printed(case):
    for printed in print_module(parse(case.text)), case.run():
        assert print_module(Parser(make_context(), printed).parse_module()) == printed
