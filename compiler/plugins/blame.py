"""Showing the line at which a plugin fails, in place of a traceback."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pycomp.compiler.plugins.extensions import Extensions
from pycomp.dialects.core import CompileError, Diagnostic
from pycomp.passes.rewrite.rules import RuleError


@contextmanager
def blaming_plugins(extensions: Extensions, doing: str) -> Iterator[None]:
    """Turn an exception that a plugin's code had a part in into a refusal that shows its line.

    `doing` is what is going on, such as "running the pass fuse-swish".
    """
    try:
        yield
    except (CompileError, BrokenPipeError):
        raise
    except Exception as error:
        lines = lines_of(error)
        # raised after the rule returned, so it is not in the traceback
        if isinstance(error, RuleError):
            code = error.rule.code
            lines.append((code.co_filename, code.co_firstlineno))
        if not (own := [line for line in lines if extensions.holds(line[0])]):
            raise
        raise CompileError(report(error, doing, own)) from error


def lines_of(error: Exception) -> list[tuple[str, int]]:
    from traceback import walk_tb

    lines = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:  # that file has not begun to run
        lines.append((error.filename, error.lineno or 1))
    return lines


def report(error: Exception, doing: str, lines: Sequence[tuple[str, int]]) -> Diagnostic:
    """The innermost of the user's lines, after up to three that led to it."""
    import linecache

    linecache.checkcache()
    shown = [f"{name}:{n}: {linecache.getline(name, n).strip()}" for name, n in lines[-4:]]
    reason = error.msg if isinstance(error, SyntaxError) else error
    message = f"{doing} failed with {type(error).__name__}: {reason}"
    return Diagnostic(message, hint="\n  ".join(shown), code="plugin")
