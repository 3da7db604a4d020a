"""Decoders that cannot handle padded prompts. A graph cannot raise an error, so it returns NaN."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from pycomp.dialects import onnx
from pycomp.dialects.core import Diagnostic, Value, dtype, program, rank, warn
from pycomp.dialects.core.types import holds_floats
from pycomp.passes.decoder.caches import Cache


def forbid_padding(
    module: ModuleOp,
    caches: Sequence[Cache],
    gaps: Callable[[onnx.Builder], Value],
    cause: str,
    op: Operation | None = None,
) -> None:
    """Warn, and make the outputs NaN in a step whose `gaps` are not all 0."""
    hint = "Feed an attention mask of ones. Padding makes the outputs NaN."
    node = program.node_of(op) if op else None
    warn(Diagnostic(f"with --decoder {cause}, so use no padding", node, hint, "decoder"))

    end, outputs = program.body(module).last_op, program.outputs(module)
    assert end is not None
    emit, presents = onnx.Builder(end), {cache.present for cache in caches}
    for at, port in enumerate(outputs):
        if port.value not in presents and holds_floats(port.value):
            emit.location = getattr(port.value.owner, "location", end.location)
            widths = emit(onnx.Abs(emit.cast(gaps(emit), dtype(port.value))))
            widest = emit(onnx.ReduceMax(widths, axes=tuple(range(rank(widths))), keepdims=False))
            zero_or_nan = emit(onnx.Sqrt(emit(onnx.Neg(widest))))
            end.operands[at] = emit.add(port.value, zero_or_nan)
