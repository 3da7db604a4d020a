"""Forms of `onnx` ops that OpenVINO's CPU kernels run faster than the usual ones."""

from dataclasses import dataclass

from pycomp.dialects import onnx
from pycomp.dialects.core import Value, rank, shape
from pycomp.passes.rewrite import RulePass, Rules

tune = Rules()


@tune
def without_unit_width(op: onnx.Conv, emit: onnx.Builder) -> Value | None:
    """The kernels are vectorized along the last axis, so one of size 1 halves their speed."""
    count = rank(op.input) - 2
    if count < 2 or op.auto_pad != "NOTSET" or op.windows()[-1][:2] != (1, 1):
        return None
    if shape(op.result)[-1] != 1 or op.pads[count - 1] or shape(op.result)[-2] == 1:
        return None
    narrower = op.but(
        input=emit.squeeze(op.input, -1),
        weight=emit.squeeze(op.weight, -1),
        strides=op.strides[:-1],
        dilations=op.dilations[:-1],
        pads=op.pads[: count - 1] + op.pads[count:-1],
    )
    return emit.unsqueeze(emit(narrower), -1)


@dataclass(frozen=True)
class TuneForOpenVINO(RulePass):
    """Use the forms of `onnx` ops that OpenVINO's CPU kernels run fastest."""

    name = "tune-for-openvino"
    rules = tune
