"""Letting a plugin's rule emit any ONNX op, as if it were a node of the model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import defs, helper, numpy_helper
from xdsl.ir import Operation, SSAValue

from pycomp.compiler.formats.onnx import converters, graphs, schemas
from pycomp.compiler.formats.onnx.custom import CustomOps
from pycomp.compiler.formats.onnx.importer import NEWEST_OPSET, Scope, Session
from pycomp.compiler.formats.onnx.reader import Model, pb
from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, DType, Emit, Sym, TensorData, Unsupported, Value, dtype
from pycomp.dialects.core.emit import Operand
from pycomp.dialects.core.fields import are_alike
from pycomp.dialects.core.suggestions import unknown_name


def emit_node(
    emit: Emit,
    op_type: str,
    /,
    *inputs: Operand | None,
    outputs: int | None = None,
    opset: int = NEWEST_OPSET,
    domain: str = "",
    **attributes: Any,
) -> Any:
    """Emit what the importer makes of such a node. Gives its value, or a list of `outputs` values.

    Inputs and attributes are those of ONNX's specification at `opset`, and None leaves one out.
    The rule declines if the importer would refuse the node.
    """
    if not isinstance(emit, onnx.Builder):
        raise TypeError("emit_node makes onnx ops, so annotate the rule's `emit` as onnx.Builder")
    domain = graphs.canonical_domain(domain)
    node = _node(op_type, domain, opset, attributes)
    node.input.extend("" if each is None else f"input {i}" for i, each in enumerate(inputs))
    node.output.extend(f"output {i}" for i in range(1 if outputs is None else outputs))
    values = [None if each is None else _value(emit, each, inputs) for each in inputs]

    # The importer clears its builder's list of ops at each node, so it gets a builder of its own.
    inner = onnx.Builder(emit.anchor)
    inner.location, inner.keeps_full_precision = emit.location, emit.keeps_full_precision
    session = Session(Model(pb.ModelProto()), CustomOps(), {})
    scope = Scope(session, inner, {domain: 1, "": opset}, in_function=True)
    scope.names.update((name, v) for name, v in zip(node.input, values, strict=True) if v)
    last = emit.anchor.prev_op
    try:
        scope.import_node(node)
        results = [scope.value(name) for name in node.output]
    finally:
        emit.emitted += (made := _between(last, emit.anchor))
    if session.faults:
        raise ValueError(f"{op_type}: {session.faults[0].message}")
    for op in made:
        if isinstance(op, onnx.Opaque):
            raise Unsupported(f"{op_type}: {op.reason}", frozenset(op.open_sizes))
    return results[0] if outputs is None else results


def _node(op_type: str, domain: str, opset: int, attributes: Mapping[str, Any]) -> pb.NodeProto:
    is_standard = not domain and defs.has(op_type, opset)
    if not is_standard and not converters.find(domain, op_type):
        unknown = unknown_name("op", op_type, (each.name for each in defs.get_all_schemas()))
        raise ValueError(f"{unknown.message} in {domain or f'opset {opset}'}. {unknown.hint}")
    formals = defs.get_schema(op_type, opset).attributes if is_standard else {}
    node = pb.NodeProto(op_type=op_type, domain=domain)
    for given, value in attributes.items():
        if value is not None:
            name = next((each for each in formals if are_alike(each, given)), given)
            kind = formals[name].type.name if name in formals else None  # type: ignore[attr-defined]
            node.attribute.append(_attribute(name, value, kind))
    if is_standard and (fault := next(schemas.violations(node, opset), None)):
        raise ValueError(f"{op_type}: {fault}")
    return node


def _attribute(name: str, value: Any, kind: str | None) -> pb.AttributeProto:
    if isinstance(value, DType):
        value = value.code
    elif kind == "TENSOR" or isinstance(value, TensorData):
        array = value.array() if isinstance(value, TensorData) else np.asarray(value)
        value = numpy_helper.from_array(array)
    elif kind == "FLOAT":
        value = float(value)
    elif kind in ("INTS", "FLOATS"):  # `int` of an open size makes the rule decline
        items = [int(each) if isinstance(each, Sym) else each for each in value]
        return helper.make_attribute(name, items, attr_type=getattr(pb.AttributeProto, kind))
    return helper.make_attribute(name, int(value) if isinstance(value, Sym) else value)


def _value(emit: onnx.Builder, given: Operand, inputs: Sequence[Operand | None]) -> Value:
    """Python's integers become int64, and its floats take the type of the first float input."""
    if isinstance(given, SSAValue):
        return given
    if isinstance(given, TensorData | np.ndarray | np.generic):
        return emit.constant(given)
    if isinstance(given, Sym):
        return emit.sizes([given], dims=())
    if isinstance(given, list | tuple) and (not given or any(isinstance(n, Sym) for n in given)):
        return emit.sizes(given)
    types = (dtype(each) for each in inputs if isinstance(each, SSAValue))
    floats = next((each for each in types if each.is_float), FLOAT32)
    return emit.constant(array := np.asarray(given), floats if array.dtype.kind == "f" else None)


def _between(last: Operation | None, anchor: Operation) -> list[Operation]:
    ops, op = [], anchor.prev_op
    while op is not None and op is not last:
        ops.append(op)
        op = op.prev_op
    return ops[::-1]
