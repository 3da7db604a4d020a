"""The last passes, which give a graph the form that the runtime needs."""

from collections import Counter
from collections.abc import Hashable

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, OpResult
from xdsl.passes import ModulePass

from pycomp.dialects import ncnn
from pycomp.dialects.core import Emit, TensorData, Value, producer, program, rank, sole_producer
from pycomp.passes.rewrite.editing import replace


def _is_guarded(op: Operation | None) -> bool:
    return isinstance(op, ncnn.Layer) and op.full_precision


def _is_float32(blob: Value) -> bool:
    """Whether a blob has 32 bits even where the runtime is set to use 16."""
    source = producer(blob, ncnn.Layer)
    always = isinstance(source, ncnn.Input | ncnn.MemoryData | ncnn.Tile)
    return source is None or always or _is_guarded(source)


def _has_hint(op: Operation) -> bool:
    return isinstance(op, ncnn.Convolution) and op.has_shape_hint


def _enlarger(blob: Value) -> ncnn.Layer | None:
    """A producer that enlarges the blob, so that widening its input instead is cheaper."""
    return sole_producer(blob, ncnn.Interp) or sole_producer(blob, ncnn.Concat)


def _after(blob: Value) -> Emit:
    """A builder just behind the blob's producer."""
    assert isinstance(blob, OpResult) and blob.op.next_op is not None
    emit = Emit(blob.op.next_op)
    emit.location, emit.keeps_full_precision = blob.op.location, False
    return emit


class ShareConstants(ModulePass):
    """Merge constants with equal bytes into one layer: a `.bin` cannot share data."""

    name = "share-ncnn-constants"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        large = [
            each
            for each in program.body(op).ops
            if isinstance(each, ncnn.MemoryData) and not each.value.is_small
        ]
        counts = Counter(each.result.type for each in large)
        firsts: dict[Hashable, ncnn.MemoryData] = {}
        for each in (each for each in large if counts[each.result.type] > 1):
            first = firsts.setdefault(_content(each.value), each)
            if first is not each:
                replace(each, first.results)


def _content(data: TensorData) -> Hashable:
    return data.dtype, data.shape, data.digest()


class GuardPrecision(ModulePass):
    """Give layers in `full_precision` float32 operands when the runtime is set to use 16 bits.

    ncnn does not widen the operands of such a layer. It does for Tile, which has no 16-bit kernel,
    so a Tile that repeats nothing goes in between.
    """

    name = "guard-ncnn-precision"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ops = list(program.body(op).ops)
        for each in ops:
            if isinstance(each, ncnn.Reshape) and _is_guarded(producer(each.x, ncnn.Layer)):
                each.keep_full_precision()
        for output in program.returned(program.body(op)):
            if stored := producer(output, ncnn.MemoryData):
                stored.keep_full_precision()
        widened: dict[Value, Value] = {}
        for each in filter(_is_guarded, reversed(ops)):
            lent = len(getattr(each, "references", ()))
            for index, operand in enumerate(each.operands[: len(each.operands) - lent]):
                if mover := producer(operand, ncnn.Reshape) or _enlarger(operand):
                    mover.keep_full_precision()
                elif stored := producer(operand, ncnn.MemoryData):
                    stored.keep_full_precision()  # or Vulkan uploads it as float16
                elif not _is_float32(operand):
                    if operand not in widened:
                        widened[operand] = _after(operand)(ncnn.Tile(operand, (1,) * rank(operand)))
                    each.operands[index] = widened[operand]


class SplitBlobs(ModulePass):
    """Give each reader a blob of its own, since the runtime frees a blob once it is read."""

    name = "split-ncnn-blobs"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ops = list(program.body(op).ops)
        place = {each: index for index, each in enumerate(ops)}
        outputs = set(program.returned(program.body(op)))
        for source in ops:
            for blob in source.results:
                needs_two_names = isinstance(source, ncnn.Input) and blob in outputs
                # On Vulkan, a reader crashes if its operand has a hint and its result has none.
                hides_hint = _has_hint(source) and blob not in outputs
                may_go_direct = blob.has_one_use() and not needs_two_names and not hides_hint
                if blob.first_use is None or may_go_direct:
                    continue
                uses = sorted(blob.uses, key=lambda use: (place[use.operation], use.index))
                guarded = any(map(_is_guarded, [source, *(use.operation for use in uses)]))
                split = ncnn.Split(blob, len(uses), full_precision=guarded)
                for use, copy in zip(uses, _after(blob).results(split), strict=True):
                    use.operation.operands[use.index] = copy
