"""RNN, GRU and LSTM, without the operands and attributes that change nothing."""

from collections.abc import Sequence
from typing import Any

from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import Value, producer, rank, require, scalar, shape
from pycomp.dialects.onnx.recurrent import ACTIVATIONS

_KINDS: dict[str, type[onnx.Recurrent]] = {"RNN": onnx.RNN, "GRU": onnx.GRU, "LSTM": onnx.LSTM}
_SPELLINGS = {name.lower(): name for name in ACTIVATIONS}


@converts(*_KINDS)
def recurrent(node: OnnxNode, emit: onnx.Builder) -> Sequence[Value]:
    kind, batch_first = _KINDS[node.op_type], node.get("layout", 0)
    require(all(rank(node.input(i)) == 3 for i in range(3)), "X, W and R must have three axes")
    operands: dict[str, Any] = {
        field.name: node.optional(i) for i, field in enumerate(kind.operand_fields)
    }
    for name, value in operands.items():
        if name in ("initial_h", "initial_c", "peepholes") and _is_zero(value):
            operands[name] = None
        elif value and batch_first and name in ("input", "initial_h", "initial_c"):
            operands[name] = emit.transpose(value, (1, 0, 2))
    if scalar(operands["sequence_lens"]) == shape(node.input(0))[1 if batch_first else 0]:
        operands["sequence_lens"] = None
    y, *states = emit.results(kind(**operands, **_settings(node, kind)))
    if batch_first:
        return [emit.transpose(y, (2, 0, 1, 3)), *(emit.transpose(s, (1, 0, 2)) for s in states)]
    return [y, *states]


def _is_zero(value: Value | None) -> bool:
    spread = producer(value, onnx.Expand)
    return scalar(spread.input if spread else value) == 0


def _settings(node: OnnxNode, kind: type[onnx.Recurrent]) -> dict[str, Any]:
    settings: dict[str, Any] = {name: node.get(name) for name in kind.attribute_fields}
    settings["hidden_size"] = settings["hidden_size"] or int(shape(node.input(2))[2])
    usual = kind.default_activations * (2 if settings["direction"] == "bidirectional" else 1)
    names = tuple(_SPELLINGS.get(name.lower(), name) for name in settings["activations"] or usual)
    # RNN's default lists two activations, whatever the direction.
    settings["activations"] = None if names[: len(usual)] == usual else names[: len(usual)]
    return {name: value for name, value in settings.items() if value is not None}
