"""Importing nodes as plugins' ops, with hints where a name or a domain nearly matches."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from xdsl.dialects.builtin import DictionaryAttr, StringAttr
from xdsl.utils.exceptions import VerifyException

from pycomp.compiler.formats.onnx import converters, graphs
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.compiler.formats.onnx.tensors import element_type
from pycomp.dialects import onnx
from pycomp.dialects.core import DType, Unsupported, Value
from pycomp.dialects.core.fields import Field, declare
from pycomp.dialects.onnx.base import SPELLINGS

_NEAR = 0.8
"""How alike two op types must be, as `difflib` measures it, to be taken for a misspelling."""


class CustomOps(dict[tuple[str, str], converters.Converter]):
    """The converters of plugins' ops, by domain and op type."""

    def __init__(self, kinds: Sequence[type[onnx.OnnxOp]] = ()) -> None:
        super().__init__({_key(k): partial(_convert, k) for k in kinds if k.states_domain()})
        self._kinds = kinds

    def unknown(self, domain: str, op_type: str) -> Unsupported:
        """Why a node has no converter, with the plugin's op that was probably meant for it."""
        reason = "pycomp does not support this op"
        if domain:
            reason = f"pycomp does not know this op of the domain {domain!r}"
        if (kind := self._nearest(op_type)) is None:
            return Unsupported(f"{reason}; a plugin can add it" if domain else reason)
        needs = []
        if _key(kind)[1] != op_type:
            needs.append(f'name = "{kind.dialect_name()}.{op_type}"')
        if _key(kind)[0] != domain or not kind.states_domain():
            needs.append(f'domain = "{domain}"')
        return Unsupported(f"{reason}; the plugin's {kind.name} would need {' and '.join(needs)}")

    def _nearest(self, op_type: str) -> type[onnx.OnnxOp] | None:
        from difflib import get_close_matches

        by_type = {_key(kind)[1].lower(): kind for kind in self._kinds}
        near = get_close_matches(op_type.lower(), by_type, 1, _NEAR)
        return by_type[near[0]] if near else None


def _key(kind: type[onnx.OnnxOp]) -> tuple[str, str]:
    return graphs.canonical_domain(kind.domain), kind.name.partition(".")[2]


def _convert(kind: type[onnx.OnnxOp], node: OnnxNode, emit: onnx.Builder) -> Sequence[Value]:
    fields, spellings = kind.attribute_fields, node.spellings(kind)
    if strays := node.unread.difference(spellings.values()):
        unused = [name for name in fields if name not in spellings]
        offer = f"; nothing fills its {', '.join(map(repr, unused))}" if unused else ""
        raise Unsupported(
            f"the plugin's {kind.name} has no field for the attribute {min(strays)!r}{offer}"
        )
    settings = {
        name: _fitted(value, fields[name], kind) for name, value in node.settings_of(kind).items()
    }
    op = kind(**node.operands_of(kind), **settings)
    if renamed := {field: StringAttr(name) for field, name in spellings.items() if field != name}:
        op.attributes[SPELLINGS] = DictionaryAttr(renamed)
    return emit.results(op)


def _fitted(value: Any, field: Field, kind: type[onnx.OnnxOp]) -> Any:
    """The attribute's value for this field. Refused if the field's type would alter it."""
    assert field.codec
    if isinstance(value, int) and field.codec is declare("", DType, None).codec:
        return element_type(value)
    try:
        encoded = field.codec.encode(value)
        if field.codec.accepts(encoded) and _is_same(field.codec.decode(encoded), value):
            return value
    except (TypeError, ValueError, AttributeError, VerifyException):
        pass
    wanted = f"{field.codec.description} for {field.name!r}"
    raise Unsupported(f"the plugin's {kind.name} takes {wanted}, but the node has {value!r}")


def _is_same(held: Any, given: Any) -> bool:
    return held == given or repr(held) == repr(given)  # the latter for NaN
