"""Computing an op's results while compiling, where that is possible and worth it."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import (
    Array,
    Sym,
    TensorData,
    Unsupported,
    Value,
    constant,
    dtype,
    is_static,
    producer,
    shape,
    size,
    static_shape,
)
from pycomp.dialects.core.data import SMALL
from pycomp.dialects.core.data_attr import DataAttr
from pycomp.dialects.core.effects import is_pure
from pycomp.dialects.core.xdsl_internals import operands_of
from pycomp.dialects.onnx.base import OnnxOp, listed
from pycomp.dialects.onnx.constants import MAX_SIZES, Shape, Sizes
from pycomp.dialects.onnx.elementwise import Cast, Where
from pycomp.dialects.onnx.movement import Transpose
from pycomp.dialects.onnx.ratios import whole_results

Folded: TypeAlias = Value | TensorData | Array
"""An existing value, a constant, or an object array of symbolic sizes."""

MAX_GROWTH = 1 << 18
"""Folding may make a constant of this many bytes out of smaller ones, and no larger."""
MAX_JOINED = 1 << 28
"""The largest constant, in bytes, that folding may make by joining others."""


def fold(op: OnnxOp, *, weights: bool = True) -> Sequence[Folded] | None:
    """What the op's results are. Without `weights`, only small operands are computed with."""
    if not is_pure(op):
        return None
    if (operand := op.unchanged_operand()) is not None:
        return [operand]
    if isinstance(op, Shape):
        return [_folded_sizes(np.array(shape(op.data), object), op.result)]
    if op.regions or not op.repeatable or not (operands := operands_of(op)):
        return None
    if isinstance(op, (Cast, Where)) and (found := _fold_ratios(op)):
        return found
    data = []
    for operand in operands:
        if (each := constant(operand)) is None:
            return _fold_sizes(op) if producer(operand, Sizes) else None
        data.append(each)
    if not all(map(is_static, op.results)):
        return _evaluated(op, data) if all(each.is_small for each in data) else None
    if not _is_worth_folding(op, data, weights):
        return None
    small = all(each.is_small for each in data) and _bytes(op) <= SMALL
    return (None if small else _deferred(op, data)) or _evaluated(op, data)


def weights(value: Value | None) -> TensorData | None:
    """The value of a constant, also through the casts and dequantization that folding leaves.

    For a target that stores weights expanded. Nothing is computed until the result is read.
    """
    if value is None:
        return None
    found: dict[Value, TensorData] = {}
    waiting = [value]
    while waiting:
        if (data := found.get(waiting[-1]) or constant(waiting[-1])) is not None:
            found[waiting.pop()] = data
            continue
        op = producer(waiting[-1], OnnxOp)
        if op is None or type(op).defer is OnnxOp.defer:
            return None
        if missing := [each for each in op.operands if each not in found]:
            waiting += reversed(missing)
        elif results := _deferred(op, [found[each] for each in op.operands]):
            found.update(zip(op.results, results, strict=True))
        else:
            return None
    return found[value]


def fold_for_xdsl(op: OnnxOp) -> Sequence[Value | Attribute] | None:
    results = fold(op)
    if results is None or any(isinstance(result, np.ndarray) for result in results):
        return None
    return [DataAttr(r) if isinstance(r, TensorData) else r for r in results]  # type: ignore[misc]


def _bytes(op: OnnxOp) -> int:
    return sum(dtype(result).byte_length(int(size(result))) for result in op.results)


def _is_worth_folding(op: OnnxOp, data: Sequence[TensorData], weights: bool) -> bool:
    if op.dequantizes or any(dtype(result).kind == "string" for result in op.results):
        return False
    given, made = sum(each.nbytes for each in data), _bytes(op)
    if not weights:
        return given <= 2 * SMALL and made <= 2 * SMALL
    if isinstance(op, Transpose) and not data[0].is_small and not op.data.has_one_use():
        return False  # tied weights: a product absorbs the transpose, and the file holds them once
    given = min(given, max(MAX_JOINED, *(each.nbytes for each in data)))
    widens_weights = dtype(op.result).bits > data[0].dtype.bits and not data[0].is_small
    return made <= (given if widens_weights else max(given, MAX_GROWTH))


def _deferred(op: OnnxOp, data: Sequence[TensorData]) -> Sequence[TensorData] | None:
    try:
        results = op.defer(*op.by_slot(data))
    except Unsupported:
        return None
    return [results] if isinstance(results, TensorData) else results


def _evaluated(op: OnnxOp, data: Sequence[TensorData]) -> Sequence[TensorData] | None:
    if not op.has_evaluate():
        return None
    arrays = op.compute([each.array() for each in data])
    return [TensorData.of(a, dtype(result)) for a, result in zip(arrays, op.results, strict=True)]


def _may_hold_sizes(value: Value) -> bool:
    return is_static(value) and int(size(value)) <= MAX_SIZES and not dtype(value).is_float


def _fold_ratios(op: Cast | Where) -> Sequence[Folded] | None:
    """Fold a Cast or Where that turns float or boolean arithmetic on sizes back into integers."""
    source = op.operands[0]
    if not dtype(op.result).is_integer or dtype(source).is_integer or constant(source) is not None:
        return None
    if not _may_hold_sizes(op.result) or (array := whole_results(op)) is None:
        return None
    return [_folded_sizes(array, op.result)]


def _fold_sizes(op: OnnxOp) -> Sequence[Folded] | None:
    if not all(map(_may_hold_sizes, op.results)):
        return None
    arrays = []
    for operand in op.operands:
        if symbolic := producer(operand, Sizes):
            arrays.append(symbolic.array())
        elif (data := constant(operand)) is not None and data.is_small:
            arrays.append(data.array().astype(object))
        else:
            return None
    try:
        results = op.evaluate_sizes(*op.by_slot(arrays))
    except Unsupported:
        return None
    if results is None:
        return None
    pairs = zip(listed(results), op.results, strict=True)
    return [_folded_sizes(np.asarray(array, object), result) for array, result in pairs]


def _folded_sizes(array: Array, result: Value) -> Folded:
    array = array.reshape(static_shape(result))
    if any(isinstance(dim, Sym) for dim in array.flat):
        return array
    return TensorData.of(array.astype(np.int64), dtype(result))
