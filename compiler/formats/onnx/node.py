"""An ONNX node as a converter sees it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from xdsl.utils.exceptions import VerifyException

from pycomp.compiler.formats.onnx.reader import pb
from pycomp.compiler.formats.onnx.tensors import element_type, tensor_data
from pycomp.dialects.core import DType, Op, Unsupported, Value, known, require
from pycomp.dialects.core.fields import REQUIRED, are_alike

if TYPE_CHECKING:
    from pycomp.compiler.formats.onnx.importer import Scope


@dataclass(frozen=True)
class Tensors:
    """An ONNX sequence of known length. It exists only while importing, as a tuple of values."""

    items: tuple[Value, ...]


Imported: TypeAlias = Value | Tensors


class OnnxNode:
    """Tracks which attributes the converter reads, so that an ignored one refuses the node."""

    def __init__(self, proto: pb.NodeProto, opset: int, scope: Scope) -> None:
        self.proto = proto
        self.op_type = proto.op_type
        self.opset = opset
        """The version of the node's domain."""
        self.scope = scope
        self._attributes = {attribute.name: attribute for attribute in proto.attribute or ()}
        self.unread = set(self._attributes)

    @cached_property
    def inputs(self) -> list[Value | None]:
        return [self.scope.value(name) if name else None for name in self.proto.input[:]]

    def optional(self, index: int) -> Value | None:
        return inputs[index] if index < len(inputs := self.inputs) else None

    def input(self, index: int) -> Value:
        if (value := self.optional(index)) is None:
            raise VerifyException(f"lacks its input {index}")
        return value

    def all_inputs(self) -> list[Value]:
        return [self.input(index) for index in range(max(len(self.inputs), 1))]

    def imported(self, index: int) -> Imported | None:
        """An input that may be a sequence."""
        name = self.proto.input[index] if index < len(self.proto.input) else ""
        return self.scope.lookup(name) if name else None

    def numbers(self, index: int, what: str) -> tuple[Any, ...] | None:
        """The elements of an input that must be a constant; None if it is absent."""
        if (value := self.optional(index)) is None:
            return None
        return known(value, f"its {what}").numbers()

    def setting(self, name: str, index: int) -> tuple[Any, ...] | None:
        """A list that older opsets give as an attribute, and newer ones as a constant input."""
        return self.get(name) if name in self._attributes else self.numbers(index, name)

    def has_output(self, index: int) -> bool:
        return index < len(self.proto.output) and bool(self.proto.output[index])

    def get(self, name: str, default: Any = None) -> Any:
        """An attribute: a number, string or `TensorData`, a tuple of those, or a proto."""
        self.unread.discard(name)
        return self._decode(self._attributes[name]) if name in self._attributes else default

    def __getitem__(self, name: str) -> Any:
        if (value := self.get(name)) is None:
            raise VerifyException(f"lacks its attribute {name!r}")
        return value

    def dtype(self, name: str, default: DType | None = None) -> DType:
        """An attribute that names an element type."""
        code = self[name] if default is None else self.get(name)
        return default if default and not code else element_type(code)

    def ignore(self, *names: str) -> None:
        """Say that these attributes do not change the result."""
        self.unread.difference_update(names)

    def operands_of(self, kind: type[Op]) -> dict[str, Any]:
        """The inputs, by the names of an op class's fields."""
        fields = kind.operand_fields
        if not any(field.role == "variadic" for field in fields):
            require(len(self.inputs) <= len(fields), f"takes {len(fields)} inputs at most")
        return {
            field.name: self.inputs[index:] if field.role == "variadic" else self.optional(index)
            for index, field in enumerate(fields)
        }

    def spellings(self, kind: type[Op]) -> dict[str, str]:
        """For the fields of an op class, what the node calls those attributes."""
        fields = kind.attribute_fields
        found = {name: name for name in self._attributes if name in fields}
        for name in (name for name in self._attributes if name not in fields):
            alike = (each for each in fields if each not in found and are_alike(each, name))
            if field := next(alike, None):
                found[field] = name
        return found

    def settings_of(self, kind: type[Op]) -> dict[str, Any]:
        """The attributes that an op class has fields for, by the fields' names."""
        settings = {field: self.get(name) for field, name in self.spellings(kind).items()}
        for name, field in kind.attribute_fields.items():
            if field.default is REQUIRED and name not in settings:
                raise VerifyException(f"lacks its attribute {name!r}")
        return settings

    def inline(self, name: str, arguments: Sequence[Imported] = ()) -> list[Imported]:
        """Import a subgraph in the node's place, and give its outputs."""
        return self.scope.inline(self[name], arguments)

    def squeeze_if_one(self, x: Value, axes: Sequence[int]) -> Value:
        """`x` without those of these axes whose open size is assumed to be 1."""
        scope = self.scope
        return scope.session.squeezes.squeeze(self.proto, scope.emit, x, axes, scope.depth)

    def _decode(self, attribute: pb.AttributeProto) -> Any:
        kind = pb.AttributeProto
        match attribute.type:
            case kind.INT:
                return attribute.i
            case kind.INTS:
                return tuple(attribute.ints)
            case kind.FLOAT:
                return _shortest(attribute.f)
            case kind.FLOATS:
                return tuple(map(_shortest, attribute.floats))
            case kind.STRING:
                return attribute.s.decode(errors="replace")
            case kind.STRINGS:
                return tuple(each.decode(errors="replace") for each in attribute.strings)
            case kind.TENSOR:
                return tensor_data(attribute.t, self.scope.model)
            case kind.SPARSE_TENSOR:
                return tensor_data(attribute.sparse_tensor, self.scope.model)
            case kind.GRAPH:
                return attribute.g
            case kind.TYPE_PROTO:
                return attribute.tp
        raise Unsupported(f"its attribute {attribute.name!r} is of a kind that is not supported")


def _shortest(value: float) -> float:
    """The decimal that the model's author wrote: 1e-05, where float32 holds 9.99999974e-06."""
    return float(str(np.float32(value)))
