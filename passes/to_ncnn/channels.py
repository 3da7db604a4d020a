"""Padding the channels of depthwise convolutions, whose SIMD kernels need a multiple of 4 or 8."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, OpResult
from xdsl.passes import ModulePass

from pycomp.dialects import ncnn
from pycomp.dialects.core import Emit, TensorData, Value, program, shape, users
from pycomp.passes.rewrite.editing import replace

LANES = 8
_PER_OUTPUT = ("bias", "scale", "slope")
_KEEP_FINITE = (
    ncnn.ReLU
    | ncnn.Clip
    | ncnn.Sigmoid
    | ncnn.TanH
    | ncnn.Swish
    | ncnn.Mish
    | ncnn.GELU
    | ncnn.HardSigmoid
    | ncnn.HardSwish
    | ncnn.Pooling
    | ncnn.PReLU
    | ncnn.Scale
)


class PadChannels(ModulePass):
    """Give depthwise convolutions spare channels, through zeros in the weights around them."""

    name = "pad-ncnn-channels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ops = list(program.body(op).ops)
        spare: dict[Value, int] = {}
        for each in filter(_is_depthwise, ops):
            blob = each.results[0]
            if blob not in spare and (count := -int(shape(blob)[0]) % LANES):
                spare |= dict.fromkeys(_same_channels(blob), count)
        for each in ops:
            if isinstance(each, ncnn.Layer) and each.results:
                read = max((spare.get(operand, 0) for operand in each.operands), default=0)
                if (written := spare.get(each.result, 0)) or read:
                    padded = Emit(each)(_padded(each, read, written))
                    spare[padded] = written
                    replace(each, [padded])


def _is_depthwise(op: Operation) -> bool:
    if not isinstance(op, ncnn.ConvolutionDepthWise) or op.weight is None:
        return False
    return op.weight_shape[:2] == (op.group, 1)


def _mixes_channels(op: Operation) -> bool:
    """Whether zeros in its weights can ignore spare inputs, and give spare outputs."""
    if isinstance(op, ncnn.Convolution):
        return op.weight is not None and not op.weight_scales and not op.codebook
    return isinstance(op, ncnn.InnerProduct) and not op.codebook


def _keeps_channels(op: Operation) -> bool:
    """Whether it works on each index of axis 0 by itself, and leaves a spare one finite."""
    if isinstance(op, ncnn.Reshape | ncnn.BinaryOp):
        firsts = {shape(value)[0] for value in (*op.operands, op.result)}
        if isinstance(op, ncnn.Reshape):
            return len(firsts) == 1 and not op.references and not op.batches
        return len(firsts) == 1 and op.kind in ("add", "sub", "mul", "max", "min")
    return isinstance(op, _KEEP_FINITE) or _is_depthwise(op)


def _same_channels(start: Value) -> set[Value]:
    """The blobs that must be padded with this one. Empty if that would change a result."""
    found, waiting = {start}, [start]
    while waiting:
        blob = waiting.pop()
        assert isinstance(blob, OpResult)
        for op in (blob.op, *users(blob)):
            if _keeps_channels(op):
                new = {*op.operands, *op.results} - found
                found |= new
                waiting += new
            elif not _mixes_channels(op):
                return set()
    return found


def _padded(op: ncnn.Layer, read: int, written: int) -> ncnn.Layer:
    def grown(data: TensorData, *counts: int) -> TensorData:
        return data.pad([(0, count) for count in (*counts, 0, 0, 0)[: len(data.shape)]])

    vectors = {name: data for name, data in op.settings().items() if name in _PER_OUTPUT}
    changes = {
        n: grown(data, written) for n, data in vectors.items() if isinstance(data, TensorData)
    }
    if isinstance(op, ncnn.Reshape):
        return op.but(sizes=(op.sizes[0] + written, *op.sizes[1:]))
    if isinstance(op, ncnn.ConvolutionDepthWise) and op.weight:
        return op.but(weight=grown(op.weight, written), group=op.group + written, **changes)
    if isinstance(op, ncnn.Convolution | ncnn.InnerProduct) and op.weight:
        return op.but(weight=grown(op.weight, written, read), **changes)
    return op.but(**changes)
