"""Checking nodes against ONNX's operator schemas.

Importing `onnx` is slow, so a compilation does this only after a converter has failed.
"""

from collections.abc import Iterator, Sequence
from functools import cache

from onnx import checker, defs, helper, shape_inference

from pycomp.compiler.formats.onnx import converters, graphs
from pycomp.compiler.formats.onnx.reader import pb
from pycomp.dialects.core import Value
from pycomp.dialects.core.types import is_tensor
from pycomp.dialects.onnx.printer.types import type_proto


@cache
def attribute_names(op_type: str) -> set[str]:
    """Those that the operator has in any opset."""
    versions = (each for each in defs.get_all_schemas_with_history() if each.name == op_type)
    return {name for schema in versions for name in schema.attributes}


def violations(node: pb.NodeProto, opset: int) -> Iterator[str]:
    """What is wrong with the op type and the attributes of a node of the default domain."""
    if not defs.has(node.op_type, opset):
        if not converters.find("", node.op_type):  # onnxruntime adds a few to this domain
            yield f"ONNX has no such op in opset {opset}"
        return
    known = defs.get_schema(node.op_type, opset).attributes
    for attribute in node.attribute:
        if attribute.name not in known:
            yield f"it has no attribute {attribute.name!r} in opset {opset}"
            continue
        wanted = known[attribute.name].type.name  # type: ignore[attr-defined]
        if (given := pb.AttributeProto.AttributeType.Name(attribute.type)) != wanted:
            yield f"its attribute {attribute.name!r} must be {wanted}, not {given}"


def fault(node: pb.NodeProto, opset: int, inputs: Sequence[Value | None]) -> str | None:
    """Why ONNX itself rejects a node with these inputs, if it does."""
    if graphs.canonical_domain(node.domain) or not 0 < opset <= defs.onnx_opset_version():
        return None
    if found := next(violations(node, opset), None):
        return found
    pairs = [(name, v) for name, v in zip(node.input, inputs, strict=True) if v is not None]
    if not defs.has(node.op_type, opset) or not all(is_tensor(value) for _, value in pairs):
        return None
    try:
        shape_inference.infer_node_outputs(
            defs.get_schema(node.op_type, opset),
            node,
            {"": pb.TypeProto(), **{name: type_proto(value.type) for name, value in pairs}},
            opset_imports=[helper.make_opsetid("", opset)],
        )
    except (checker.ValidationError, shape_inference.InferenceError) as error:
        return str(error).strip().splitlines()[0]
    return None
