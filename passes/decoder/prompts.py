"""The inputs of a decoder's first step. The user gives only the prompt; the rest is derived."""

from collections.abc import Mapping

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects import onnx
from pycomp.dialects.core import Array, CompileError, Diagnostic, dtype, program, shape
from pycomp.passes.decoder.caches import TOKENS


def are_positions(port: program.Port) -> bool:
    """Ids and positions both pick rows of a table, so only the name tells them apart."""
    return "position" in port.name and dtype(port.value).is_integer


def first_step(module: ModuleOp, given: Mapping[str, Array]) -> dict[str, Array]:
    """The given arrays, less empty pasts, plus a default mask, positions and beam indices.

    For a program without state, they are returned unchanged.
    """
    layers = [op for op in program.body(module).ops if isinstance(op, onnx.CachedAttention)]
    fed = _without_pasts(module, given)
    if not layers:
        return fed
    first = layers[0]
    assert first.mask is not None
    count, total = shape(first.k)[TOKENS], shape(first.mask)[-1]
    by_token = [port for port in program.inputs(module) if shape(port.value)[1:2] == (count,)]
    if (prompt := next((port for port in by_token if port.name in fed), None)) is None:
        return fed
    ids = fed[prompt.name]
    batch, length = (1, 1, *ids.shape[: ids.ndim - len(shape(prompt.value)[2:])])[-2:]
    for port in program.inputs(module):
        if port.value is first.beams:
            fed.setdefault(port.name, np.arange(batch))
        elif shape(port.value)[1:] == (total,):
            fed.setdefault(port.name, np.ones((batch, length), np.int64))
        elif port in by_token and are_positions(port):
            fed.setdefault(port.name, np.tile(np.arange(length), (batch, 1)))
    return fed


def _without_pasts(module: ModuleOp, given: Mapping[str, Array]) -> dict[str, Array]:
    pasts: set[str] = set()
    for op in program.body(module).ops:
        if isinstance(op, onnx.CachedAttention):
            pasts |= {op.key_cache, op.value_cache}
        elif isinstance(op, onnx.Kept):
            pasts.add(op.cache)
    for name, array in given.items():
        if name in pasts and array.size:
            message = f"with --decoder the cache starts empty, but {name!r} holds earlier tokens"
            hint = "Leave the pasts out, and give all the tokens as one prompt."
            raise CompileError(Diagnostic(message, hint=hint, code="bad-data"))
    return {name: array for name, array in given.items() if name not in pasts}
