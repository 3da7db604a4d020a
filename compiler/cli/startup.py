"""Process-wide settings that make a command start faster. The Python API applies none of them."""

import atexit
import dataclasses
import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

Method = Callable[..., Any]
_create_method: Any = vars(dataclasses).get("_create_fn")
"""Read once, so that calls that overlap in threads all restore the original."""


def use_one_blas_thread() -> None:
    """numpy starts a pool of threads as it is imported, which costs more than it saves."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """The collector would walk the whole graph again and again, and find next to nothing."""
    was_collecting, is_first_call = gc.isenabled(), "xdsl" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if is_first_call:  # the modules' objects live on: move them to the oldest generation
            gc.freeze()
            gc.unfreeze()
            atexit.register(gc.freeze)  # skips the collection at exit
        if was_collecting:
            gc.enable()


@contextmanager
def lazy_dataclass_methods() -> Iterator[None]:
    """Compile the methods of xDSL's and pycomp's dataclasses only when they are first called.

    Importing xDSL defines over 200 dataclasses, for which Python generates and compiles 1,100
    methods. That is a fifth of a small model's time, and a conversion calls few of them. So this
    wraps the private `dataclasses._create_fn`. Python 3.13 has no such function, and is left alone.
    """
    if sys.version_info >= (3, 13):
        yield
        return
    vars(dataclasses)["_create_fn"] = _create_lazily
    try:
        yield
    finally:
        vars(dataclasses)["_create_fn"] = _create_method


def _create_lazily(name: str, *source: Any, **scope: Any) -> Method:
    build = partial(_create_method, name, *source, **scope)
    package = (scope.get("globals") or {}).get("__name__", "").partition(".")[0]
    # Our own classes keep a real `__init__`, from which `inspect` and `help` read the signature.
    is_lazy = package == "xdsl" or (package == "pycomp" and name != "__init__")
    return _stand_in(name, build) if is_lazy else build()


def _stand_in(name: str, build: Callable[[], Method]) -> Method:
    """A stub that compiles the real method on its first call, and replaces itself with it."""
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
