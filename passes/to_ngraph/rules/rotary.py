"""Rotary embedding, in the one form that every release of the CPU plugin fuses."""

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import Value, shape
from pycomp.passes.analysis.rotary import rotation
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.rules import lower


@lower
def rotary_embedding(op: onnx.Add | onnx.Concat, emit: Lowerer) -> Value | None:
    """The fused form pairs the two halves, so interleaved pairs are reordered before and after."""
    if (found := rotation(op)) is None:
        return None
    x, cos, sin, pairs = emit[found.x], emit[found.cos], emit[found.sin], found.pairs
    if found.has_angle_per_pair:
        cos, sin = (emit(ngraph.Concat([each] * 2, axis=3)) for each in (cos, sin))
    if found.interleaved:
        turned = _rotated(emit, _regrouped(emit, x, pairs, 2), cos, sin, pairs)
        return emit.reshape(_regrouped(emit, turned, 2, pairs), shape(op.result))
    turned, rest = _rotated(emit, x, cos, sin, pairs), [emit[each] for each in found.rest]
    return emit(ngraph.Concat([turned, *rest], axis=3)) if rest else turned


def _rotated(emit: Lowerer, x: Value, cos: Value, sin: Value, half: int) -> Value:
    """The plugin's pattern wants the Concat's axis counted from the end."""
    a, b = emit.results(ngraph.VariadicSplit(x, emit.integers(3), emit.integers([half, half])))
    turned = emit(ngraph.Concat([emit.mul(b, -1), a], axis=-1))
    return emit.add(emit.mul(x, cos), emit.mul(turned, sin))


def _regrouped(emit: Lowerer, x: Value, rows: int, columns: int) -> Value:
    """The last axis, taken as a matrix and transposed."""
    matrices = emit.reshape(x, [*shape(x)[:3], rows, columns])
    return emit.reshape(emit.transpose(matrices, (0, 1, 2, 4, 3)), shape(x))
