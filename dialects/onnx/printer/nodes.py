"""What an op is as a node: its fields, read through ONNX's schema, and a few exceptions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias

from onnx import AttributeProto, TensorProto, defs, helper

from pycomp.dialects.core import (
    INT64,
    DType,
    Shape,
    TensorData,
    Unsupported,
    Value,
    dtype,
    is_static,
    shape,
    static_shape,
    supported,
)
from pycomp.dialects.onnx.attention import Attention
from pycomp.dialects.onnx.base import SPELLINGS, OnnxOp
from pycomp.dialects.onnx.binary import Mod
from pycomp.dialects.onnx.convolution import Conv, ConvTranspose
from pycomp.dialects.onnx.normalization import LayerNormalization, RMSNormalization
from pycomp.dialects.onnx.pooling import Pool
from pycomp.dialects.onnx.printer.types import schema_name
from pycomp.dialects.onnx.quantization import QuantizeLinear
from pycomp.dialects.onnx.reduction import Reduce

OLDEST_OPSET = 21
"""The first in which the ops have, with few exceptions, the meanings of their newest versions."""


@dataclass(frozen=True)
class Expanded:
    """An operand that ONNX needs at a shape, where our op broadcasts it or does without."""

    operand: Value | TensorData
    dims: Shape


Operand: TypeAlias = Value | TensorData | Expanded | None


@dataclass
class Draft:
    op_type: str
    domain: str
    inputs: list[Operand]
    settings: dict[str, Any]
    opset: int = OLDEST_OPSET
    """The oldest that has this node."""
    attributes: list[AttributeProto] = field(default_factory=list)


def draft(op: OnnxOp) -> Draft:
    node = Draft(op.name.partition(".")[2], op.domain, [*op.slots], op.settings())
    _adjust(op, node)
    node.settings = {name: v for name, v in node.settings.items() if v is not None and v != ()}
    if op.dialect_name() != "onnx":  # a plugin's
        supported(op.states_domain(), f"{op.name} states no `domain`, so it is no ONNX node")
        node.domain = "" if op.domain == "ai.onnx" else op.domain
        kept = op.attributes.get(SPELLINGS)
        spelled = {k: v.data for k, v in kept.data.items()} if kept else {}  # type: ignore[attr-defined]
        node.attributes = [_attribute(spelled.get(k, k), v) for k, v in node.settings.items()]
        return node
    supported(defs.has(node.op_type), f"ONNX has no op {node.op_type}")
    inputs, attributes = _signature(node.op_type)
    for name, value in node.settings.items():
        if name in inputs:  # a constant operand, which our op holds as an attribute
            node.inputs += [None] * (inputs.index(name) + 1 - len(node.inputs))
            node.inputs[inputs.index(name)] = TensorData.of(value, INT64)
        elif (default := attributes.get(_plain(name))) is None:
            is_idle = value == op.attribute_fields[name].default
            supported(is_idle, f"ONNX's {node.op_type} has no attribute {name!r}")
        elif (attribute := _attribute(default.name, value)) != default:
            node.attributes.append(attribute)
    node.opset = _oldest_opset(
        node.op_type,
        node.opset,
        tuple(attribute.name for attribute in node.attributes),
        tuple(map(_element, node.inputs)),
        tuple(map(dtype, op.results)),
    )
    return node


def opset_with(element: DType) -> int:
    """The oldest opset, of those that we write, that has tensors of this type."""
    return _oldest_opset("Constant", OLDEST_OPSET, (), (), (element,))


def _adjust(op: OnnxOp, node: Draft) -> None:
    match op:
        case Reduce() if not op.axes:
            node.settings["noop_with_empty_axes"] = True
        case Conv() | ConvTranspose() if is_static(op.weight):
            node.settings["kernel_shape"] = static_shape(op.weight)[2:]
        case Pool() if op.ceil_mode:
            node.opset = 22  # before it, a last window could start in the padding
        case Mod() if dtype(op.a).is_float and not op.fmod:
            node.opset = 28
        case QuantizeLinear():
            to = node.settings.pop("to")
            node.settings["output_dtype"] = to if op.zero_point is None else None
        case LayerNormalization() | RMSNormalization() if op.scale is None:
            one = TensorData.of(1, dtype(op.input))
            node.inputs[1:2] = [Expanded(one, shape(op.input)[op.axis :])]
        case Attention() if op.mask is not None and shape(op.mask)[2] != shape(op.q)[2]:
            node.inputs[3] = Expanded(op.mask, (shape(op.q)[2], 1))  # onnxruntime needs each row


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


@cache
def _signature(op_type: str) -> tuple[list[str], dict[str, AttributeProto]]:
    """The names of an op's inputs, and its attributes with their defaults, by their plain names."""
    schema = defs.get_schema(op_type)
    defaults = {}
    for name, attribute in schema.attributes.items():
        defaults[_plain(name)] = default = AttributeProto(name=name)
        default.MergeFrom(attribute.default_value)
    return [each.name for each in schema.inputs], defaults


def _attribute(name: str, value: Any) -> AttributeProto:
    if isinstance(value, DType):
        value = value.code
    elif isinstance(value, TensorData):
        value = TensorProto(data_type=value.dtype.code, dims=value.shape, raw_data=value.tobytes())
    return helper.make_attribute(name, value)


def _element(operand: Operand) -> DType | None:
    if isinstance(operand, Expanded):
        return _element(operand.operand)
    if isinstance(operand, TensorData):
        return operand.dtype
    return None if operand is None else dtype(operand)


@cache
def _oldest_opset(
    op_type: str,
    least: int,
    attributes: tuple[str, ...],
    inputs: tuple[DType | None, ...],
    outputs: tuple[DType, ...],
) -> int:
    def takes(formals: Sequence[Any], elements: Sequence[DType | None]) -> bool:
        return all(
            element is None or schema_name(element) in formals[min(index, len(formals) - 1)].types
            for index, element in enumerate(elements)
        )

    for opset in range(least, defs.onnx_opset_version() + 1):
        if defs.has(op_type, opset):
            schema = defs.get_schema(op_type, opset)
            fits = len(inputs) <= schema.max_input and set(attributes) <= set(schema.attributes)
            if fits and takes(schema.inputs, inputs) and takes(schema.outputs, outputs):
                return opset
    types = ", ".join(dict.fromkeys(str(each) for each in (*inputs, *outputs) if each))
    raise Unsupported(f"ONNX's {op_type} does not take {types}")
