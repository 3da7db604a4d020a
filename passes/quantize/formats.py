"""Choosing the layers to quantize, and for each the form that the runtime takes."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, CompileError, Diagnostic, Value, dtype, program, warn
from pycomp.passes.analysis.layers import Layer, layer_of
from pycomp.passes.analysis.solver import caching
from pycomp.passes.analysis.statistics import seen_by
from pycomp.passes.analysis.steps import has_few_terms, must_stay_exact
from pycomp.passes.compress.half_weights import needs_precision
from pycomp.passes.lowering.profile import ActivationCodes, Quantization
from pycomp.passes.options import current_options
from pycomp.passes.quantize.plan import Method, Plan, set_plan
from pycomp.passes.rewrite import Rules, sweep

_BLOCKS = {4: (64, 32, 48, 56, 40, 24, 16), 8: (128, 96, 64)}
"""For each width of the codes, the block sizes in the order of preference."""
_ENOUGH_ROWS = 1000
_LITTLE = 0.01
"""A share of the model's arithmetic or weights that does not matter."""

_plain_products = Rules()


@_plain_products
def _plain_gemm(op: onnx.Gemm, emit: onnx.Builder) -> Value | None:
    """Integer kernels take rows, and have no factors."""
    if (not op.trans_a and op.alpha == op.beta == 1) or layer_of(op) is None:
        return None
    rows = emit.transpose(op.a, (1, 0)) if op.trans_a else op.a
    y = emit.mul(emit(op.but(a=rows, c=None, trans_a=False, alpha=1.0, beta=1.0)), op.alpha)
    return emit.add(y, emit.mul(op.c, op.beta)) if op.c and op.beta else y


@dataclass(frozen=True, kw_only=True)
class PlanQuantization(Method):
    """Choose the layers to quantize, and give each a plan in the form that the runtime takes."""

    name = "plan-quantization"
    quantize: str | None = None
    weights: str | None = None
    keep_float32: tuple[str, ...] = ()
    scheme: Quantization | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        scheme = self.scheme or Quantization()
        self._check_options(scheme)
        if self.quantize or current_options().int8:
            sweep(_plain_products, op)
        with caching():
            found = list(filter(None, map(layer_of, program.operations(program.body(op)))))
            layers = [each for each in found if not self._is_kept(each) and _may_round(each)]
        if self.quantize:
            layers = _without_thin_ones(layers, scheme)
        tables = {each.matrix for each in layers if each.kind == "table"}
        stay_float = {each.matrix for each in {*found} - {*layers} if scheme.shares_weights}
        on_integers = self._activation_codes(op, layers, scheme)
        for layer in layers:
            if codes := on_integers.get(layer):
                plan = Plan(
                    weight_bits=8, max_weight_code=scheme.max_weight_code, activations=codes
                )
                set_plan(layer, plan)
            elif _is_worth_shrinking(layer) and layer.matrix not in stay_float:
                wants_4 = self.weights == "int4" and layer.matrix not in tables
                set_plan(layer, _weights_only(layer, 4 if wants_4 else 8, scheme))

    def _activation_codes(
        self, module: ModuleOp, layers: list[Layer], scheme: Quantization
    ) -> dict[Layer, ActivationCodes]:
        """A layer with too few rows to learn a range from gets none, if it takes little time.

        A kernel that finds its own ranges needs no samples, and --int8 sends it all that it takes.
        """
        able = {each: scheme.activations[each.kind] for each in layers if _has_kernel(each, scheme)}
        by_row = {layer: codes for layer, codes in able.items() if codes == "int8 by row"}
        if not self.quantize:
            wanted = filter(_is_worth_shrinking, by_row) if current_options().int8 else ()
            return {layer: by_row[layer] for layer in wanted}
        inputs = {each: seen for each in able if (seen := seen_by(each, module, self.calibration))}
        work = {layer: seen.count * layer.matrix.size for layer, seen in inputs.items()}
        little = _LITTLE * sum(work.values())
        return by_row | {
            layer: able[layer]
            for layer, seen in inputs.items()
            if seen.count >= _ENOUGH_ROWS or work[layer] > little
        }

    def _is_kept(self, layer: Layer) -> bool:
        return any(node.name in self.keep_float32 for node in program.nodes_of(layer.op))

    def _check_options(self, scheme: Quantization) -> None:
        if self.quantize and self.calibration is None:
            hint = "Give them with --calibration SAMPLES.npz. --weights int8 needs none."
            raise _wrong("--quantize needs sample inputs, to learn the activations' ranges", hint)
        if self.quantize and self.weights == "int4":
            hint = "Choose one: integer kernels take 8-bit weights, and 4-bit ones meet floats."
            raise _wrong("--quantize int8 and --weights int4 do not go together", hint)
        if self.weights == "int4" and not scheme.blocks:
            message = "this runtime holds no weight in less than a byte, so the weights get 8 bits"
            warn(Diagnostic(message, hint="--weights int8 gives the same files.", code="option"))


def _wrong(message: str, hint: str) -> CompileError:
    return CompileError(Diagnostic(message, hint=hint, code="option"))


def _has_kernel(layer: Layer, scheme: Quantization) -> bool:
    op = layer.op
    if isinstance(op, onnx.Conv) and len(op.strides) not in scheme.spatial_ranks:
        return False
    return layer.kind in scheme.activations and dtype(op.result) is FLOAT32


def _is_worth_shrinking(layer: Layer) -> bool:
    """Depthwise filters are few, and each counts for much."""
    return layer.kind != "depthwise" and not layer.matrix.is_small


def _may_round(layer: Layer) -> bool:
    """Not the constants that only look like weights: indices, masks, the rates of positions."""
    result = layer.op.result
    if layer.kind == "table" and needs_precision(result):
        return False
    if has_few_terms(layer.op) or must_stay_exact(result):
        return False
    return all(np.isfinite(piece).all() for piece in layer.matrix.pieces())


def _without_thin_ones(layers: list[Layer], scheme: Quantization) -> list[Layer]:
    """Drop the convolutions that are quicker in float, unless their weights count in the files."""
    few = _LITTLE * sum(each.matrix.size for each in layers)
    return [
        each
        for each in layers
        if each.kind != "convolution"
        or each.matrix.shape[1] >= scheme.min_multiply_adds
        or each.matrix.size > few
    ]


def _weights_only(layer: Layer, bits: int, scheme: Quantization) -> Plan:
    """A layer whose channels do not divide into blocks gets 8 bits, and a scale for each output."""
    channels = layer.matrix.shape[1] // layer.taps
    takes_blocks = scheme.blocks and (bits == 4 or layer.kind in ("product", "table"))
    block = next((size for size in _BLOCKS[bits] if takes_blocks and channels % size == 0), 0)
    return Plan(
        weight_bits=bits if block else 8,
        max_weight_code=None if scheme.weight_zero_points else 127,
        block=block,
    )
