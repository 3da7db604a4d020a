"""Running a plugin's op that has no `evaluate`, as what it decomposes into."""

from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.ir import Block

from pycomp.dialects import onnx
from pycomp.dialects.core import Array, ConstantOp, Emit, Value, dtype, program, tensor
from pycomp.dialects.onnx.interpreter import interpret
from pycomp.passes.decompose import decompose
from pycomp.passes.rewrite import Rules, sweep


def by_decomposition(op: onnx.OnnxOp, arrays: Sequence[Array]) -> list[Array] | None:
    """The results for these operands, or None if no decomposition takes the op at their sizes."""
    block = Block([end := func.ReturnOp()])
    emit = Emit(end)
    emit.location = op.location
    fed: list[Array] = []
    given: dict[Value, Value] = {}
    for operand, array in dict(zip(op.operands, arrays, strict=True)).items():
        if isinstance(operand.owner, ConstantOp | onnx.Sizes):  # the rule may need to read it
            given[operand] = emit.constant(array, dtype(operand))
        else:
            given[operand] = block.insert_arg(tensor(dtype(operand), array.shape), len(fed))
            fed.append(array)
    operands = {}
    for field in op.operand_fields:
        old = getattr(op, field.name)
        operands[field.name] = [*map(given.get, old)] if isinstance(old, tuple) else given.get(old)
    end.operands = emit.results(op.but(**operands))
    inputs, outputs = ([*map(str, range(len(side)))] for side in (fed, op.results))
    sweep(_for_ops_without_evaluate(), module := program.make_program(block, inputs, outputs))
    return None if any(type(each) is type(op) for each in block.ops) else interpret(module, fed)


def _for_ops_without_evaluate() -> Rules:
    """The plugins' decompositions of such ops. ONNX's own ops keep their reference semantics."""
    kept = Rules()
    for pattern in decompose.overriding():
        kinds = getattr(pattern, "op_types", None)
        if not kinds or any(issubclass(k, onnx.OnnxOp) and not k.has_evaluate() for k in kinds):
            kept.add(pattern)
    return kept
