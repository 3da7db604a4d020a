"""Reading an .onnx file without its weights, and without importing the whole onnx package.

`onnx.load` holds a model in memory twice, and `import onnx` takes longer than most conversions.
So this loads onnx's generated protobuf module alone, and hands it a copy of the file in which
each large payload has become external data that points back at the file. It knows protobuf's
framing only; field numbers come from onnx's descriptors.
"""

import dataclasses
import mmap
import sys
import warnings
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from google.protobuf.message import DecodeError

from pycomp.compiler.formats.signatures import ONNX_TEXTS, naming_wrong_files, unreadable
from pycomp.dialects.core import CompileError
from pycomp.dialects.core.stamps import Stamp, stamp_of

__all__ = ["Model", "from_bytes", "pb", "read"]


def _load_protobuf_module() -> Any:
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx.onnx_ml_pb2", package.submodule_search_locations)
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as pb
else:
    pb = sys.modules.get("onnx.onnx_ml_pb2") or _load_protobuf_module()

_BULK = {"onnx.TensorProto.raw_data", "onnx.TensorProto.float_data"}  # little-endian bytes, both
_LARGE = 4096
_MAX_NESTING = 100  # protobuf's own limit
_QUOTED = 200  # a parser quotes the line at fault, which may hold all the weights
IN_THIS_FILE = ""
"""The `location` of a payload that lies in the model's own file."""


@dataclasses.dataclass(frozen=True)
class Model:
    proto: pb.ModelProto
    path: Path | None = None
    """Its file, if it has one. External data lies beside it."""
    stamp: Stamp | None = None
    """That file's, when it was read."""
    data_files: dict[str, tuple[Path, Stamp]] = dataclasses.field(default_factory=dict)
    """The path and the stamp of each `location` of weights that has been looked up."""
    is_text: bool = False
    """Whether its file is in one of ONNX's text forms, which no runtime reads."""

    @property
    def name(self) -> str:
        return str(self.path) if self.path else "the model"


def read(path: Path) -> Model:
    suffix = path.suffix.lower()
    form = next((name for name, kind in ONNX_TEXTS.items() if suffix in kind.suffixes), None)
    with naming_wrong_files(path), path.open("rb") as file:
        stamp = stamp_of(file)
        if not (head := file.read(1)):
            raise unreadable(path, "is empty", "Export or download the model again.")
        if form:
            text = (head + file.read()).decode("utf-8-sig")
            return Model(_parse(_from_text(text, form, path), path), path, stamp, is_text=True)
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
            try:
                data = _skeleton(view, 0, len(view), pb.ModelProto.DESCRIPTOR, 0)
            except DecodeError as error:
                raise _damaged(path, head, error) from None
        return Model(_parse(bytes(data), path), path, stamp)


def _from_text(text: str, form: str, path: Path) -> bytes:
    import onnx

    try:
        with warnings.catch_warnings(action="ignore"):  # it calls onnxtxt experimental
            return onnx.load_model_from_string(text, form).SerializeToString()
    except Exception as error:  # each form's parser has errors of its own
        why = error.args[0] if error.args else ""
        said = why.decode(errors="replace") if isinstance(why, bytes) else str(error)
        hint = "\n  ".join(line[:_QUOTED] for line in said.splitlines() if line.strip())
        raise unreadable(path, f"is not a model in ONNX's {form} form", hint) from None


def from_bytes(data: bytes) -> Model:
    return Model(_parse(data, "the model"))


def _parse(data: bytes, name: Path | str) -> pb.ModelProto:
    try:
        proto = pb.ModelProto.FromString(data)
    except DecodeError as error:
        raise _damaged(name, data, error) from None
    if not proto.HasField("graph"):
        raise unreadable(name, "holds no graph", "It is truncated, or not an ONNX model.")
    return proto


def _damaged(name: Path | str, head: bytes, error: Exception) -> CompileError:
    if head[:1] == b"\x08":  # models begin with their IR version
        hint = "Compare its size with the original's, and copy or download it again."
        return unreadable(name, f"is truncated or damaged: {error}", hint)
    return unreadable(name, "is not an ONNX model", "Export the model to ONNX first.")


def _skeleton(view: mmap.mmap, at: int, end: int, message: Any, depth: int) -> bytearray:
    """Copy one message, leaving out its large payloads."""
    if depth > _MAX_NESTING:
        raise DecodeError(f"messages nest more than {_MAX_NESTING} deep")
    copy, pointer = bytearray(), b""
    while (start := at) < end:
        tag, body = _varint(view, at)
        wire_type = tag & 7
        size, body = _varint(view, body) if wire_type in (0, 2) else (0, body)
        at = body + {0: 0, 1: 8, 2: size, 5: 4}.get(wire_type, end)
        if at > end or tag < 8:
            raise DecodeError(f"the field at byte {start} is cut off")
        field = message.fields_by_number.get(tag >> 3) if at - body >= _LARGE else None
        if field and field.full_name in _BULK:
            pointer = _pointer(body, size)
            _release(view)
        elif field and field.message_type:
            inner = _skeleton(view, body, at, field.message_type, depth + 1)
            copy += _encode(tag) + _encode(len(inner)) + inner
        else:
            copy += view[start:at]
    return copy + pointer  # last, so that it overrides a data_location that says DEFAULT


def _release(view: mmap.mmap) -> None:
    """Drop the mapped pages. Read-ahead would otherwise make much of the file resident."""
    if sys.platform != "win32":
        view.madvise(mmap.MADV_DONTNEED)


def _pointer(offset: int, length: int) -> bytes:
    tensor = pb.TensorProto(data_location=pb.TensorProto.EXTERNAL)
    for key, value in {"location": IN_THIS_FILE, "offset": offset, "length": length}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor.SerializeToString()


def _varint(view: mmap.mmap, at: int) -> tuple[int, int]:
    if at < len(view) and (first := view[at]) < 128:
        return first, at + 1
    value = 0
    for index, byte in enumerate(view[at : at + 10]):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, at + index + 1
    raise DecodeError(f"the number at byte {at} is cut off")


def _encode(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _encode(number >> 7)
