"""Ways to damage a model: in its bytes, and in its fields."""

import random

import onnx
from onnx import AttributeProto

ODD_NUMBERS = [-(2**63), -1000, -5, -2, -1, 0, 0, 1, 1, 2, 3, 7, 1000, 2**31, 2**63 - 1]


def damage_bytes(data: bytes, rng: random.Random) -> bytes:
    damaged = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(damaged) + 1)
        match rng.randrange(8):
            case 0:
                del damaged[at:]
            case 1:
                del damaged[at : at + rng.randrange(1, 9)]
            case 2:
                damaged[at:at] = rng.randbytes(rng.randrange(1, 5))
            case _:
                damaged[at : at + 1] = rng.randbytes(1)
    return bytes(damaged)


def damage_fields(data: bytes, rng: random.Random) -> bytes:
    proto = onnx.ModelProto.FromString(data)
    graph = proto.graph
    node, number = rng.choice(graph.node), rng.choice(ODD_NUMBERS)
    names = ["", *(name for each in graph.node for name in (*each.input, *each.output))]
    match rng.randrange(8):
        case 0:
            _edit(node.input, rng.choice(names), rng)
        case 1:
            _edit(node.output, rng.choice([*names, "other"]), rng)
        case 2 | 3 if node.attribute:
            attribute = rng.choice(node.attribute)
            attribute.i, attribute.f, attribute.s = number, number, b"odd"
            _edit(attribute.ints, number, rng)
            if rng.random() < 0.3:
                attribute.type = rng.choice(AttributeProto.AttributeType.values())
        case 4 if graph.initializer:
            tensor = rng.choice(graph.initializer)
            if tensor.data_type == tensor.INT64:
                values = onnx.numpy_helper.to_array(tensor).reshape(-1).tolist()
                _edit(values, number, rng)
                tensor.CopyFrom(onnx.helper.make_tensor(tensor.name, 7, [len(values)], values))
            else:
                _edit(tensor.dims, 1, rng)
        case 5 if graph.input:
            dim = onnx.TensorShapeProto.Dimension(dim_value=number)
            _edit(rng.choice(graph.input).type.tensor_type.shape.dim, dim, rng)
        case 6 if graph.input:
            rng.choice(graph.input).type.tensor_type.elem_type = rng.randrange(30)
        case _:
            proto.opset_import[0].version = rng.choice([number, rng.randrange(1, 31)])
    return proto.SerializeToString()


def _edit(items, new, rng: random.Random) -> None:
    """Replace, remove or add an item."""
    at, change = rng.randrange(len(items) + 1), rng.randrange(3)
    if change < 2:
        del items[at : at + 1]
    if change > 0:
        items.insert(at, new)
