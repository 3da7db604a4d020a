"""Converting ONNX's tensors and types. Faults raise `VerifyException`, without naming the node."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
from xdsl.ir import Attribute
from xdsl.utils.exceptions import VerifyException

from pycomp.compiler.formats.onnx.reader import IN_THIS_FILE, Model, pb
from pycomp.compiler.formats.signatures import FAILED_DOWNLOADS, Kind, kind_of
from pycomp.dialects.core import Dim, DType, TensorData, dtypes, require, supported, tensor
from pycomp.dialects.core.attributes import OpaqueType
from pycomp.dialects.core.data import Span
from pycomp.dialects.core.stamps import Stamp, stamp_now, unchanged

MAX_SPARSE_BYTES = 1 << 30
"""The most that a sparse tensor may take once it is dense."""
UNKNOWN = OpaqueType("unknown")


def element_type(code: int) -> DType:
    if code not in dtypes.BY_CODE:
        raise VerifyException(f"{code} is not an element type")
    return dtypes.BY_CODE[code]


def tensor_data(proto: pb.TensorProto | pb.SparseTensorProto, model: Model) -> TensorData:
    if isinstance(proto, pb.SparseTensorProto):
        return _densified(proto, model)
    element, dims = element_type(proto.data_type), tuple(proto.dims[:])
    supported(element is not dtypes.STRING, "strings are not supported")
    if dims and min(dims) < 0:
        raise VerifyException(f"the shape {list(dims)} has a negative size")
    needed = element.byte_length(math.prod(dims))
    source: Span | bytes
    if proto.data_location == pb.TensorProto.EXTERNAL:
        source, length = _span(proto, model, needed)
    else:
        source = proto.raw_data or _typed_field(proto, element)
        length = len(source)
    if length != needed:
        raise VerifyException(f"holds {length} bytes, but {element}{list(dims)} takes {needed}")
    return TensorData(element, dims, source)


def _span(proto: pb.TensorProto, model: Model, needed: int) -> tuple[Span, int]:
    entries = {entry.key: entry.value for entry in proto.external_data}
    location = entries.get("location")
    if location is None:
        raise VerifyException("is external data, but has no location")
    if location not in model.data_files:
        model.data_files[location] = _data_file(model, location)
    path, stamp = model.data_files[location]
    numbers = entries.get("offset", "0"), entries.get("length", str(needed))
    require(all(n.isdecimal() for n in numbers), "has an offset or a length that is no number")
    offset, length = map(int, numbers)
    if offset + length > stamp.size:
        _refuse_as(kind_of(path), location)
        raise VerifyException(f"lies past the end of the file {path.name!r}")
    return Span(path, offset, stamp), length


def _data_file(model: Model, location: str) -> tuple[Path, Stamp]:
    if model.path is None:
        raise VerifyException(f"lies in the file {location!r}; load the model by its path")
    path = model.path if location == IN_THIS_FILE else beside(model.path, location)
    require(path.is_file(), f"lies in the file {location!r}, which is missing from {path.parent}")
    if (kind := kind_of(path)) in FAILED_DOWNLOADS:  # an HTML error page can pass the length check
        _refuse_as(kind, location)
    with unchanged(model.path, model.stamp):  # else the weights may belong to a newer export
        return path.absolute(), stamp_now(path)


def _refuse_as(kind: Kind | None, location: str) -> None:
    if kind:
        raise VerifyException(f"lies in the file {location!r}, which is {kind.name}. {kind.advice}")


def beside(file: Path, location: str) -> Path:
    """A path in the file's folder. Links are not resolved: download caches are made of them."""
    spellings = PurePosixPath(location), PureWindowsPath(location)
    if "\0" in location or any(path.anchor or ".." in path.parts for path in spellings):
        raise VerifyException(f"lies in {location!r}, which is outside the model's folder")
    return file.parent / location


def _typed_field(proto: pb.TensorProto, element: DType) -> bytes:
    """The bytes of a tensor whose elements are listed in the field for their type."""
    for field, carrier in (("float_data", "<f4"), ("double_data", "<f8"), ("int64_data", "<i8")):
        if values := getattr(proto, field):
            return np.array(values, carrier).tobytes()
    # Narrower types are there as bit patterns, those below a byte already packed.
    patterns = np.array(proto.uint64_data, np.uint64) if proto.uint64_data else proto.int32_data
    return np.array(patterns).astype(f"<u{min(max(element.bits // 8, 1), 8)}").tobytes()


def _densified(proto: pb.SparseTensorProto, model: Model) -> TensorData:
    values, indices = tensor_data(proto.values, model), tensor_data(proto.indices, model)
    dims = tuple(proto.dims)
    require(dims and all(dim >= 0 for dim in dims), f"{list(dims)} is no shape of a sparse tensor")
    count = math.prod(dims)
    supported(
        values.dtype.byte_length(count) <= MAX_SPARSE_BYTES,
        f"a sparse tensor may take {MAX_SPARSE_BYTES >> 20} MiB when dense, and this takes more",
    )
    require(
        indices.dtype.is_integer and indices.shape in ((values.size,), (values.size, len(dims))),
        "needs an index for each value",
    )
    flat = len(indices.shape) == 1
    at = indices.array()
    require(((at >= 0) & (at < (count if flat else dims))).all(), "has an index out of range")
    dense = np.zeros(count, values.dtype.numpy)
    dense[at if flat else np.ravel_multi_index(tuple(at.T), dims)] = values.array().reshape(-1)
    return TensorData.of(dense.reshape(dims), values.dtype)


def declared_type(proto: pb.TypeProto, open_size: Callable[[int, str], Dim]) -> Attribute:
    """A declared type. `open_size(axis, name)` gives each size that is not a number."""
    if not proto.HasField("tensor_type") or proto.tensor_type.elem_type not in dtypes.BY_CODE:
        return OpaqueType(_spell(proto))
    element = element_type(proto.tensor_type.elem_type)
    if not proto.tensor_type.HasField("shape"):
        return tensor(element, None)
    dims = [
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else open_size(axis, dim.dim_param)
        for axis, dim in enumerate(proto.tensor_type.shape.dim)
    ]
    return tensor(element, dims)


def _spell(proto: pb.TypeProto) -> str:
    """A type in the words of ONNX's operator schemas."""

    def element(code: int) -> str:
        return pb.TensorProto.DataType.Name(code).lower() if code in dtypes.BY_CODE else "unknown"

    match proto.WhichOneof("value"):
        case "tensor_type" if proto.tensor_type.elem_type in dtypes.BY_CODE:
            return f"tensor({element(proto.tensor_type.elem_type)})"
        case "sparse_tensor_type":
            return f"sparse_tensor({element(proto.sparse_tensor_type.elem_type)})"
        case "sequence_type":
            return f"seq({_spell(proto.sequence_type.elem_type)})"
        case "optional_type":
            return f"optional({_spell(proto.optional_type.elem_type)})"
        case "map_type":
            return f"map({element(proto.map_type.key_type)}, {_spell(proto.map_type.value_type)})"
    return UNKNOWN.data


def embed_tensors(message: Any, model: Model) -> None:
    """Put external data back into a message, so that it can be stored away from its file."""
    for proto in _tensors_in(message):
        if proto.data_location == pb.TensorProto.EXTERNAL:
            proto.raw_data = tensor_data(proto, model).tobytes()
            proto.ClearField("data_location")
            proto.ClearField("external_data")


def _tensors_in(message: Any) -> Iterator[pb.TensorProto]:
    if isinstance(message, pb.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                yield from _tensors_in(inner)
