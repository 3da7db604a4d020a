"""Our types as ONNX's."""

from onnx import TensorProto, TypeProto, helper
from xdsl.ir import Attribute

from pycomp.dialects.core import Dim, DType, Sym, describe, dtype, shape
from pycomp.dialects.core.dims import is_unknown, symbols
from pycomp.dialects.core.types import is_ranked, is_tensor


def type_proto(type: Attribute) -> TypeProto:
    if not is_tensor(type):
        return _parsed(describe(type))
    dims = list(map(_dim, shape(type))) if is_ranked(type) else None
    return helper.make_tensor_type_proto(dtype(type).code, dims)


def schema_name(element: DType) -> str:
    """How operator schemas spell tensors of this element type."""
    return f"tensor({TensorProto.DataType.Name(element.code).lower()})"


def _dim(dim: Dim) -> int | str | None:
    if not isinstance(dim, Sym):
        return dim
    if any(map(is_unknown, symbols([dim]))):
        return None
    return dim.factor if isinstance(dim.factor, str) else str(dim)


def _parsed(text: str) -> TypeProto:
    """The type that schemas spell so, such as `seq(tensor(float))`."""

    def code(name: str) -> int:
        return 0 if name == "unknown" else TensorProto.DataType.Value(name.upper())

    kind, _, inner = text.removesuffix(")").partition("(")
    match kind:
        case "tensor":
            return helper.make_tensor_type_proto(code(inner), None)
        case "sparse_tensor":
            return helper.make_sparse_tensor_type_proto(code(inner), None)
        case "seq":
            return helper.make_sequence_type_proto(_parsed(inner))
        case "optional":
            return helper.make_optional_type_proto(_parsed(inner))
        case "map":
            key, _, value = inner.partition(", ")
            return helper.make_map_type_proto(code(key), _parsed(value))
    return TypeProto()
