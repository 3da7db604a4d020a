"""Pattern-matching helpers for rewrite rules."""

from functools import lru_cache
from math import inf
from typing import Any, TypeVar

import numpy as np
from xdsl.ir import Operation

from pycomp.dialects.core.data import TensorData
from pycomp.dialects.core.dtypes import DType
from pycomp.dialects.core.errors import Unsupported
from pycomp.dialects.core.interfaces import ConstantOp
from pycomp.dialects.core.op import Op
from pycomp.dialects.core.types import Value
from pycomp.dialects.core.xdsl_internals import operands_of
from pycomp.dialects.core.xdsl_internals import users as users

OpT = TypeVar("OpT", bound=Operation)


def producer(value: Value | None, kind: type[OpT]) -> OpT | None:
    """The op that computes this value, if it is of that kind."""
    op = getattr(value, "op", None)
    return op if isinstance(op, kind) else None


def sole_producer(value: Value | None, kind: type[OpT]) -> OpT | None:
    """As `producer`, but only if the value has one use, so that absorbing the op saves it."""
    return producer(value, kind) if value is not None and value.has_one_use() else None


def operand_orders(op: Op) -> list[tuple[Value, Value]]:
    """The two operands as they stand and, if the op is commutative, the other way round."""
    a, b = operands_of(op)
    return [(a, b), (b, a)] if op.commutative else [(a, b)]


def constant_last(op: Op) -> tuple[Value, Value]:
    """The two operands with a constant last, if there is one, whether or not the op commutes."""
    a, b = operands_of(op)
    return (b, a) if constant(b) is None and constant(a) is not None else (a, b)


def constant(value: Value | None) -> TensorData | None:
    """The value, if it is a constant of any dialect."""
    op = getattr(value, "op", None)
    return op.value if isinstance(op, ConstantOp) else None


def known(value: Value, what: str) -> TensorData:
    """The value of a constant. A rule that asks declines if it is computed at run time."""
    if (data := constant(value)) is None:
        raise Unsupported(f"needs {what} to be a constant")
    return data


def scalar(value: Value | None) -> float | None:
    """The value of a small constant whose elements are all equal. Its shape may still broadcast.

    The result is exact, but also compares equal to any float that rounds to it, so `scalar(x) ==
    0.044715` holds for a float32 constant.
    """
    data = constant(value)
    if data is None or not data.is_small or not data.size:
        return None
    return _only_number(data)


@lru_cache(maxsize=1024)
def _only_number(data: TensorData) -> float | None:
    raw = data.array().reshape(-1)
    if data.size > 1 and not (raw == raw[0]).all():
        return None
    if not data.dtype.is_float:
        return raw[0].item()
    number = _Rounded(raw[0].item())
    number.element = data.dtype
    return number


class _Rounded(float):
    """A float that knows the type that it was rounded to. Arithmetic gives plain floats."""

    element: DType

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, float) or isinstance(other, _Rounded) or not 0 < abs(self) < inf:
            return float(self) == (float(other) if isinstance(other, float) else other)
        with np.errstate(all="ignore"):
            return float(self) == float(np.float64(other).astype(self.element.numpy))

    def __ne__(self, other: object) -> bool:
        return (self == other) ^ True  # not `not`, since an array compares to an array

    __hash__ = float.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
        """numpy would take a subclass of float for float64, and widen the array beside it."""
        plain = (float(each) if isinstance(each, _Rounded) else each for each in inputs)
        return getattr(ufunc, method)(*plain, **named)
