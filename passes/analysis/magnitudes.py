"""How large is a value likely to get?

`ranges` proves bounds, and for nearly every float it can prove none. This is an estimate instead.
It takes *data* (float inputs, and whatever a network's layers read and give) to be of moderate
size, and follows the arithmetic between the layers from there. Only samples can show that a
model's data are larger.
"""

from xdsl.ir import Operation

from pycomp.dialects import onnx
from pycomp.dialects.core import Op, Value, constant, dtype, producer
from pycomp.dialects.core.types import holds_floats, is_ranked
from pycomp.passes.analysis.contents import Contents
from pycomp.passes.analysis.solver import Analysis, Asking
from pycomp.passes.analysis.steps import has_few_terms
from pycomp.passes.analysis.transfer import Held, deciding_operands, transfer

DATA = Contents(-1024, 1024, whole=False)
"""Pixels and coordinates are within this, and the product of two such is beyond float16."""
_MOST_READ = 1 << 16

_LAYERS = (
    *(onnx.MatMul, onnx.Gemm, onnx.Convolution, onnx.Attending, onnx.Recurrent),
    *(onnx.LayerNormalization, onnx.RMSNormalization, onnx.BatchNormalization),
    *(onnx.InstanceNormalization, onnx.GroupNormalization),
)
_GROWING = (
    *(onnx.Mul, onnx.Div, onnx.Pow, onnx.Reciprocal, onnx.Cast, onnx.Sizes, onnx.Shape),
    *(onnx.Exp, onnx.Expm1, onnx.Sinh, onnx.Cosh, onnx.Det, onnx.MatMul, onnx.Gemm),
    *(onnx.ReduceSum, onnx.ReduceL1, onnx.ReduceSumSquare, onnx.ReduceProd),
    *(onnx.CumSum, onnx.CumProd),
)
"""The ops whose results can be far larger than their operands."""
_RECTIFIERS = (onnx.Relu, onnx.LeakyRelu, onnx.PRelu, onnx.Gelu, onnx.Swish, onnx.HardSwish)


def is_layer(op: Operation) -> bool:
    return isinstance(op, _LAYERS) and not has_few_terms(op) and not _sums_squares(op)


def _sums_squares(op: Operation) -> bool:
    """Whether it is the product of a matrix with its own transpose."""
    if not isinstance(op, onnx.MatMul | onnx.Gemm):
        return False
    swaps = (producer(each, onnx.Transpose) for each in (op.a, op.b))
    return op.a is op.b or any(each and each.data in (op.a, op.b) for each in swaps)


def _keeps_size(op: Operation) -> bool:
    return isinstance(op, onnx.Add | onnx.Sub) or (isinstance(op, onnx.OnnxOp) and op.only_selects)


@Analysis
def likely_contents(value: Value) -> Asking[Contents]:
    """What a value holds if data are moderate. Integer inputs can be anything of their type."""
    op = producer(value, Op)
    if not is_ranked(value) or (element := dtype(value)).kind in ("string", "complex"):
        return DATA
    unknown = DATA if element.is_float else Contents.any_finite(element)
    if (data := constant(value)) is not None:
        return Contents.of(data.array()) if data.size <= _MOST_READ else unknown
    if op is None or op.regions or is_layer(op) or not all(map(is_ranked, op.operands)):
        return unknown
    if isinstance(op, onnx.OnnxOp) and op.dequantizes:
        return unknown
    index, held = op.results.index(value), {}
    for operand in deciding_operands(op, index):
        held[operand] = yield operand
    inherited = max([DATA.high, *(each.magnitude for each in held.values())])
    if _keeps_size(op) and inherited == DATA.high and DATA in held.values():
        return DATA
    found = transfer(op, index, held, ordinary=True)
    if not element.is_float:
        return found or unknown
    found = found or Contents.any_finite(element)
    if found.magnitude <= DATA.high:
        return found
    return _within(found, _likely_bound(op, value, held, inherited))


def _likely_bound(op: Op, result: Value, held: Held, inherited: float) -> float:
    """An estimated bound, for a result on which interval arithmetic gives only a loose one."""
    constants = [held[each].magnitude for each in held if constant(each) is not None]
    is_estimate = not _keeps_size(op) and max(constants, default=0) <= DATA.high**2
    if is_estimate and _feeds_a_layer(result):
        return DATA.high
    if not isinstance(op, _GROWING):
        return inherited
    if isinstance(op, onnx.Div) and constant(op.b) is None:  # a ratio of like things
        return DATA.high if held[op.b].magnitude >= held[op.a].magnitude else inherited
    return dtype(result).bounds[1]


def _within(found: Contents, most: float) -> Contents:
    low, high = (min(max(end, -most), most) for end in (found.low, found.high))
    return found._replace(low=low, high=high)


@Analysis
def _feeds_a_layer(value: Value) -> Asking[bool]:
    """Whether it reaches a layer as data, through only data movement, ReLUs and additions."""
    for use in value.uses:
        reader = use.operation
        if is_layer(reader) and not (isinstance(reader, onnx.Attending) and value is reader.mask):
            return True
        if isinstance(reader, onnx.QuantizeLinear | onnx.DynamicQuantizeLinear):
            return True
        passes_on = _keeps_size(reader) or isinstance(reader, _RECTIFIERS)
        for result in reader.results if passes_on else ():
            if holds_floats(result) and (yield result):
                return True
    return False
