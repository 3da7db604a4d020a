"""What the lowering's rules build with: how ONNX's types become WebNN's."""

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.ir import Attribute, Operation

from pycomp.dialects import webnn
from pycomp.dialects.core import (
    INT32,
    UINT32,
    Dim,
    DType,
    Sym,
    Unsupported,
    Value,
    constant,
    dtype,
    shape,
)
from pycomp.dialects.core.dims import symbols
from pycomp.dialects.core.shapes import merged, runs_of
from pycomp.passes.analysis.ranges import contents
from pycomp.passes.decompose.formulas import from_start
from pycomp.passes.lowering import Limits, Lower
from pycomp.passes.to_webnn.profiles import CHROMIUM
from pycomp.passes.to_webnn.shorthands import Builder


class Lowerer(Lower, Builder):
    target = "webnn"
    profile = CHROMIUM

    def results(self, op: Operation) -> Sequence[Value]:
        """A plugin's op has no decomposition, so its faults wait for `avoid-browser-faults`."""
        may_decline = self.anchor.dialect_name() == "onnx"
        return super().results(op) if may_decline else Builder.results(self, op)

    def convert(self, type: Attribute) -> Attribute:
        return webnn.operand(self.element_type(dtype(type)), shape(type))

    def must_hold(self, *values: Value) -> None:
        """Decline unless WebNN has tensors such as these."""
        for value in values:
            self.convert(value.type)

    def indices(self, value: Value, lengths: Sequence[Dim]) -> Value:
        """The lowered indices, made non-negative: Core ML does not count from the end."""
        x = self.widened(value)
        if contents(value).low >= 0:
            return x
        if (data := constant(self.resolve(value))) and not symbols(lengths):
            return self.constant(
                data.array().astype(np.int64) % np.squeeze(np.array(lengths)), INT32
            )
        x = self.cast(x, INT32)
        return from_start(self, x, lengths[0] if len(lengths) == 1 else self.sizes(lengths))

    def widened(self, value: Value) -> Value:
        """The lowered value, as int32 if it has at most 8 bits, which few operators accept."""
        x = self[value]
        return self.cast(x, INT32) if dtype(x).bits <= 8 else x

    def enter(self, source: Value, add_argument: Callable[[Attribute], Value]) -> Value:
        try:
            type = self.convert(source.type)
            port = self._port_for(type)
        except Unsupported:
            if source.uses:
                raise
            return add_argument(source.type)  # it gets no port
        return self.reshape(self.cast(add_argument(port), dtype(type)), shape(type))

    def leave(self, source: Value) -> Value:
        """A uint32 output is computed as int32, which has the same bits, and is cast back here."""
        x = self[source]
        if self.profile.ports is None:
            return self.cast(x, UINT32) if dtype(source) is UINT32 else x
        port = self._port_for(x.type)
        return self.cast(self.reshape(x, shape(port)), dtype(port))

    def _port_for(self, type: Attribute) -> Attribute:
        """The type of a port within the profile's limits. Axes of dynamic size are never merged."""
        limits, dims = self.profile.ports or Limits(), shape(type)
        if limits.ranks is not None and len(dims) not in limits.ranks:
            labels = [isinstance(dim, Sym) and (axis,) for axis, dim in enumerate(dims)]
            dims = tuple(merged(dims, runs_of(dims, labels)))
            if len(dims) not in limits.ranks:
                message = f"{self.profile.name} has no ports of {len(dims)} axes"
                raise Unsupported(message, symbols(dims))
        has_type = limits.types is None or dtype(type) in limits.types
        return webnn.operand(dtype(type) if has_type else INT32, dims)

    def wrapped(self, x: Value, to: DType) -> Value:
        """Cast to the type that stores `to`. If that is wider, integers wrap as in `to`."""
        stored = self.element_type(to)
        if to.is_integer and to.bits < stored.bits:
            shift, middle = 1 << (32 - to.bits), (to.kind == "uint") << (to.bits - 1)
            signed = self.div(self.mul(self.sub(self.cast(x, INT32), middle), shift), shift)
            x = self.add(signed, middle)
        return self.cast(x, stored)
