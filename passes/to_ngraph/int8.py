"""Quantized models on OpenVINO's integer kernels, which only a FakeQuantize layer unlocks.

A CPU without VNNI adds pairs of 8-bit products in 16 bits, and saturates. That cannot happen to
unsigned activations and weights within ±64; for anything else the user has to ask.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import (
    FLOAT32,
    INT8,
    UINT8,
    Value,
    dtype,
    producer,
    program,
)
from pycomp.passes.analysis.grids import may_hold_ties, round_trip
from pycomp.passes.analysis.solver import caching
from pycomp.passes.analysis.storage import Stored, centred, stored
from pycomp.passes.decompose.quantization import dynamic_grid, in_steps
from pycomp.passes.options import current_options
from pycomp.passes.rewrite import sweep
from pycomp.passes.rewrite.editing import replace
from pycomp.passes.to_ngraph.integer_layers import fake_quantize, integer_layers

SAFE_WEIGHT = 64

Quantized = onnx.DequantizeLinear | onnx.MatMulInteger | onnx.ConvInteger


@dataclass(frozen=True)
class UseInt8Kernels(ModulePass):
    """Run a quantized model on integer kernels, if those are exact for it on any CPU."""

    name = "use-ngraph-int8-kernels"
    inexact: bool = False
    """Use them even where a CPU without VNNI may saturate."""

    @caching()
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ops = list(program.operations(program.body(op)))
        if not any(isinstance(each, Quantized) for each in ops):
            return
        # One FakeQuantize makes the plugin look for integers everywhere: it is all or nothing.
        on_integers = self.inexact or _cannot_saturate(ops)
        for each in reversed(ops):  # so that the analyses still see what comes before as it was
            if each.parent and (values := _rounded(each, on_integers=on_integers)):
                replace(each, values)
        if on_integers:
            sweep(integer_layers, op)


def _cannot_saturate(ops: Sequence[Operation]) -> bool:
    second_factors: set[Value] = set()  # what stands where weights do, perhaps after moves
    for op in reversed(ops):
        if isinstance(op, onnx.MatMul | onnx.Gemm | onnx.Convolution | onnx.Attending):
            weights = filter(None, map(stored, op.operands[1:]))
            if not all(_is_small(each) for each in weights if each.codes.dtype in (INT8, UINT8)):
                return False
            second_factors.update(op.operands[1:])
        elif isinstance(op, onnx.Movement | onnx.Concat | onnx.Cast):
            if not second_factors.isdisjoint(op.results):
                second_factors.update(op.operands)
        elif isinstance(op, Quantized) and not _is_safe(op, op.result in second_factors):
            return False
    return True


def _is_safe(op: Quantized, is_second_factor: bool) -> bool:
    if isinstance(op, onnx.MatMulInteger):  # `integer_product` takes the zero point off first
        weight = centred(op.b, op.b_zero_point)
        if weight and max(map(abs, weight.step_range())) > SAFE_WEIGHT:
            return False
    if not isinstance(op, onnx.DequantizeLinear):
        return dtype(op.operands[0]) is UINT8 and _is_small(stored(op.operands[1]))
    if dtype(op.x).bits != 8:
        return True
    if is_second_factor:
        return _is_small(stored(op.x))
    if (pair := round_trip(op)) and dtype(pair[0]) is FLOAT32 and pair[1].least != INT8.bounds[0]:
        return True  # FakeQuantize has only a range, and makes one that is off centre unsigned
    rows = producer(op.x, onnx.Gather)
    return dtype(op.x) is UINT8 or (rows is not None and stored(rows.data) is not None)


def _is_small(weight: Stored | None) -> bool:
    if weight is None or weight.codes.dtype is not INT8:
        return False
    return max(map(abs, weight.codes.extremes())) <= SAFE_WEIGHT


def _rounded(op: Operation, *, on_integers: bool) -> list[Value] | None:
    """The results of an op that ends the rounding of an activation, from floats alone."""
    if isinstance(op, onnx.DynamicQuantizeLinear) and on_integers:
        return _on_dynamic_grid(onnx.Builder(op), op)
    pair = round_trip(op) if isinstance(op, onnx.DequantizeLinear) else None
    if pair is None or pair[1].codes.bits != 8 or dtype(pair[0]) is not FLOAT32:
        return None
    emit, (x, grid) = onnx.Builder(op), pair
    if not on_integers:
        steps = _steps(emit, x, emit.like(grid.step, x))
        return [emit.mul(emit.clip(steps, grid.least, grid.most), grid.step)]
    # FakeQuantize rounds ties otherwise. On a grid that pycomp chose, either way is as good.
    if not current_options().quantize and may_hold_ties(x, grid.step):
        x = emit.mul(_steps(emit, x, emit.like(grid.step, x)), grid.step)
    return [fake_quantize(emit, x, grid.least * grid.step, grid.most * grid.step)]


def _on_dynamic_grid(emit: onnx.Builder, op: onnx.DynamicQuantizeLinear) -> list[Value]:
    scale, depth = dynamic_grid(emit, op)
    if may_hold_ties(op.x):
        zero, steps = (_steps(emit, each, scale) for each in (depth, op.x))
    else:  # before a Round, `onnx.Reciprocal` would get its exact form, of 22 layers
        inverse = emit(ngraph.Divide(emit.like(1, scale), scale))
        zero, steps = (emit(onnx.Round(emit.mul(each, inverse))) for each in (depth, op.x))
    zero = emit.clip(zero, *UINT8.bounds)
    codes = fake_quantize(emit, emit.add(steps, zero), 0, op.levels)
    return [emit.cast(codes, UINT8), scale, emit.cast(zero, UINT8)]


def _steps(emit: onnx.Builder, x: Value, scale: Value) -> Value:
    return emit(onnx.Round(in_steps(emit, x, scale)))
