"""Function bodies: the model's own, and those by which ONNX defines its rarer ops."""

from collections.abc import Iterable, Sequence

from pycomp.compiler.formats.onnx.graphs import subgraphs
from pycomp.compiler.formats.onnx.reader import pb
from pycomp.dialects.core import Sym, Value, dtype, shape
from pycomp.dialects.core.types import is_ranked


def standard_body(
    node: pb.NodeProto, opset: int, inputs: Sequence[Value | None]
) -> pb.FunctionProto | None:
    """The function that defines an op of the default domain, with its attributes' defaults."""
    import onnx.defs

    if not onnx.defs.has(node.op_type, opset):
        return None
    schema = onnx.defs.get_schema(node.op_type, opset)
    if versions := schema.context_dependent_function_opset_versions:  # type: ignore[attr-defined]
        call = pb.NodeProto()
        call.CopyFrom(node)
        call.domain = ""
        raw = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
            _nearest(versions, opset),
            call.SerializeToString(),
            [_type_proto(value).SerializeToString() for value in inputs],
        )
    elif versions := schema.function_opset_versions:  # type: ignore[attr-defined]
        raw = schema.get_function_with_opset_version(_nearest(versions, opset))  # type: ignore[attr-defined]
    else:
        return None
    function = pb.FunctionProto.FromString(raw)
    defaults = (attribute.default_value for attribute in schema.attributes.values())
    function.attribute_proto.extend(default for default in defaults if default.name)
    return function if function.node else None


def same_since_opset_7(op_type: str, opset: int) -> bool:
    import onnx.defs

    return onnx.defs.has(op_type, opset) and onnx.defs.get_schema(op_type, 7).since_version <= opset


def instantiate(function: pb.FunctionProto, call: pb.NodeProto) -> Sequence[pb.NodeProto]:
    """The function's nodes with the call's attributes in place, and its absent inputs absent."""
    given = {
        attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)
    }
    passed = {formal for formal, actual in zip(function.input, call.input, strict=False) if actual}
    copy = pb.GraphProto(node=function.node)
    _substitute(copy.node, given, set(function.input) - passed)
    return copy.node


def _substitute(
    nodes: Iterable[pb.NodeProto], given: dict[str, pb.AttributeProto], absent: set[str]
) -> None:
    for node in nodes:
        node.input[:] = ["" if name in absent else name for name in node.input]
        for graph in subgraphs(node):
            _substitute(graph.node, given, absent)
        for attribute in list(node.attribute):
            if (source := attribute.ref_attr_name) in given:
                name = attribute.name
                attribute.CopyFrom(given[source])
                attribute.name = name
            elif source:
                node.attribute.remove(attribute)


def _nearest(versions: Sequence[int], opset: int) -> int:
    return max((version for version in versions if version <= opset), default=min(versions))


def _type_proto(value: Value | None) -> pb.TypeProto:
    proto = pb.TypeProto()
    if value is not None and is_ranked(value):
        proto.tensor_type.elem_type = dtype(value).code
        proto.tensor_type.shape.SetInParent()
        for size in shape(value):
            dim = proto.tensor_type.shape.dim.add()
            if not isinstance(size, Sym):
                dim.dim_value = size
    return proto
