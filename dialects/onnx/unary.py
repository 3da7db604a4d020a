"""Functions of one operand."""

from dataclasses import KW_ONLY

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import BOOL, Array, shape, tensor
from pycomp.dialects.onnx.elementwise import INTEGERS, NUMBERS, Unary, erf, in_pieces

__all__ = [
    "Abs",
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "BitwiseNot",
    "Ceil",
    "Cos",
    "Cosh",
    "Erf",
    "Exp",
    "Expm1",
    "Floor",
    "IsInf",
    "IsNaN",
    "Log",
    "Log1p",
    "Neg",
    "Not",
    "Predicate",
    "Reciprocal",
    "Round",
    "Sign",
    "Sin",
    "Sinh",
    "Sqrt",
    "Tan",
    "Tanh",
]


class Abs(Unary):
    name = "onnx.Abs"
    kinds = NUMBERS
    function = np.abs


class Neg(Unary):
    name = "onnx.Neg"
    kinds = NUMBERS
    function = np.negative

    def evaluate_sizes(self, x: Array) -> Array:
        return np.asarray(-x, object)


class Sign(Unary):
    name = "onnx.Sign"
    kinds = NUMBERS
    function = np.sign


class Ceil(Unary):
    name = "onnx.Ceil"
    function = np.ceil


class Floor(Unary):
    name = "onnx.Floor"
    function = np.floor


class Round(Unary):
    name = "onnx.Round"
    function = np.rint


class Sqrt(Unary):
    name = "onnx.Sqrt"
    function = np.sqrt


class Reciprocal(Unary):
    name = "onnx.Reciprocal"
    function = np.reciprocal


class Exp(Unary):
    name = "onnx.Exp"
    function = np.exp


class Expm1(Unary):
    name = "onnx.Expm1"
    function = np.expm1


class Log(Unary):
    name = "onnx.Log"
    function = np.log


class Log1p(Unary):
    name = "onnx.Log1p"
    function = np.log1p


class Sin(Unary):
    name = "onnx.Sin"
    function = np.sin


class Cos(Unary):
    name = "onnx.Cos"
    function = np.cos


class Tan(Unary):
    name = "onnx.Tan"
    function = np.tan


class Asin(Unary):
    name = "onnx.Asin"
    function = np.arcsin


class Acos(Unary):
    name = "onnx.Acos"
    function = np.arccos


class Atan(Unary):
    name = "onnx.Atan"
    function = np.arctan


class Sinh(Unary):
    name = "onnx.Sinh"
    function = np.sinh


class Cosh(Unary):
    name = "onnx.Cosh"
    function = np.cosh


class Tanh(Unary):
    name = "onnx.Tanh"
    function = np.tanh


class Asinh(Unary):
    name = "onnx.Asinh"
    function = np.arcsinh


class Acosh(Unary):
    name = "onnx.Acosh"
    function = np.arccosh


class Atanh(Unary):
    name = "onnx.Atanh"
    function = np.arctanh


class Erf(Unary):
    name = "onnx.Erf"

    def evaluate(self, x: Array) -> Array:
        return in_pieces(erf, x)


class Not(Unary):
    name = "onnx.Not"
    kinds = ("bool",)
    function = np.logical_not


class BitwiseNot(Unary):
    name = "onnx.BitwiseNot"
    kinds = INTEGERS
    function = np.invert


class Predicate(Unary):
    def infer(self) -> Attribute:
        self.element_type(self.input)
        return tensor(BOOL, shape(self.input))


class IsNaN(Predicate):
    name = "onnx.IsNaN"
    function = np.isnan


class IsInf(Predicate):
    name = "onnx.IsInf"
    _: KW_ONLY
    detect_negative: bool = True
    detect_positive: bool = True

    def evaluate(self, x: Array) -> Array:
        return np.isneginf(x) & self.detect_negative | np.isposinf(x) & self.detect_positive
