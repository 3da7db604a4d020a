"""Attention, in the form that runtimes have kernels for."""

from dataclasses import KW_ONLY

import numpy as np
from xdsl.ir import Attribute, OpTraits
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect

from pycomp.dialects.core import (
    INT32,
    Array,
    Dim,
    Sym,
    Value,
    broadcast,
    common_dtype,
    dtype,
    rank,
    require,
    shape,
    tensor,
)
from pycomp.dialects.core.shapes import unify, unify_shapes
from pycomp.dialects.onnx.activations import softmax
from pycomp.dialects.onnx.base import OnnxOp

__all__ = ["Attending", "Attention", "CachedAttention", "Kept"]


class Attending(OnnxOp):
    """`softmax(scale * q @ k.T + mask) @ v`, on operands of [batch, heads, length, size].

    Keys and values may have fewer heads, each shared by consecutive query heads (grouped-query
    attention). The mask broadcasts to [batch, query heads, queries, keys] and has a column for
    every key. A row that is all -inf gives an undefined result, so a caller that needs zeros there
    must add a guard.
    """

    q: Value
    k: Value
    v: Value
    mask: Value | None = None
    _: KW_ONLY
    scale: float

    def infer(self) -> Attribute:
        operands = [each for each in (self.q, self.k, self.v, self.mask) if each is not None]
        element = common_dtype(*operands)
        require(element.is_float, f"does not take {element} operands")
        require(all(rank(operand) == 4 for operand in operands), "operands must have rank 4")
        batch, heads, queries, size = shape(self.q)
        key_batch, groups, keys = unify_shapes(
            shape(self.k)[:3], shape(self.v)[:3], "the key's and the value's leading sizes"
        )
        batch = unify(batch, key_batch, "batch sizes")
        unify(size, shape(self.k)[3], "the query's and the key's head sizes")
        if not isinstance(heads, Sym) and not isinstance(groups, Sym):
            require(groups and heads % groups == 0, f"{heads} heads cannot share {groups} evenly")
        if self.mask is not None:
            keys = self.all_keys(keys)
            scores, mask = (batch, heads, queries, keys), shape(self.mask)
            unify_shapes(scores, broadcast(scores, mask), "the scores' shapes, masked and not,")
            unify(keys, mask[3], "the numbers of keys and of the mask's columns")
        return tensor(element, (batch, heads, queries, shape(self.v)[3]))

    def all_keys(self, given: Dim) -> Dim:
        """The total number of keys, cached ones included, if `k` holds `given` of them."""
        return given

    def _attend(self, q: Array, k: Array, v: Array, mask: Array | None) -> Array:
        if q.shape[1] != k.shape[1]:
            k, v = (each.repeat(q.shape[1] // each.shape[1], 1) for each in (k, v))
        scores = (q * self.scale) @ k.swapaxes(2, 3)
        if mask is not None:
            scores += mask
        return np.asarray(softmax(scores, 3) @ v)


class Attention(Attending):
    """Attention to the given keys and values."""

    name = "onnx.Attention"

    def evaluate(self, q: Array, k: Array, v: Array, mask: Array | None) -> Array:
        return self._attend(q, k, v, mask)


class CachedAttention(Attending):
    """Appends `k` and `v` to two caches that outlive the call, and attends to all that they hold.

    The caches start empty, and no other op uses them. There is a new key for each query, and a
    mask, whose columns tell how many keys there are in all.
    """

    name = "onnx.CachedAttention"
    traits = OpTraits(lambda: (MemoryReadEffect(), MemoryWriteEffect()))
    _: KW_ONLY
    beams: Value | None = None
    """For beam search: the batch entry of the previous step whose caches each entry continues."""
    key_cache: str
    value_cache: str

    def infer(self) -> Attribute:
        require(self.mask is not None, "needs a mask")
        result = super().infer()
        unify(shape(self.q)[2], shape(self.k)[2], "the numbers of queries and of new keys")
        require(self.key_cache != self.value_cache, "needs two caches")
        _check_beams(self.beams, self.q)
        return result

    def all_keys(self, given: Dim) -> Dim:
        return given if self.mask is None else shape(self.mask)[3]

    def evaluate(self, q: Array, k: Array, v: Array, mask: Array, beams: Array | None) -> Array:
        """The first step: the interpreter keeps nothing from one run to the next."""
        if mask.shape[3] != k.shape[2]:
            raise ValueError(
                f"the cache starts empty, so the mask needs {k.shape[2]} columns, "
                f"one for each new token, not {mask.shape[3]}"
            )
        return self._attend(q, k, v, mask)


class Kept(OnnxOp):
    """A value cached in a decoder's first step, such as cross-attention's keys.

    The operand must be the same in every step.
    """

    name = "onnx.Kept"
    only_selects = True
    input: Value
    _: KW_ONLY
    beams: Value | None = None
    """As for CachedAttention. After the first step they reorder what was kept."""
    cache: str

    def infer(self) -> Attribute:
        _check_beams(self.beams, self.input)
        return self.input.type

    def evaluate(self, input: Array, beams: Array | None) -> Array:
        return input


def _check_beams(beams: Value | None, batched: Value) -> None:
    if beams is not None:
        require(dtype(beams) is INT32, "the beams must be int32")
        unify_shapes(shape(beams), shape(batched)[:1], "the beams and the batch")
