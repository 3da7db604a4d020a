"""How a layer is to be quantized. Each method fills in a part, and the float program stays whole
until the last pass. A plan is an attribute of its op, so it shows in textual IR.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import numpy as np
from xdsl.dialects.builtin import (
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    f64,
)
from xdsl.ir import Attribute
from xdsl.passes import ModulePass

from pycomp.dialects.core import Array, CompileError, TensorData, Value, program
from pycomp.dialects.core.data_attr import DataAttr
from pycomp.dialects.core.locations import about
from pycomp.passes.analysis.layers import Layer, layer_of
from pycomp.passes.calibration import Samples
from pycomp.passes.lowering.profile import ActivationCodes

PLAN = "pycomp.plan"
CODE_RANGES: dict[ActivationCodes, tuple[int, int]] = {
    "uint8": (0, 255),
    "int8": (-127, 127),
    "int8 by row": (-127, 127),
}


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The layer will multiply `(x - channel_shifts) / channel_scales`, rounded, by its weights
    times `channel_scales`, rounded. Its bias makes up for the shifts.
    """

    weight_bits: int
    max_weight_code: int | None = None
    """The largest code of symmetric weights. With None they are unsigned, with zero points."""
    block: int = 0
    """How many input channels share a scale of the weights. With 0, each output has one scale."""
    activations: ActivationCodes | None = None
    """What the input is rounded to. None leaves it in float."""

    channel_scales: TensorData | None = None
    channel_shifts: TensorData | None = None
    step: float | None = None
    zero_point: int = 0

    codes: TensorData | None = None
    """Of the layer's matrix."""
    scales: TensorData | None = None
    """[outputs, blocks, taps], or [outputs, 1, 1] without blocks. So are the zero points."""
    zero_points: TensorData | None = None
    bias_change: TensorData | None = None

    def equalized(self, x: Array, layer: Layer | None = None) -> Array:
        """A layer's input or, without the layer, rows of it as [rows, channels, taps]."""
        aligned = layer.along_channels if layer else lambda vector: vector[:, None]
        x = x - aligned(self.channel_shifts.array()) if self.channel_shifts else x
        return x / aligned(self.channel_scales.array()) if self.channel_scales else x

    def rounded(self, x: Array, layer: Layer | None = None) -> Array:
        """What `equalized` takes, as the quantized layer sees it."""
        if self.activations is None or (self.step is None and self.activations != "int8 by row"):
            return x
        low, high = CODE_RANGES[self.activations]
        x, step = self.equalized(x, layer), np.asarray(self.step, np.float32)
        if self.activations == "int8 by row":
            peak = np.abs(x).max(-1 if layer else (1, 2), keepdims=True, initial=0)
            step = np.where(peak > 0, peak / high, 1)
        x = np.rint(x / step).clip(low - self.zero_point, high - self.zero_point) * step
        aligned = layer.along_channels if layer else lambda vector: vector[:, None]
        x = x * aligned(self.channel_scales.array()) if self.channel_scales else x
        return x + aligned(self.channel_shifts.array()) if self.channel_shifts else x

    def weights(self, layer: Layer, start: int = 0, stop: int | None = None) -> Array:
        """Some rows of the layer's matrix, as the codes give them."""
        assert self.codes and self.scales
        stop = self.codes.shape[0] if stop is None else stop
        scales = self.scales.slice(0, start, stop).array()[:, :, None]
        steps = self.codes.slice(0, start, stop).array().astype(np.float32)
        steps = steps.reshape(stop - start, scales.shape[1], -1, layer.taps)
        if self.zero_points:
            steps -= self.zero_points.slice(0, start, stop).array().astype(np.float32)[:, :, None]
        steps *= scales
        matrix = steps.reshape(stop - start, -1)
        if self.channel_scales:
            by_group = matrix.reshape(layer.groups, -1, matrix.shape[1])
            by_group /= layer.by_group(self.channel_scales.array())
        return matrix


@dataclass(frozen=True, kw_only=True)
class Method(ModulePass):
    """The base of the quantizer's passes. A plugin's pass of the same name runs in its place."""

    is_replaceable: ClassVar[bool] = True
    calibration: Samples | None = None


def plans(module: ModuleOp) -> Iterator[tuple[Layer, Plan]]:
    """The layers that are to be quantized, in the program's order."""
    for op in list(program.operations(program.body(module))):
        if (stated := op.attributes.get(PLAN)) is not None:
            layer, names = layer_of(op), {each.name for each in fields(Plan)}
            entries = stated.data if isinstance(stated, DictionaryAttr) else {}
            if layer is None or not {"weight_bits"} <= entries.keys() <= names:
                message = f"has a {PLAN} that is no plan for a layer with float weights"
                raise CompileError(about(op, message, "invalid-ir"))
            yield layer, Plan(**{name: _decoded(each) for name, each in entries.items()})


def by_input(module: ModuleOp) -> list[list[tuple[Layer, Plan]]]:
    """The layers whose input is to be rounded. Those that can share one rounding stand together."""
    readers: dict[tuple[Value | None, int, str], list[tuple[Layer, Plan]]] = {}
    for layer, plan in plans(module):
        if plan.activations:
            key = layer.input, layer.channel_axis, plan.activations
            readers.setdefault(key, []).append((layer, plan))
    return list(readers.values())


def set_plan(layer: Layer, plan: Plan | None, **changes: Any) -> None:
    """Give the layer this plan, with some fields changed. None leaves the layer in float."""
    if plan is None:
        layer.op.attributes.pop(PLAN, None)
        return
    entries = vars(replace(plan, **changes)).items()
    layer.op.attributes[PLAN] = DictionaryAttr(
        {k: _encoded(v) for k, v in entries if v is not None}
    )


def _encoded(value: TensorData | str | float) -> Attribute:
    if isinstance(value, TensorData):
        return DataAttr(value)
    if isinstance(value, str):
        return StringAttr(value)
    return IntegerAttr(value, 64) if isinstance(value, int) else FloatAttr(value, f64)


def _decoded(attribute: Any) -> Any:
    return (
        attribute.value.data if isinstance(attribute, IntegerAttr | FloatAttr) else attribute.data
    )
