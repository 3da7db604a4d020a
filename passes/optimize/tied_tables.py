"""Tied embeddings: a language model's table is used for a lookup and, transposed, in a MatMul."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Emit,
    Shape,
    TensorData,
    Value,
    constant,
    known,
    producer,
    program,
    shape,
)
from pycomp.passes.rewrite.editing import erase_if_dead


class TieTables(ModulePass):
    """Store a tied embedding table once, instead of keeping a transposed copy for the MatMul.

    It is for targets whose matrix products can read their weights transposed.
    """

    name = "tie-tables"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        tables: dict[Shape, Value] = {}
        for each in program.body(op).ops:
            if isinstance(each, onnx.Gather) and each.axis == 0 and _large_matrix(each.data):
                tables.setdefault(shape(each.data)[::-1], each.data)
            elif isinstance(each, onnx.MatMul | onnx.Gemm) and (copy := _large_matrix(each.b)):
                table = tables.get(copy.shape)
                if table and _is_transpose(copy, known(table, "the table")):
                    before, each.operands[1] = (
                        each.b,
                        Emit(each)(onnx.Transpose(table, perm=(1, 0))),
                    )
                    erase_if_dead(filter(None, [producer(before, onnx.Constant)]))


def _large_matrix(value: Value) -> TensorData | None:
    data = constant(value)
    return data if data and not data.is_small and len(data.shape) == 2 else None


def _is_transpose(a: TensorData, b: TensorData) -> bool:
    """One row tells most pairs apart, without transposing all of either."""
    if a.dtype is not b.dtype or a.slice(1, 0, 1).tobytes() != b.slice(0, 0, 1).tobytes():
        return False
    return a.digest() == b.transpose((1, 0)).digest()
