"""Where the last bit of a float matters. Runtimes divide by multiplying with a reciprocal, which is
harmless unless a tie or a whole number is about to be rounded."""

from collections.abc import Iterator

from xdsl.ir import Operation

from pycomp.dialects import onnx
from pycomp.dialects.core import Value, dtype, scalar
from pycomp.passes.lowering import Lower


def readers(emit: Lower, value: Value, reach: int = 4) -> Iterator[Operation]:
    """The ops that read a float's elements, at once or after they are moved, scaled or shifted."""
    for user in emit.users(value):
        yield user
        if reach and _passes_on(user):
            for result in (result for result in user.results if dtype(result).is_float):
                yield from readers(emit, result, reach - 1)


def _passes_on(op: Operation) -> bool:
    if isinstance(op, onnx.Mul):
        return any(map(scalar, op.operands))
    keeps_errors = isinstance(op, onnx.Add | onnx.Sub | onnx.Div | onnx.Cast)
    return keeps_errors or (isinstance(op, onnx.OnnxOp) and op.only_selects)


def rounds(op: Operation) -> bool:
    """Whether it makes whole numbers of floats."""
    if isinstance(op, onnx.Cast):
        return op.to.is_integer
    return isinstance(op, onnx.Floor | onnx.Ceil | onnx.Round)
