"""Lets pytest collect files of cases in textual IR.

pytest loads this wherever pycomp is installed, so nothing else of pycomp is imported until such a
file is found.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pycomp.testing import Case

_LIT_COMMAND = re.compile(rb"RUN:.*%s")


def pytest_addoption(parser: pytest.Parser) -> None:
    about = "glob patterns for the .mlir files that hold pycomp's RUN, CHECK and ERROR cases"
    parser.addini("pycomp_files", about, type="args", default=["test_*.mlir"])


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix != ".mlir":
        return None
    patterns = parent.config.getini("pycomp_files")
    is_chosen = parent.session.isinitpath(file_path) or any(map(file_path.match, patterns))
    if is_chosen and not _LIT_COMMAND.search(file_path.read_bytes()):
        return CaseFile.from_parent(parent, path=file_path)
    return None


class CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from pycomp.testing import read_cases

        try:
            cases = read_cases(self.path)
        except UnicodeDecodeError:
            raise self.CollectError(f"{self.path} is not UTF-8 text; save it as UTF-8") from None
        if not cases:
            raise self.CollectError(f"{self.path} holds no case")
        titles = set()
        for case in cases:
            name = f"{case.title} (line {case.line})" if case.title in titles else case.title
            titles.add(case.title)
            yield CaseItem.from_parent(self, name=name, case=case)


class CaseItem(pytest.Item):
    def __init__(self, *, case: "Case", **node: Any) -> None:
        super().__init__(**node)
        self.case = case

    def runtest(self) -> None:
        from pycomp import CompileError

        try:
            self.case.run()
        except (AssertionError, CompileError) as failure:
            raise pytest.fail.Exception(str(failure), pytrace=False) from None

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.case.line - 1, self.name
