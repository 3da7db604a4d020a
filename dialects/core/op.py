"""The base of every pycomp op: annotations declare it, and `infer` types and verifies it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self, get_origin

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Operation, OpTraits
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from pycomp.dialects.core.errors import require
from pycomp.dialects.core.fields import (
    ABSENT,
    FROM_END,
    REQUIRED,
    Field,
    are_alike,
    declare,
    split_slots,
)
from pycomp.dialects.core.shapes import normalize_axis
from pycomp.dialects.core.types import Value, compatible, describe, rank
from pycomp.dialects.core.xdsl_internals import (
    DeclaredOperation,
    initialize,
    make_results,
    operand_reader,
    operands_of,
)

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

FULL_PRECISION = "pycomp.full_precision"
_MARK = UnitAttr()
_NO_FIELD: tuple[object, ...] = (KW_ONLY, ClassVar)
_RESERVED = frozenset(dir(Operation)) | Operation.__annotations__.keys() | {"result", "absent"}


class Op(DeclaredOperation):
    """An operation on tensors, without side effects.

    Annotate operands as `Value`, `Value | None` or `Sequence[Value]` (last), regions as `Region`
    and attributes with their Python types. The constructor takes them as a dataclass's would.
    """

    traits: ClassVar[OpTraits] = OpTraits(lambda: (Pure(),))
    fields: ClassVar[dict[str, Field]] = {}
    operand_fields: ClassVar[tuple[Field, ...]] = ()
    attribute_fields: ClassVar[dict[str, Field]] = {}
    region_fields: ClassVar[tuple[Field, ...]] = ()
    repeatable: ClassVar[bool] = True
    """Whether equal operands and attributes always give equal results."""
    commutative: ClassVar[bool] = False
    """Whether its two operands can change places."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if len(cls.__bases__) == 1 and not cls.__annotations__:
            return  # like most ops, it has just the fields of its base
        fields = {
            n: f for base in reversed(cls.__mro__) for n, f in vars(base).get("fields", {}).items()
        }
        for name, annotation in inspect.get_annotations(cls, eval_str=True).items():
            if (get_origin(annotation) or annotation) in _NO_FIELD:
                continue
            if name in _RESERVED:
                raise TypeError(f"{cls.__name__}.{name} would hide a member of every operation")
            fields[name] = declare(name, annotation, vars(cls).get(name, REQUIRED))
        cls.fields = fields
        cls.operand_fields = tuple(f for f in fields.values() if f.role in ("operand", "variadic"))
        cls.attribute_fields = {name: f for name, f in fields.items() if f.role == "attribute"}
        cls.region_fields = tuple(f for f in fields.values() if f.role == "region")
        for each in fields.values():
            setattr(cls, each.name, _reader(cls, each))

    def __init__(self, *positional: Any, **named: Any) -> None:
        fields = self.fields
        if len(positional) > len(fields) or (named and not named.keys() <= fields.keys()):
            raise TypeError(f"{self.name} takes {', '.join(fields) or 'nothing'}")
        slots: list[Any] = []
        properties, regions = {}, []
        for index, (name, each) in enumerate(fields.items()):
            value = positional[index] if index < len(positional) else named.get(name, each.default)
            if value is REQUIRED:
                raise TypeError(f"{self.name} needs {name}")
            if each.role == "operand":
                slots.append(value)
            elif each.codec:
                if value is not None and (each.default is REQUIRED or value != each.default):
                    properties[name] = encoded = each.codec.encode(value)
                    _check_attribute(each, encoded)
            elif each.role == "region":
                regions.append(value)
            else:
                slots += value
        operands, holes = split_slots(slots) if None in slots else (slots, {})
        initialize(self, operands, properties | holes)
        for region in regions:
            self.add_region(region)
        try:
            if len(operands) < len(slots):
                self._check_operands()
            types = self._inferred()
        except Exception:
            self.operands = []
            raise
        self.results = make_results(self, types)

    @classmethod
    @cache
    def dialect_name(cls) -> str:
        return super().dialect_name()

    def infer(self) -> Attribute | Sequence[Attribute]:
        """The type of the result, or of each result. Use `require` for what must hold."""
        raise NotImplementedError(f"{self.name} has no type rule")

    @property
    def slots(self) -> list[Value | None]:
        """The operands by position, with None for an omitted one that is followed by another."""
        slots: list[Value | None] = [*operands_of(self)]
        if "absent" in self.properties:
            for position in _decoder(ABSENT)(self):
                slots.insert(position, None)
        return slots

    @property
    def full_precision(self) -> bool:
        """Whether it must read, compute and give float32 where the runtime prefers 16 bits."""
        return FULL_PRECISION in self.attributes

    def keep_full_precision(self) -> None:
        self.attributes[FULL_PRECISION] = _MARK

    def settings(self) -> dict[str, Any]:
        """Every attribute by name, defaults included."""
        return {name: getattr(self, name) for name in self.attribute_fields}

    def but(self, **changes: Any) -> Self:
        """A new op like this one, with some operands or attributes changed."""
        return type(self)(**{name: getattr(self, name) for name in self.fields} | changes)

    def verify_(self) -> None:
        """Parsing and cloning bypass the constructor, so check all that it would."""
        for name, attribute in self.properties.items():
            each = ABSENT if name == "absent" else self.attribute_fields.get(name)
            if each is None:
                known = ", ".join(self.attribute_fields) or "none"
                raise VerifyException(f"has no attribute {name!r} (its attributes: {known})")
            _check_attribute(each, attribute)
        for name in self.attributes:
            if name == FULL_PRECISION:
                continue
            if meant := next((each for each in self.fields if are_alike(each, name)), None):
                role = "attribute" if meant in self.attribute_fields else "operand or region"
                raise VerifyException(
                    f"would ignore {name!r} here; give it as its {role} {meant!r}"
                )
        for name, each in self.attribute_fields.items():
            if each.default is REQUIRED and name not in self.properties:
                raise VerifyException(f"needs the attribute {name!r}")
        if len(self.regions) != len(self.region_fields):
            raise VerifyException(f"needs {len(self.region_fields)} regions")
        self._check_operands()
        inferred = self._inferred()
        if len(inferred) != len(self.results) or not all(map(compatible, inferred, self.results)):
            gives, has = (", ".join(map(describe, side)) for side in (inferred, self.results))
            raise VerifyException(f"gives {gives}, but is declared to give {has}")

    def _inferred(self) -> Sequence[Attribute]:
        types: Any = self.infer()
        if isinstance(types, (list, tuple)):
            return types
        if Attribute not in type(types).__mro__:  # `isinstance` is slow for an abstract class
            raise VerifyException(f"the infer() of {self.name} must return a type, such as x.type")
        return [types]

    def _check_operands(self) -> None:
        slots, fields = self.slots, self.operand_fields
        if len(slots) == len(fields) and "absent" not in self.properties:
            return
        if len(slots) > len(fields):
            require(
                fields and fields[-1].role == "variadic", f"takes {len(fields)} operands at most"
            )
        for position, each in enumerate(fields):
            absent = position >= len(slots) or slots[position] is None
            if absent and each.role == "operand" and each.default is REQUIRED:
                raise VerifyException(f"needs the operand {each.name!r}")

    def print(self, printer: Printer) -> None:
        from pycomp.dialects.core import syntax

        syntax.print_op(self, printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        from pycomp.dialects.core import syntax

        return syntax.parse_op(cls, parser)


def _check_attribute(each: Field, attribute: Attribute) -> None:
    if each.codec and not each.codec.accepts(attribute):
        raise VerifyException(f"{each.name} must be {each.codec.description}, not {attribute}")


def _decoder(each: Field) -> Callable[[Op], Any]:
    assert each.codec
    name, default, decode = each.name, each.default, each.codec.decode
    return lambda op: decode(op.properties[name]) if name in op.properties else default


def _reader(cls: type[Op], each: Field) -> property:
    if each.role == "region":
        index = cls.region_fields.index(each)
        return property(lambda op: op.regions[index])
    if each.role == "attribute":
        stored = _decoder(each)
        if FROM_END in each.metadata:
            first = operand_reader(0)
            return property(lambda op: _from_start(stored(op), rank(first(op))))
        return property(stored)
    index = cls.operand_fields.index(each)
    if each.role == "variadic":
        return property(lambda op: tuple(op.slots[index:]))
    if all(before.default is REQUIRED for before in cls.operand_fields[: index + 1]):
        return property(operand_reader(index))
    return property(lambda op: slots[index] if index < len(slots := op.slots) else None)


def _from_start(axes: int | tuple[int, ...] | None, rank: int) -> int | tuple[int, ...] | None:
    if isinstance(axes, tuple):
        return tuple(normalize_axis(axis, rank) for axis in axes)
    return None if axes is None else normalize_axis(axes, rank)
