"""DequantizePacked: GGUF's blocks of scales and codes, decoded with float arithmetic.

Every target has that, and it is exact on bytes. A block is a row, and its fields are columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    FLOAT32,
    INT32,
    UINT8,
    Value,
    dtype,
    product,
    require,
    shape,
    supported,
)
from pycomp.dialects.core.dims import may_equal

_NON_LINEAR = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
_FLOAT4 = (0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6)


@dataclass
class _Blocks:
    emit: onnx.Builder
    rows: Value

    def bytes(self, start: int, count: int) -> Value:
        return self.emit.slice(self.rows, 1, start, start + count)

    def signed(self, start: int, count: int) -> Value:
        return self.look_up(np.arange(256).astype(np.int8), self.bytes(start, count))

    def look_up(self, table: ArrayLike, codes: Value) -> Value:
        return self.emit.gather(self.emit.constant(table, FLOAT32), self.emit.cast(codes, INT32))

    def half(self, start: int) -> Value:
        """Given its high byte, a float16 is linear in its low one."""
        high = np.arange(256, dtype=np.uint16) << 8
        with np.errstate(invalid="ignore"):
            base, following = ((high + low).view(np.float16).astype(np.float32) for low in (0, 1))
        step = np.subtract(following, base, out=np.zeros_like(base), where=np.isfinite(base))
        base_of, step_of = (self.look_up(each, self.bytes(start + 1, 1)) for each in (base, step))
        return self.emit.add(base_of, self.emit.mul(step_of, self.bytes(start, 1)))

    def codes(self, start: int, count: int, bits: int, run: int) -> Value:
        """The lowest bits of a run of bytes come first, then their next bits, then the next run."""
        emit, blocks = self.emit, shape(self.rows)[0]
        runs = emit.reshape(self.bytes(start, count), [blocks * count // run, 1, run])
        shifted = emit(onnx.Floor(emit.mul(runs, 0.5 ** np.arange(0, 8, bits)[:, None])))
        above = emit.mul(emit(onnx.Floor(emit.mul(shifted, 0.5**bits))), 2**bits)
        return emit.reshape(emit.sub(shifted, above), [blocks, count * 8 // bits])

    def joined(self, low: Value, high: Value, bits: int) -> Value:
        return self.emit.add(low, self.emit.mul(high, 2**bits))

    def scaled(self, codes: Value, scales: Value, less: Value | None = None) -> Value:
        """`codes * scales - less`, where each scale and offset covers an equal run of the codes."""
        emit, (blocks, count) = self.emit, shape(scales)
        shares = emit.reshape(codes, [blocks, count, shape(codes)[1] // count])
        values = emit.mul(shares, emit.unsqueeze(scales, 2))
        return values if less is None else emit.sub(values, emit.unsqueeze(less, 2))


def _plain(b: _Blocks, bits: int, affine: bool) -> Value:
    start = 4 if affine else 2
    codes = b.codes(start + 4 * (bits - 4), 16, 4, 16)
    codes = b.joined(codes, b.codes(start, 4, 1, 1), 4) if bits == 5 else codes
    if affine:
        return b.emit.add(b.emit.mul(codes, b.half(0)), b.half(2))
    return b.emit.mul(b.emit.sub(codes, 2 ** (bits - 1)), b.half(0))


def _q8(b: _Blocks, start: int) -> Value:
    return b.emit.mul(b.signed(start, 32), b.half(0))


def _iq4_nl(b: _Blocks) -> Value:
    return b.emit.mul(b.look_up(_NON_LINEAR, b.codes(2, 16, 4, 16)), b.half(0))


def _iq4_xs(b: _Blocks) -> Value:
    scales = b.emit.sub(b.joined(b.codes(4, 4, 4, 1), b.codes(2, 2, 2, 1), 4), 32)
    return b.scaled(b.look_up(_NON_LINEAR, b.codes(8, 128, 4, 16)), b.emit.mul(scales, b.half(0)))


def _mxfp4(b: _Blocks) -> Value:
    half_scale = b.look_up(2.0 ** (np.arange(256) - 128), b.bytes(0, 1))  # 2 ** 128 overflows
    return b.emit.mul(b.look_up(np.multiply(_FLOAT4, 2), b.codes(1, 16, 4, 16)), half_scale)


def _q2_k(b: _Blocks) -> Value:
    scales, less = b.emit.split(b.codes(0, 16, 4, 16), [16, 16], 1)
    scales, less = b.emit.mul(scales, b.half(80)), b.emit.mul(less, b.half(82))
    return b.scaled(b.codes(16, 64, 2, 32), scales, less)


def _q3_k(b: _Blocks) -> Value:
    scales = b.emit.sub(b.joined(b.codes(96, 8, 4, 8), b.codes(104, 4, 2, 4), 4), 32)
    codes = b.emit.sub(b.joined(b.codes(32, 64, 2, 32), b.codes(0, 32, 1, 32), 2), 4)
    return b.scaled(codes, b.emit.mul(scales, b.half(108)))


def _q4_k(b: _Blocks, bits: int) -> Value:
    """Q4_K and Q5_K.

    The last four 6-bit scales and offsets keep their top bits in the first four's bytes.
    """
    emit = b.emit
    top = emit(onnx.Floor(emit.mul(b.bytes(4, 8), 1 / 64)))
    halves = emit.sub(b.bytes(4, 8), emit.mul(top, 64)), b.joined(b.codes(12, 4, 4, 4), top, 4)
    scales, less = (
        emit.mul(emit.concat([emit.slice(h, 1, at, at + 4) for h in halves], 1), b.half(at // 2))
        for at in (0, 4)
    )
    codes = b.codes(16 + 32 * (bits - 4), 128, 4, 32)
    return b.scaled(
        b.joined(codes, b.codes(16, 32, 1, 32), 4) if bits == 5 else codes, scales, less
    )


def _q6_k(b: _Blocks) -> Value:
    codes = b.emit.sub(b.joined(b.codes(0, 128, 4, 64), b.codes(128, 64, 2, 32), 4), 32)
    return b.scaled(codes, b.emit.mul(b.signed(192, 16), b.half(208)))


class _Format(NamedTuple):
    elements: int
    bytes: int
    decode: Callable[[_Blocks], Value]


_FORMATS = {
    "gguf:q4_0": _Format(32, 18, partial(_plain, bits=4, affine=False)),
    "gguf:q4_1": _Format(32, 20, partial(_plain, bits=4, affine=True)),
    "gguf:q5_0": _Format(32, 22, partial(_plain, bits=5, affine=False)),
    "gguf:q5_1": _Format(32, 24, partial(_plain, bits=5, affine=True)),
    "gguf:q8_0": _Format(32, 34, partial(_q8, start=2)),
    "gguf:q8_1": _Format(32, 36, partial(_q8, start=4)),
    "gguf:q2_k": _Format(256, 84, _q2_k),
    "gguf:q3_k": _Format(256, 110, _q3_k),
    "gguf:q4_k": _Format(256, 144, partial(_q4_k, bits=4)),
    "gguf:q5_k": _Format(256, 176, partial(_q4_k, bits=5)),
    "gguf:q6_k": _Format(256, 210, _q6_k),
    "gguf:iq4_nl": _Format(32, 18, _iq4_nl),
    "gguf:iq4_xs": _Format(256, 136, _iq4_xs),
    "gguf:mxfp4": _Format(32, 17, _mxfp4),
}


@converts("DequantizePacked")
def dequantize_packed(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, name, dims = node.input(0), node["format"], node["shape"]
    supported(name in _FORMATS, f"its format {name!r} is not supported")
    layout, to = _FORMATS[name], node.dtype("output_dtype", FLOAT32)
    require(dims and dims[-1] % layout.elements == 0, "its last size must be whole blocks")
    count = product(dims) // layout.elements
    require(
        dtype(x) is UINT8 and may_equal(product(shape(x)), count * layout.bytes),
        f"needs {count * layout.bytes} bytes",
    )
    if count == 0:
        return emit.full(dims, 0, to)
    rows = emit.cast(emit.reshape(x, [count, layout.bytes]), FLOAT32)
    return emit.cast(emit.reshape(layout.decode(_Blocks(emit, rows)), dims), to)
