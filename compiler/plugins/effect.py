"""Activating plugins' rules, for passes and for the interpreter."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pycomp.compiler.plugins.extensions import Extensions
from pycomp.dialects.core import Array
from pycomp.dialects.onnx import OnnxOp
from pycomp.dialects.onnx.interpreter import stand_in
from pycomp.passes.rewrite.rules import overriding


@contextmanager
def in_effect(extensions: Extensions) -> Iterator[None]:
    """Plugins' rules take priority, and an op without `evaluate` runs as its decomposition."""
    token = stand_in.set(_by_decomposition)
    try:
        with overriding(extensions.rules):
            yield
    finally:
        stand_in.reset(token)


def _by_decomposition(op: OnnxOp, arrays: Sequence[Array]) -> list[Array] | None:
    from pycomp.passes.evaluation import by_decomposition

    return by_decomposition(op, arrays)
