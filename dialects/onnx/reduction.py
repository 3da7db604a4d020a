"""Reductions along axes."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import INT64, Array, Axes, Axis, Value, dtype, shape, tensor
from pycomp.dialects.core.shapes import reduced
from pycomp.dialects.onnx.base import OnnxOp

__all__ = [
    "ArgMax",
    "ArgMin",
    "ArgReduce",
    "Reduce",
    "ReduceL1",
    "ReduceL2",
    "ReduceLogSum",
    "ReduceLogSumExp",
    "ReduceMax",
    "ReduceMean",
    "ReduceMin",
    "ReduceProd",
    "ReduceSum",
    "ReduceSumSquare",
]


class Reduce(OnnxOp):
    """`axes` lists every axis to reduce: with none, each element is reduced alone."""

    data: Value
    _: KW_ONLY
    axes: Axes
    keepdims: bool = True

    def infer(self) -> Attribute:
        return tensor(dtype(self.data), reduced(shape(self.data), self.axes, self.keepdims))

    def over_axes(self, function: np.ufunc, x: Array, **options: Any) -> Array:
        return function.reduce(x, self.axes, keepdims=self.keepdims, **options)

    def sum(self, x: Array) -> Array:
        return self.over_axes(np.add, x, dtype=np.float64 if x.dtype.kind == "f" else None)


class ReduceSum(Reduce):
    name = "onnx.ReduceSum"

    def evaluate(self, x: Array) -> Array:
        return self.sum(x)

    evaluate_sizes = evaluate


class ReduceProd(Reduce):
    name = "onnx.ReduceProd"

    def evaluate(self, x: Array) -> Array:
        return self.over_axes(np.multiply, x)

    evaluate_sizes = evaluate


class ReduceMean(Reduce):
    name = "onnx.ReduceMean"

    def evaluate(self, x: Array) -> Array:
        return self.sum(x) / np.prod([x.shape[axis] for axis in self.axes])


class ReduceMax(Reduce):
    name = "onnx.ReduceMax"
    only_selects = True

    def evaluate(self, x: Array) -> Array:
        least = -np.inf if dtype(self.data).is_float else dtype(self.data).bounds[0]
        return self.over_axes(np.maximum, x, initial=least)


class ReduceMin(Reduce):
    name = "onnx.ReduceMin"
    only_selects = True

    def evaluate(self, x: Array) -> Array:
        most = np.inf if dtype(self.data).is_float else dtype(self.data).bounds[1]
        return self.over_axes(np.minimum, x, initial=most)


class ReduceL1(Reduce):
    name = "onnx.ReduceL1"

    def evaluate(self, x: Array) -> Array:
        return self.sum(abs(x))


class ReduceL2(Reduce):
    name = "onnx.ReduceL2"

    def evaluate(self, x: Array) -> Array:
        return np.sqrt(self.sum(x * x))


class ReduceSumSquare(Reduce):
    name = "onnx.ReduceSumSquare"

    def evaluate(self, x: Array) -> Array:
        return self.sum(x * x)


class ReduceLogSum(Reduce):
    name = "onnx.ReduceLogSum"

    def evaluate(self, x: Array) -> Array:
        return np.log(self.sum(x))


class ReduceLogSumExp(Reduce):
    name = "onnx.ReduceLogSumExp"

    def evaluate(self, x: Array) -> Array:
        return self.over_axes(np.logaddexp, x.astype(np.float64))


class ArgReduce(OnnxOp):
    only_selects = True
    data: Value
    _: KW_ONLY
    axis: Axis = 0
    keepdims: bool = True
    select_last_index: bool = False

    def infer(self) -> Attribute:
        return tensor(INT64, reduced(shape(self.data), [self.axis], self.keepdims))

    def evaluate(self, x: Array) -> Array:
        find = np.argmax if isinstance(self, ArgMax) else np.argmin
        if not self.select_last_index:
            return find(x, self.axis, keepdims=self.keepdims)
        from_end = find(np.flip(x, self.axis), self.axis, keepdims=self.keepdims)
        return x.shape[self.axis] - 1 - from_end


class ArgMax(ArgReduce):
    name = "onnx.ArgMax"


class ArgMin(ArgReduce):
    name = "onnx.ArgMin"
