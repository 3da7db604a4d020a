"""Questions that rules ask about a value."""

from typing import TypeVar

from xdsl.ir import Operation

from pycomp.dialects.core.data import TensorData
from pycomp.dialects.core.errors import Unsupported
from pycomp.dialects.core.interfaces import ConstantOp
from pycomp.dialects.core.types import Value

OpT = TypeVar("OpT", bound=Operation)


def producer(value: Value | None, kind: type[OpT]) -> OpT | None:
    """The op that computes this value, if it is of that kind."""
    op = getattr(value, "op", None)
    return op if isinstance(op, kind) else None


def sole_producer(value: Value | None, kind: type[OpT]) -> OpT | None:
    """As `producer`, but only if the value has one use, so that absorbing the op saves it."""
    return producer(value, kind) if value is not None and value.has_one_use() else None


def users(value: Value) -> list[Operation]:
    return [use.operation for use in value.uses]


def constant(value: Value | None) -> TensorData | None:
    """The value, if it is a constant of any dialect."""
    op = producer(value, ConstantOp)
    return op.value if op else None


def known(value: Value, what: str) -> TensorData:
    """The value of a constant. A rule that asks declines if it is computed at run time."""
    if (data := constant(value)) is None:
        raise Unsupported(f"needs {what} to be a constant")
    return data


def scalar(value: Value | None) -> float | None:
    """The number that every element of a small constant is. Mind that its shape may broadcast."""
    data = constant(value)
    if data is None or not data.is_small or not data.size:
        return None
    raw = data.array().reshape(-1)
    return raw[0].item() if data.size == 1 or (raw == raw[0]).all() else None
