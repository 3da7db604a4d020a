"""Comparisons, logic and Where, from arithmetic on 0.0 and 1.0."""

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import Value
from pycomp.passes.analysis.ranges import contents
from pycomp.passes.to_ncnn import recipes
from pycomp.passes.to_ncnn.builder import Lowerer, lower


@lower
def strict_comparison(op: onnx.Greater | onnx.Less, emit: Lowerer) -> Value:
    a, b = emit.aligned(op.a, op.b)
    return emit.above(emit.sub(a, b) if isinstance(op, onnx.Greater) else emit.sub(b, a))


@lower
def comparison(op: onnx.Equal | onnx.GreaterOrEqual | onnx.LessOrEqual, emit: Lowerer) -> Value:
    a, b = emit.aligned(op.a, op.b)
    excess = emit.sub(b, a) if isinstance(op, onnx.GreaterOrEqual) else emit.sub(a, b)
    fails = recipes.is_nonzero(emit, excess) if isinstance(op, onnx.Equal) else emit.above(excess)
    holds = recipes.negate(emit, fails)
    for operand, blob in ((op.a, a), (op.b, b)):
        if contents(operand).nan:
            holds = emit.mul(holds, recipes.is_number(emit, blob))
    return holds


@lower
def logical_not(op: onnx.Not, emit: Lowerer) -> Value:
    return recipes.negate(emit, emit[op.input])


@lower
def logical(op: onnx.And | onnx.Or | onnx.Xor, emit: Lowerer) -> Value:
    a, b = emit.aligned(op.a, op.b)
    if isinstance(op, onnx.Xor):
        return emit.unary("abs", emit.sub(a, b))
    return emit.binary("min" if isinstance(op, onnx.And) else "max", a, b)


@lower
def is_nan(op: onnx.IsNaN, emit: Lowerer) -> Value:
    return recipes.negate(emit, recipes.is_number(emit, emit[op.input]))


@lower
def is_inf(op: onnx.IsInf, emit: Lowerer) -> Value | None:
    x = emit[op.input]
    if op.detect_negative:
        x = emit.unary("abs" if op.detect_positive else "neg", x)
    return emit.above(x, ncnn.FLT_MAX) if op.detect_negative or op.detect_positive else None


@lower
def where(op: onnx.Where, emit: Lowerer) -> Value:
    recipe = recipes.select if contents(op.x).nan or contents(op.y).nan else recipes.choose
    return recipe(emit, *emit.aligned(op.condition, op.x, op.y))
