"""Rounding weights to codes, with a scale for each output or block."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects.core import FLOAT32, INT8, UINT4, UINT8, Array, DType, TensorData
from pycomp.dialects.core.scratch import Scratch
from pycomp.passes.analysis.layers import Layer
from pycomp.passes.analysis.statistics import seen_by
from pycomp.passes.progress import tracked
from pycomp.passes.quantize.bands import bands
from pycomp.passes.quantize.feedback import Feedback, feedback_for, rounded
from pycomp.passes.quantize.plan import Method, Plan, plans, set_plan

_NARROWINGS = {4: (1, 0.94, 0.88, 0.82), 8: (1,)}
"""The shares of a block's range that are tried. With few codes, it pays to clip."""
_SMALLEST_SCALE = 1e-30


class RoundWeights(Method):
    """Plan the codes of the weights: the nearest or, given samples, those best for the outputs."""

    name = "round-weights"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        sharing: dict[Hashable, list[tuple[Layer, Plan]]] = {}
        for layer, plan in plans(op):
            form = plan.weight_bits, plan.max_weight_code, plan.block, plan.channel_scales
            sharing.setdefault((layer.matrix, layer.groups, layer.taps, form), []).append(
                (layer, plan)
            )
        scratch = Scratch()
        for readers in tracked(sharing.values(), "rounding weights", len(sharing)):
            codes, scales, zero_points = _quantized(*readers[0], self._rows(op, readers), scratch)
            for layer, plan in readers:
                set_plan(layer, plan, codes=codes, scales=scales, zero_points=zero_points)

    def _rows(self, module: ModuleOp, readers: Sequence[tuple[Layer, Plan]]) -> Array | None:
        """What the rounded weights will multiply, as [groups, rows, columns]."""
        parts = []
        for layer, plan in readers:
            if seen := seen_by(layer, module, self.calibration):
                rows = seen.rows()[:: len(readers) if len(readers) > 2 else 1]
                rows = plan.equalized(rows.reshape(len(rows), -1, layer.taps))
                parts.append(rows.reshape(len(rows), layer.groups, -1).swapaxes(0, 1))
        return np.concatenate(parts, 1) if parts else None


def _quantized(
    layer: Layer, plan: Plan, rows: Array | None, scratch: Scratch
) -> tuple[TensorData, TensorData, TensorData | None]:
    """The codes, their scales and their zero points."""
    feedback = [] if rows is None else feedback_for(rows)
    activity = None if rows is None else np.einsum("grk,grk->gk", rows, rows)[:, None]
    all_scales, all_zero_points = [], []

    def codes() -> Iterator[Array]:
        for _, _, band in bands(layer):
            if plan.channel_scales:
                band = band * layer.by_group(plan.channel_scales.array())
            blocks = _in_blocks(band, layer, plan)
            importance = None if activity is None else _in_blocks(activity, layer, plan)
            scales, zero_points = _grids(blocks, importance, plan)
            all_scales.append(scales.reshape(-1, scales.shape[2], scales.shape[4]))
            all_zero_points.append(zero_points.reshape(all_scales[-1].shape))
            yield _codes(blocks, scales, zero_points, plan, feedback)

    element = _element(plan)
    data = scratch.put(codes(), element, layer.matrix.shape)
    dims = (layer.matrix.shape[0], *all_scales[0].shape[1:])
    zero_points = (
        None if plan.max_weight_code else scratch.put([np.vstack(all_zero_points)], element, dims)
    )
    return data, scratch.put(all_scales, FLOAT32, dims), zero_points


def _element(plan: Plan) -> DType:
    return INT8 if plan.max_weight_code else {4: UINT4, 8: UINT8}[plan.weight_bits]


def _code_range(plan: Plan) -> tuple[int, int]:
    return (
        (-plan.max_weight_code, plan.max_weight_code)
        if plan.max_weight_code
        else (0, 2**plan.weight_bits - 1)
    )


def _in_blocks(band: Array, layer: Layer, plan: Plan) -> Array:
    """As [groups, outputs, blocks, what shares a scale, taps that do not]."""
    within = (plan.block, layer.taps) if plan.block else (band.shape[2], 1)
    return band.reshape(*band.shape[:2], -1, *within)


def _grids(blocks: Array, importance: Array | None, plan: Plan) -> tuple[Array, Array]:
    """The scale and the zero point of each block that give the least error."""
    least, most = _code_range(plan)
    low, high = blocks.min(3, keepdims=True, initial=0), blocks.max(3, keepdims=True, initial=0)
    if plan.max_weight_code:
        low, high = np.minimum(low, -high), np.maximum(high, -low)
    widest = high / (most - least) - low / (most - least)
    widest = np.where(widest > _SMALLEST_SCALE, widest, widest.max(initial=_SMALLEST_SCALE))
    zero_points = 0 * low if plan.max_weight_code else np.rint(-low / widest)
    if len(shares := _NARROWINGS[plan.weight_bits]) == 1:
        return widest, zero_points

    def error(share: float) -> Array:
        steps = blocks / (widest * share)
        steps -= np.rint(steps).clip(least - zero_points, most - zero_points)
        steps *= steps
        return (steps if importance is None else steps * importance).sum(
            3, keepdims=True
        ) * share**2

    best = np.argmin(list(map(error, shares)), 0)
    return widest * np.array(shares, np.float32)[best], zero_points


def _codes(
    blocks: Array, scales: Array, zero_points: Array, plan: Plan, feedback: Sequence[Feedback]
) -> Array:
    least, most = _code_range(plan)
    if not feedback:
        return (np.rint(blocks / scales) + zero_points).clip(least, most).astype(np.int16)
    groups, outputs = blocks.shape[:2]
    places = np.arange(scales[0, 0].size).reshape(scales.shape[2:])
    block_of = np.broadcast_to(places, blocks.shape[2:]).ravel()
    weights, scales, zero_points = (
        np.ascontiguousarray(each.reshape(groups, outputs, -1).swapaxes(1, 2))
        for each in (blocks, scales, zero_points)
    )
    codes = np.empty(weights.shape, np.int16)
    for order, shares in feedback:
        steps, zeros = scales[:, block_of[order]], zero_points[:, block_of[order]]
        codes[:, order] = (
            rounded(weights[:, order], steps, least - zeros, most - zeros, shares) + zeros
        )
    return codes.swapaxes(1, 2)
