"""Rotary embedding, as one layer in place of a dozen."""

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import Value, product, shape
from pycomp.passes.analysis.rotary import has_equal_halves, rotation
from pycomp.passes.to_ncnn.builder import Lowerer, lower


@lower
def rotary_embedding(op: onnx.Add | onnx.Concat, emit: Lowerer) -> Value | None:
    """The layer has an angle for each pair of each position, which all heads share."""
    if (found := rotation(op)) is None:
        return None
    *heads, positions, _ = shape(found.x)
    angles = found.cos, found.sin
    if shape(found.cos)[:3] != (1, 1, positions):
        return None
    if not found.has_angle_per_pair and not all(map(has_equal_halves, angles)):
        return None
    cos, sin = (
        emit.crop(emit.view(emit[each], shape(each)[2:]), [1], (0,), (found.pairs,))
        for each in angles
    )
    x, *rest = (
        emit.view(emit[each], (product(heads), *shape(each)[2:])) for each in (found.x, *found.rest)
    )
    turned = emit(ncnn.RotaryEmbed(x, cos, sin, found.interleaved))
    return emit(ncnn.Concat([turned, *rest], 2)) if rest else turned
