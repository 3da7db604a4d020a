"""Attention, rotary embedding, and the layers that hold a decoder's state."""

from dataclasses import KW_ONLY
from typing import Annotated

from xdsl.ir import Attribute, OpTraits
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect

from pycomp.dialects.core import Value, require
from pycomp.dialects.core.shapes import unify, unify_shapes
from pycomp.dialects.ncnn.base import (
    Id,
    Layer,
    Params,
    blob,
    floats,
)
from pycomp.dialects.ncnn.releases import JANUARY_2026


class RotaryEmbed(Layer):
    """Rotary embedding of [heads, positions, width], by angles of [positions, width / 2]."""

    name = "ncnn.RotaryEmbed"
    since = JANUARY_2026
    x: Value
    cos: Value
    sin: Value
    interleaved: Annotated[bool, Id(0)] = False
    """Whether neighbours are paired. Otherwise the first half is paired with the second."""

    def infer(self) -> Attribute:
        _, *plane = floats(self.x, 3)
        for angles in (self.cos, self.sin):
            positions, pairs = floats(angles, 2)
            unify_shapes((positions, 2 * pairs), plane, "the sizes of the angles' pairs and of x")
        return self.x.type


class SDPA(Layer):
    """Attention over [heads, positions, width]. Several heads may share a key and a value."""

    name = "ncnn.SDPA"
    since = JANUARY_2026
    query: Value
    key: Value
    value: Value
    mask: Value | None = None
    """Added to the scores. It may broadcast only over the heads."""
    scale: Annotated[float, Id(6)] = 1.0

    def infer(self) -> Attribute:
        heads, queries, width = floats(self.query, 3)
        key, value = floats(self.key, 3), floats(self.value, 3)
        groups, keys = unify_shapes(key[:2], value[:2], "the leading sizes of key and value")
        unify(width, key[2], "the widths of query and key")
        unify(heads % groups, 0, "the heads left over by the groups and 0")
        require(self.scale != 0, "the scale must not be 0")
        if self.mask is not None:
            *stack, rows, columns = floats(self.mask, 2, 3)
            keys = columns if self.caches() else keys
            unify_shapes((rows, columns), (queries, keys), "the mask's and the scores' sizes")
            if stack and stack != [1]:
                unify(stack[0], heads, "the mask's and the query's heads")
        return blob([heads, queries, value[2]])

    def implied_params(self) -> Params:
        return {5: self.mask is not None}


class CachedSDPA(SDPA):
    """An SDPA that takes only the new rows of its key and value, and keeps the earlier ones."""

    name = "ncnn.CachedSDPA"
    traits = OpTraits(lambda: (MemoryReadEffect(), MemoryWriteEffect()))
    _: KW_ONLY
    key_cache: str
    value_cache: str

    def layer_type(self) -> str:
        return "SDPA"

    def caches(self) -> tuple[str, ...]:
        return self.key_cache, self.value_cache

    def implied_params(self) -> Params:
        return super().implied_params() | {7: 1}


class Keep(Layer):
    """An identity that also exposes its blob, to cache a value across a decoder's steps.

    When the application feeds the blob back, ncnn skips the layers that compute it.
    """

    name = "ncnn.Keep"
    x: Value
    cache: str

    def infer(self) -> Attribute:
        return self.x.type

    def layer_type(self) -> str:
        return "Split"
