"""Compile ONNX models for WebNN, OpenVINO and ncnn: a right model or a clear refusal."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pycomp.compiler.api import (
        compile,
        load,
        load_plugins,
        parse,
        run,
        run_passes,
        to_text,
        validate,
        write,
    )
    from pycomp.compiler.plugins import Extensions
    from pycomp.compiler.write import Compiled
    from pycomp.dialects.core.errors import CompileError, CompileWarning, Diagnostic, Node

__version__ = "0.1.0"
__all__ = [
    "CompileError",
    "CompileWarning",
    "Compiled",
    "Diagnostic",
    "Extensions",
    "Node",
    "compile",
    "load",
    "load_plugins",
    "parse",
    "run",
    "run_passes",
    "to_text",
    "validate",
    "write",
]


def __getattr__(name: str) -> object:
    """The compiler loads on first use, so that `pycomp --help` need not wait for it."""
    if name == "testing":
        return import_module("pycomp.testing")
    if name not in __all__:
        raise AttributeError(f"module 'pycomp' has no attribute {name!r}")
    errors = import_module("pycomp.dialects.core.errors")
    return getattr(errors if hasattr(errors, name) else import_module("pycomp.compiler.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "testing", "__version__"]
