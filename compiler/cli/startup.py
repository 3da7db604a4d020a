"""Settings of the interpreter that shorten a command. The Python API leaves these to its caller."""

import atexit
import dataclasses
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

Method = Callable[..., Any]


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """The collector would walk the whole graph again and again, and find next to nothing."""
    was_collecting, is_first_call = gc.isenabled(), "xdsl" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if is_first_call:  # most objects are modules' now: call them old, and skip them at exit
            gc.freeze()
            gc.unfreeze()
            atexit.register(gc.freeze)
        if was_collecting:
            gc.enable()


@contextmanager
def lazy_dataclass_methods() -> Iterator[None]:
    """The methods of dataclasses that are defined meanwhile are compiled when first called.

    xDSL defines over 200 dataclasses, for which Python generates and compiles 1,100 methods. That
    is a fifth of a small model's time, and a conversion calls few of them. From Python 3.13 on, a
    class's methods are compiled together, by other code, and this has no effect.
    """
    if sys.version_info >= (3, 13):
        yield
        return
    internals = vars(dataclasses)
    compile_method = internals["_create_fn"]

    def create(name: str, *source: Any, **scope: Any) -> Method:
        build = partial(compile_method, name, *source, **scope)
        is_xdsls = scope.get("globals", {}).get("__name__", "").startswith("xdsl.")
        # A stand-in has no signature, and `inspect` shows that of `__init__` as the class's.
        return build() if name == "__init__" and not is_xdsls else _stand_in(name, build)

    internals["_create_fn"] = create
    try:
        yield
    finally:
        internals["_create_fn"] = compile_method


def _stand_in(name: str, build: Callable[[], Method]) -> Method:
    """A method that builds the real one, and puts that in its own place."""
    method: Method | None = None

    def stand_in(self: object, /, *arguments: Any, **named: Any) -> Any:
        nonlocal method
        if method is None:
            method = build()
            method.__qualname__ = stand_in.__qualname__
        for owner in type(self).__mro__:
            if vars(owner).get(name) is stand_in:
                setattr(owner, name, method)
        return method(self, *arguments, **named)

    stand_in.__name__ = name
    return stand_in
