"""Runs the `.mlir` files in the folders beside this one. docs/textual-ir.md has their format."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest
from xdsl.parser import Parser

import pycomp
from pycomp.compiler.formats.mlir import parse, print_module
from pycomp.compiler.plugins.registry import make_context
from pycomp.dialects.core import CompileError

ROOT = Path(__file__).parent
DIRECTIVE = re.compile(r"^\s*// *([A-Z][A-Z-]{2,}): *(.*?)\s*$", re.MULTILINE)


class Case(NamedTuple):
    path: Path
    text: str
    """With the lines of the cases before it left empty, so that errors have the file's numbers."""

    def __str__(self) -> str:
        title = self.text.strip().partition("\n")[0].strip("/ ")
        return f"{self.path.relative_to(ROOT).as_posix()}: {title}"

    def directives(self, *kinds: str) -> list[tuple[str, str]]:
        return [found for found in DIRECTIVE.findall(self.text) if found[0] in kinds]

    def run(self) -> str:
        module = parse(self.text, filename=str(self.path))
        assert_round_trips(print_module(module))
        for _, pipeline in self.directives("RUN"):
            pycomp.run_passes(module, pipeline)
            assert_round_trips(print_module(module))
        return print_module(module)


def cases():
    for path in sorted(ROOT.glob("*/*.mlir")):
        skipped = 0
        for text in path.read_text("utf-8").split("// -----"):
            yield Case(path, "\n" * skipped + text)
            skipped += text.count("\n")


def assert_round_trips(printed):
    assert print_module(parse(printed)) == printed
    assert print_module(Parser(make_context(), printed).parse_module()) == printed


def pattern(check):
    """Text stands for itself, and a regular expression goes in double braces."""
    parts = re.split(r"\{\{(.*?)\}\}", check)
    return re.compile("".join(f"(?:{p})" if i % 2 else re.escape(p) for i, p in enumerate(parts)))


def mismatch(checks, printed):
    """The first check that fails, as FileCheck would find it, or None."""
    position, banned = 0, []
    for kind, check in [*checks, ("CHECK", r"{{\Z}}")]:
        if kind == "CHECK-NOT":
            banned.append(check)
            continue
        start, end = position, len(printed)
        if kind == "CHECK-NEXT":
            start = printed.find("\n", position) + 1
            end = printed.find("\n", start)
        if not (found := pattern(check).search(printed, start, end)):
            return f"{kind}: {check}"
        for each in banned:
            if pattern(each).search(printed, position, found.start()):
                return f"CHECK-NOT: {each}"
        position, banned = found.end(), []
    return None


@pytest.mark.filterwarnings("ignore::pycomp.dialects.core.errors.CompileWarning")
@pytest.mark.parametrize("case", list(cases()), ids=str)
def test_case(case):
    checks = case.directives("CHECK", "CHECK-NEXT", "CHECK-NOT")
    errors, runs = case.directives("ERROR"), case.directives("RUN")
    assert len(checks + errors + runs) == len(DIRECTIVE.findall(case.text)), "unknown directive"
    if errors:
        with pytest.raises(CompileError) as caught:
            case.run()
        messages = "\n".join(each.message for each in caught.value.diagnostics)
        assert all(pattern(words).search(messages) for _, words in errors), messages
    else:
        assert checks or not runs, "a RUN needs a CHECK"
        printed = case.run()
        assert mismatch(checks, printed) is None, printed


@pytest.mark.parametrize(
    ("checks", "fails"),
    [
        ([("CHECK", "b"), ("CHECK", "a")], "CHECK: a"),
        ([("CHECK", "a"), ("CHECK-NEXT", "c")], "CHECK-NEXT: c"),
        ([("CHECK", "a"), ("CHECK-NOT", "{{[bx]}}"), ("CHECK", "c")], "CHECK-NOT: {{[bx]}}"),
        ([("CHECK", "b"), ("CHECK-NOT", "c")], "CHECK-NOT: c"),
        ([("CHECK-NOT", "c"), ("CHECK", "a"), ("CHECK-NEXT", "b"), ("CHECK-NOT", "a")], None),
    ],
)
def test_checks_fail_as_in_filecheck(checks, fails):
    assert mismatch(checks, "a\nb\nc\n") == fails
