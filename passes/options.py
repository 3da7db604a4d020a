"""The user's choices, on their way from the command line or the API to passes and builders."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from xdsl.passes import ModulePass

from pycomp.passes.calibration import Samples

__all__ = ["Options", "current_options"]

_OF_PASSES = {"of passes": True}
"""Marks an option that fills the field of its name in a pass, and has no effect if none has one."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is a keyword of the API, and is filled by the command line's flag of its name."""

    weights: str | None = field(default=None, metadata=_OF_PASSES)
    quantize: str | None = field(default=None, metadata=_OF_PASSES)
    max_error: float | None = field(default=None, metadata=_OF_PASSES)
    int8: bool = field(default=False, metadata=_OF_PASSES)
    decoder: bool = field(default=False, metadata=_OF_PASSES)
    profile: str | None = field(default=None, metadata=_OF_PASSES)
    calibration: Samples | None = field(default=None, metadata=_OF_PASSES)
    keep_float32: tuple[str, ...] = field(default=(), metadata=_OF_PASSES)
    strict: bool = False

    @property
    def quantizes(self) -> bool:
        return bool(self.quantize) or self.weights in ("int8", "int4")

    def for_passes(self) -> dict[str, Any]:
        """The options that were given and that set a pass's field of the same name."""
        return _given(self)

    def within(self, each: ModulePass) -> Self:
        """These options plus the pass's own, so that `{weights=fp16}` equals `--weights fp16`."""
        return replace(self, **_given(each))


def _given(holder: Options | ModulePass) -> dict[str, Any]:
    return {
        option.name: value
        for option in fields(Options)
        if option.metadata == _OF_PASSES
        and (value := getattr(holder, option.name, option.default)) is not option.default
    }


_current: ContextVar[Options | None] = ContextVar("options", default=None)


def current_options() -> Options:
    """The choices that hold for the running pass, with its rules and builders."""
    return _current.get() or Options()


@contextmanager
def in_force(options: Options) -> Iterator[None]:
    token = _current.set(options)
    try:
        yield
    finally:
        _current.reset(token)
