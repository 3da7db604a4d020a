"""What the converters of onnxruntime's own ops share."""

import copy
from collections.abc import Sequence
from functools import partial

from xdsl.ir import SSAValue

from pycomp.compiler.formats.onnx import converters
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import Value, supported

converts_contrib = partial(converters.converts, domain="com.microsoft")


def standard_outputs(
    node: OnnxNode, emit: onnx.Builder, op_type: str, inputs: Sequence[Value | None], opset: int
) -> converters.Outputs:
    """The outputs of an op of ONNX's on these inputs, with the node's attributes."""
    plain = copy.copy(node)
    plain.op_type, plain.inputs, plain.opset = op_type, list(inputs), opset
    converter = converters.find("", op_type)
    assert converter is not None
    return converter(plain, emit)


def as_standard(
    node: OnnxNode,
    emit: onnx.Builder,
    op_type: str,
    inputs: Sequence[Value | None],
    opset: int = 19,
) -> Value:
    """The first of `standard_outputs`."""
    outputs = standard_outputs(node, emit, op_type, inputs, opset)
    result = outputs[0] if isinstance(outputs, Sequence) else outputs
    assert isinstance(result, SSAValue)
    return result


def lacks_inputs(node: OnnxNode, **indices: int) -> None:
    for name, index in indices.items():
        supported(node.optional(index) is None, f"its input {name} is not supported")


def plus(emit: onnx.Builder, x: Value, bias: Value | None) -> Value:
    return x if bias is None else emit.add(x, bias)
