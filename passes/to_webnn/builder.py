"""What the lowering's rules build with: how ONNX's types become WebNN's."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation

from pycomp.dialects import webnn
from pycomp.dialects.core import (
    INT32,
    UINT32,
    Dim,
    DType,
    Unsupported,
    Value,
    dtype,
    program,
    shape,
)
from pycomp.dialects.core.least_sizes import is_positive
from pycomp.passes.lowering import Lower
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

    def may_run_out(self, dim: Dim) -> bool:
        """Whether a size can be 0 though none of the inputs' is."""
        module = self.anchor.get_toplevel_object()
        if isinstance(dim, int) or not isinstance(module, ModuleOp):
            return dim == 0
        return not is_positive(dim, dict.fromkeys(dim.names, 1) | program.least_sizes(module))

    def widened(self, value: Value) -> Value:
        """The value's counterpart, as int32 if it is of bytes, which few operators take."""
        x = self[value]
        return self.cast(x, INT32) if dtype(x).bits <= 8 else x

    def enter(self, source: Value, add_argument: Callable[[Attribute], Value]) -> Value:
        try:
            type = self.convert(source.type)
        except Unsupported:
            if source.uses:
                raise
            type = source.type  # it gets no port
        return add_argument(type)

    def leave(self, source: Value) -> Value:
        """int32 arithmetic wraps as uint32's does, so the cast gives back its upper half."""
        return self.cast(self[source], UINT32) if dtype(source) is UINT32 else self[source]

    def wrapped(self, x: Value, to: DType) -> Value:
        """The value as `to` holds it, in the type that stands for `to` and may have more bits."""
        stored = self.element_type(to)
        if to.is_integer and to.bits < stored.bits:
            shift, middle = 1 << (32 - to.bits), (to.kind == "uint") << (to.bits - 1)
            signed = self.div(self.mul(self.sub(self.cast(x, INT32), middle), shift), shift)
            x = self.add(signed, middle)
        return self.cast(x, stored)
