"""Files of test cases in textual IR. docs/textual-ir.md has their format."""

import argparse
import difflib
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from pycomp.compiler import api, read
from pycomp.compiler.cli import options, program
from pycomp.compiler.formats.mlir import print_module, sections
from pycomp.compiler.plugins.extensions import Extensions
from pycomp.dialects.core import CompileError, Diagnostic
from pycomp.dialects.core.errors import collect_warnings
from pycomp.testing.text import assert_round_trips, filecheck

_PREFIXES = "CHECK", "ERROR", "WARNING"
_DIRECTIVE = re.compile(
    rf"RUN|({'|'.join(_PREFIXES)})(-(NEXT|SAME|NOT|DAG|LABEL|EMPTY|COUNT-\d+))?(\{{LITERAL}})?"
)
_LABELLED_COMMENT = re.compile(r"//+\s*([A-Z][\w{} -]*):(.*)")
_WITHOUT_COLON = re.compile(r"\s*//+\s*(CHECK[-A-Z]*)(\s|$)")


@dataclass(frozen=True)
class Case:
    """One program, with the directives in its comments."""

    path: Path
    text: str
    """With the lines before it left empty, so that messages have the file's line numbers."""
    shared: Sequence[str] = ()
    """The RUN lines that the file has for all its cases."""

    @property
    def line(self) -> int:
        return self.text.removesuffix(self.text.lstrip()).count("\n") + 1

    @property
    def title(self) -> str:
        """Its first line, if that is a comment of its own."""
        first = self.text.strip().partition("\n")[0]
        is_title = first.startswith("//") and not _DIRECTIVE.match(first.lstrip("/ "))
        return (is_title and first.strip("/ ")) or f"line {self.line}"

    def run(self, *, plugins: api.Plugins = ()) -> str:
        """Assert all that the directives say. Gives the printed IR, or the expected refusal."""
        __tracebackhide__ = True
        args, checks = self._arguments(), {each: self._checks(each) for each in _PREFIXES}
        if not sections.holds_ir(self.text):
            self._fail("these directives have no program; only RUN lines can serve a whole file")
        if checks["CHECK"] and checks["ERROR"]:
            self._fail("a refused program prints nothing: give CHECK lines or ERROR lines")
        if args.pipeline and not any(checks.values()):
            self._fail("a RUN needs a CHECK, an ERROR or a WARNING")
        args.extensions = self._load(plugins, args.plugin)
        with collect_warnings() as warnings:
            try:
                prefix, output = "CHECK", self._compile(args)
            except CompileError as error:
                prefix, output = "ERROR", _listed(error.diagnostics)
        if prefix == "ERROR" and not checks["ERROR"]:
            self._fail(f"the case is refused:\n{output}")
        if prefix == "CHECK" and checks["ERROR"]:
            self._fail(f"the case should be refused, but gives:\n{output}")
        for each, text in (prefix, output), ("WARNING", _listed(warnings)):
            if checks[each]:
                filecheck(text, checks[each], prefix=each, filename=str(self.path))
        return output

    def _compile(self, args: argparse.Namespace) -> str:
        folder, sizes = self.path.parent, program.import_options(args)
        module = read.parse(self.text, str(self.path), folder, sizes, args.extensions)
        assert_round_trips(module, plugins=args.extensions)
        if args.pipeline:
            program.transform(args, module)
            assert_round_trips(module, plugins=args.extensions)
        return print_module(module, folder, generic=args.print_op_generic)

    def _load(self, given: api.Plugins, named: Sequence[Path]) -> Extensions:
        """A RUN line names files from the case's folder, and installed plugins."""
        found = [path if (path := self.path.parent / each).exists() else each for each in named]
        if isinstance(given, Extensions):
            if found:
                self._fail("--plugin cannot add to plugins that are loaded already")
            return given
        listed = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        return api.load_plugins([*listed, *found])

    def _arguments(self) -> argparse.Namespace:
        """A RUN line is a pipeline, then any flags of the command line that choose a program."""
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
        options.add_program(parser)
        words = [str(self.path.absolute())]
        try:
            for line in (*self.shared, *_runs(self.text)):
                pipeline, *flags = re.split(r"(?:^|\s)(?=-)", line, maxsplit=1)
                words += [f"--pipeline={pipeline}"] * bool(pipeline) + shlex.split("".join(flags))
            args, unknown = parser.parse_known_args(words)
        except (argparse.ArgumentError, ValueError) as error:
            self._fail(f"cannot read a RUN line: {error}")
        if unknown:
            self._fail(f"a RUN line cannot take {shlex.join(unknown)}")
        return args

    def _checks(self, prefix: str) -> str:
        """The directives with this prefix, with all other lines left empty, or nothing."""
        lines = []
        for number, line in enumerate(self.text.split("\n"), 1):
            found = _LABELLED_COMMENT.search(line)
            label = found[1] if found else ""
            directive = _DIRECTIVE.fullmatch(label)
            if not directive and _looks_like_a_directive(label):
                self._fail(f"there is no directive {label!r}", number)
            if bare := _WITHOUT_COLON.match(line):
                self._fail(f"{bare[1]} needs a colon right after it", number)
            lines.append(found[0] if found and directive and directive[1] == prefix else "")
        return "\n".join(lines).rstrip()

    def _fail(self, why: str, line: int | None = None) -> NoReturn:
        __tracebackhide__ = True
        raise AssertionError(f"{self.path}:{line or self.line}: {why}") from None


def read_cases(path: api.StrPath) -> list[Case]:
    """The cases of a file. RUN lines that stand alone above the first `// -----` serve them all."""
    texts = sections.split(Path(path).read_text(encoding="utf-8-sig"))
    shared = () if sections.holds_ir(texts[0]) else tuple(_runs(texts[0]))
    return [
        Case(Path(path), text, shared)
        for index, text in enumerate(texts)
        if sections.holds_ir(text) or _labels(text) - ({"RUN"} if index == 0 else set())
    ]


def run_cases(path: api.StrPath, *, plugins: api.Plugins = ()) -> None:
    """Assert that a file has cases, and that they all pass."""
    __tracebackhide__ = True
    failures = [] if (cases := read_cases(path)) else [f"{path} holds no case"]
    for case in cases:
        try:
            case.run(plugins=plugins)
        except AssertionError as failure:
            failures.append(f"{case.title}\n{failure}")
    if failures:
        raise AssertionError("\n\n".join(failures))


def _runs(text: str) -> list[str]:
    return [rest.strip() for label, rest in _LABELLED_COMMENT.findall(text) if label == "RUN"]


def _labels(text: str) -> set[str]:
    return {label for label, _ in _LABELLED_COMMENT.findall(text) if _looks_like_a_directive(label)}


def _looks_like_a_directive(label: str) -> bool:
    """Also a mistyped one, which would check nothing. `TODO` and `NOTE` are comments."""
    first = re.split("[-_ {]", label)[0]
    return label.isupper() and bool(difflib.get_close_matches(first, ("RUN", *_PREFIXES), 1, 0.75))


def _listed(diagnostics: Sequence[Diagnostic]) -> str:
    return "".join(f"{each}\n" for each in diagnostics)
