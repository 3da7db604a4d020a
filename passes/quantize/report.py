"""What quantizing did, and what it cost. It stands on the module, so it outlasts the lowering."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xdsl.dialects.builtin import (
    ArrayAttr,
    BoolAttr,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    f64,
)
from xdsl.ir import Attribute

from pycomp.dialects.core import CompileError, Diagnostic
from pycomp.passes.loss import QUANTIZATION


class LayerReport(NamedTuple):
    node: str
    op_type: str
    form: str
    """One of "int8", "int8 weights", "int4 weights", or "float" if `max_error` has left it so."""
    error: float | None = None
    """That of the worst output, with this layer alone quantized. None without samples."""


@dataclass(frozen=True)
class Report:
    layers: Sequence[LayerReport]
    """Those that hurt most come first."""
    float_bytes: int
    """The size of all constants before quantizing."""
    errors: Mapping[str, float] = field(default_factory=dict)
    """Of each output: its distance from the float model's, over its spread."""
    samples: int = 0
    """How many the errors were measured on."""
    unseen: bool = False
    """Whether calibration did without those."""


def set_report(module: ModuleOp, report: Report) -> None:
    module.attributes[QUANTIZATION] = _encoded(vars(report))


def report_of(module: ModuleOp) -> Report | None:
    if QUANTIZATION not in module.attributes:
        return None
    try:
        entries = _decoded(module.attributes[QUANTIZATION])
        layers = [LayerReport(*each) for each in entries["layers"]]
        return Report(**entries | {"layers": layers, "unseen": bool(entries["unseen"])})
    except (AttributeError, KeyError, TypeError):
        message = f"{QUANTIZATION} is not as the quantizer writes it"
        raise CompileError(Diagnostic(message, hint="Remove it.", code="invalid-ir")) from None


def _encoded(value: object) -> Attribute:
    match value:
        case bool():
            return BoolAttr.from_bool(value)
        case int():
            return IntegerAttr(value, 64)
        case float():
            return FloatAttr(value, f64)
        case str():
            return StringAttr(value)
        case Mapping():
            return DictionaryAttr({key: _encoded(each) for key, each in value.items()})
    assert isinstance(value, Sequence)
    return ArrayAttr(_encoded(each) for each in value if each is not None)


def _decoded(attribute: Any) -> Any:
    match attribute:
        case DictionaryAttr():
            return {key: _decoded(each) for key, each in attribute.data.items()}
        case ArrayAttr():
            return list(map(_decoded, attribute.data))
        case IntegerAttr() | FloatAttr():
            return attribute.value.data
    return attribute.data
