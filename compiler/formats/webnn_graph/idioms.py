"""What webnn-graph's converter writes that WebNN does not have, as WebNN's own calls."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from pycomp.compiler.formats.webnn_graph.graph import Call
from pycomp.dialects.core import Value, rank, require, static_shape
from pycomp.dialects.core.shapes import normalize_axis

Options = dict[str, Any]
_RENAMED = {
    ("cast", "to"): "dataType",
    ("triangular", "k"): "diagonal",
    **{(pool, "roundingType"): "outputShapeRounding" for pool in ("averagePool2d", "maxPool2d")},
}
_REMARKS = {("gather", "shape")}
"""Options that only repeat what the operands say."""


def standard_call(call: Call, operands: Sequence[Value]) -> tuple[str, Options]:
    """The method and the named arguments that mean what this call does."""
    options = {
        _RENAMED.get((call.op, key), key): value
        for key, value in call.options.items()
        if value is not None and key != "label" and (call.op, key) not in _REMARKS
    }
    if not operands:
        return call.op, options
    if call.op == "unsqueeze":
        return "reshape", _unsqueezed(static_shape(operands[0]), **options)
    count = rank(operands[0])
    if "axis" in options:
        options["axis"] = normalize_axis(options["axis"], count)
    if "axes" in options:
        options["axes"] = [normalize_axis(axis, count) for axis in options["axes"]]
    if call.op == "squeeze" or (call.op == "reshape" and "axes" in options):
        return "reshape", _squeezed(static_shape(operands[0]), **options)
    adapt = _ADAPTERS.get(call.op)
    return call.op, adapt(options, operands, len(call.results)) if adapt else options


def _unsqueezed(shape: Sequence[int], axes: Sequence[int]) -> Options:
    sizes = list(shape)
    for axis in sorted(normalize_axis(axis, len(shape) + len(axes)) for axis in axes):
        sizes.insert(axis, 1)
    return {"newShape": sizes}


def _squeezed(shape: Sequence[int], axes: Sequence[int] = ()) -> Options:
    dropped = axes or [axis for axis, size in enumerate(shape) if size == 1]
    return {"newShape": [size for axis, size in enumerate(shape) if axis not in dropped]}


def _reshape(options: Options, operands: Sequence[Value], _: int) -> Options:
    sizes = options.get("newShape", ())
    if -1 not in sizes:
        return options
    rest = math.prod(static_shape(operands[0])) // -math.prod(sizes)
    return options | {"newShape": [rest if size == -1 else size for size in sizes]}


def _split(options: Options, operands: Sequence[Value], results: int) -> Options:
    if not isinstance(count := options.get("splits", results), int):
        return options
    require(count == results, f"gives {count} results, not {results}")
    size = static_shape(operands[0])[options.get("axis", 0)]
    require(size % count == 0, f"cannot cut {size} into {count} equal parts")
    return options | {"splits": [size // count] * count}


def _slice(options: Options, operands: Sequence[Value], _: int) -> Options:
    if "ends" not in options:
        return options
    rest = dict(options)
    starts, ends = rest.pop("starts"), rest.pop("ends")
    axes, steps = rest.pop("axes", range(len(starts))), rest.pop("steps", [1] * len(starts))
    require(all(step > 0 for step in steps), "takes positive steps only")
    taken = [range(size) for size in static_shape(operands[0])]
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        taken[axis] = taken[axis][start:end:step]
    return rest | {
        "starts": [each.start for each in taken],
        "sizes": [each.stop - each.start for each in taken],
        "strides": [each.step if len(each) > 1 else each.stop - each.start for each in taken],
    }


def _layer_normalization(options: Options, operands: Sequence[Value], _: int) -> Options:
    """With a positional scale, the call follows ONNX: its one axis is the first normalized axis."""
    if len(operands) == 1 or len(options.get("axes", [-1])) != 1:
        return options
    count = rank(operands[0])
    last = list(range(options.get("axes", [count - 1])[0], count))
    return options | {"axes": last} if len(last) == rank(operands[1]) else options


_ADAPTERS: dict[str, Callable[[Options, Sequence[Value], int], Options]] = {
    "layerNormalization": _layer_normalization,
    "reshape": _reshape,
    "slice": _slice,
    "split": _split,
}
