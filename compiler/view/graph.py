"""What the page shows of a program, as plain data."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Any, NotRequired, TypedDict

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation

from pycomp.compiler.formats.onnx.reader import pb
from pycomp.compiler.view.values import value_names
from pycomp.dialects.core import (
    ConstantOp,
    Diagnostic,
    Op,
    Shape,
    TensorData,
    Value,
    constant,
    describe,
    dtype,
    program,
    shape,
)
from pycomp.dialects.core.errors import Node
from pycomp.dialects.core.types import is_ranked
from pycomp.dialects.onnx import Opaque, Sizes
from pycomp.passes.quantize.report import Report

_SHOWN_ELEMENTS = 8
_LONGEST_SIZE = 10
_LONGEST_TEXT = 400
_LAYER = re.compile("conv(?!ert)|matmul|gemm|innerproduct|gather|embed", re.IGNORECASE)


class Operand(TypedDict):
    name: str
    type: str
    label: str
    """Its sizes for an edge, or what a constant is at a glance."""
    source: NotRequired[int]
    """The box that gives it. A constant has none: it is shown in the boxes that use it."""
    values: NotRequired[str]


class Box(TypedDict):
    kind: str
    """`input`, `output`, `op` or `opaque`."""
    title: str
    operands: list[Operand]
    results: list[str]
    nodes: list[Node]
    """The ONNX nodes or the port that it stands for."""
    op: NotRequired[str]
    refused: NotRequired[list[str]]
    """Why the pipeline refuses it."""
    quantized: NotRequired[tuple[str, float | None]]
    """A layer's form, and the error of the outputs if it alone is quantized."""
    inside: NotRequired[str]
    attributes: NotRequired[list[tuple[str, str]]]


class Refusal(TypedDict):
    nodes: Sequence[Node]
    reason: str


class Picture(TypedDict):
    title: str
    boxes: list[Box]
    """Each after those that it reads. A port lies next to the op that first reads or gives it."""
    values: list[tuple[Node, list[str]]]
    """The names of the nodes' values in the ONNX file."""
    refusals: list[Refusal]


def picture(module: ModuleOp, title: str) -> Picture:
    return Picture(title=title, boxes=_Boxes(module).boxes, values=[], refusals=[])


def name_values(picture: Picture, graph: pb.GraphProto) -> None:
    drawn = {node for box in picture["boxes"] for node in box["nodes"]}
    picture["values"] = list(value_names(graph, drawn).items())


def mark_refused(picture: Picture, diagnostics: Sequence[Diagnostic]) -> None:
    reasons: dict[Node, list[str]] = {}
    for each in diagnostics:
        reason = f"{each.message}\n{each.hint}".strip()
        nodes = [each.port] if each.port else each.nodes
        picture["refusals"].append(Refusal(nodes=nodes, reason=reason))
        for node in nodes:
            reasons.setdefault(node, []).append(reason)
    for box in picture["boxes"]:
        if own := [reason for node in box["nodes"] for reason in reasons.get(node, ())]:
            box["refused"] = list(dict.fromkeys(own))


def mark_quantized(picture: Picture, report: Report) -> None:
    """Only the layers: the ops that round their inputs stand for the same nodes."""
    layers = {Node(each.node, each.op_type): each for each in report.layers}
    for box in picture["boxes"]:
        own = [layers[node] for node in box["nodes"] if node in layers]
        if own and _LAYER.search(box["title"]):
            box["quantized"] = own[0].form, own[0].error


class _Boxes:
    def __init__(self, module: ModuleOp) -> None:
        self.boxes: list[Box] = []
        self._sources: dict[Value, int] = {}
        self._inputs = {port.value: port.name for port in program.inputs(module)}
        self._outputs: dict[Value, list[str]] = {}
        for port in program.outputs(module):
            self._outputs.setdefault(port.value, []).append(port.name)
        block = program.body(module)
        for op in list(block.ops)[:-1]:
            self._add_op(op, "")
        for argument in block.args:
            self._source(argument)
        for value in list(self._outputs):
            self._add_outputs(value)

    def _add(self, box: Box, *gives: Value) -> None:
        self._sources.update(dict.fromkeys(gives, len(self.boxes)))
        self.boxes.append(box)

    def _source(self, value: Value) -> int:
        if value not in self._sources:
            self._add(_port("input", self._inputs[value], [], [describe(value)]), value)
        return self._sources[value]

    def _add_outputs(self, value: Value) -> None:
        for name in self._outputs.pop(value, ()):
            self._add(_port("output", name, [self._operand("value", value)], []))

    def _add_op(self, op: Operation, inside: str) -> None:
        if isinstance(op, ConstantOp) or _is_plain_sizes(op):
            return
        title = op.op_type if isinstance(op, Opaque) else op.name.partition(".")[2]
        operands = [self._operand(*each) for each in _named_operands(op)]
        names = [each.name for each in op.region_fields] if isinstance(op, Op) else []
        for index, region in enumerate(op.regions):
            name = names[index] if names else f"region {index}"
            for block in region.blocks:
                self._add_block(block, f"{name} of {title}")
                operands.append(Operand(name=name, type="", label=name, source=len(self.boxes) - 1))
        kind = "opaque" if isinstance(op, Opaque) else "op"
        results, nodes = list(map(describe, op.results)), program.nodes_of(op)
        box = Box(kind=kind, title=title, operands=operands, results=results, nodes=nodes)
        box["op"], box["attributes"] = op.name, []
        for name, value in _settings(op):
            if isinstance(value, TensorData):
                operands.append(_constant(name, value))
            else:
                box["attributes"].append((name, _spell(value)[:_LONGEST_TEXT]))
        if inside:
            box["inside"] = inside
        self._add(box, *op.results)
        for result in op.results:
            self._add_outputs(result)

    def _add_block(self, block: Block, inside: str) -> None:
        for value in block.args:
            title, types = f"argument {value.index}", [describe(value)]
            box = Box(kind="op", title=title, operands=[], results=types, nodes=[], inside=inside)
            self._add(box, value)
        for op in block.ops:
            self._add_op(op, inside)

    def _operand(self, name: str, value: Value) -> Operand:
        if (data := constant(value)) is not None:
            return _constant(name, data)
        if isinstance(op := value.owner, Sizes) and _is_plain_sizes(op):
            sizes = _spell(op.values)
            return Operand(name=name, type=describe(value), label=f"= {sizes}", values=sizes)
        label = _sizes(shape(value)) or str(dtype(value)) if is_ranked(value) else "?"
        return Operand(name=name, type=describe(value), label=label, source=self._source(value))


def _port(side: str, name: str, operands: list[Operand], results: list[str]) -> Box:
    return Box(kind=side, title=name, operands=operands, results=results, nodes=[Node(name, side)])


def _is_plain_sizes(op: Operation) -> bool:
    """Sizes of the inputs read best as constants do, in the boxes that use them."""
    return isinstance(op, Sizes) and not op.witnesses


def _named_operands(op: Operation) -> Iterator[tuple[str, Value]]:
    if not isinstance(op, Op):
        yield from ((str(index), value) for index, value in enumerate(op.operands))
        return
    for index, value in enumerate(op.slots):
        if value is not None:
            yield op.operand_fields[min(index, len(op.operand_fields) - 1)].name, value


def _settings(op: Operation) -> list[tuple[str, Any]]:
    if isinstance(op, Opaque):
        return [("domain", op.op_domain or "ai.onnx"), ("opset", op.opset), ("reason", op.reason)]
    settings = op.settings() if isinstance(op, Op) else op.properties
    return [each for each in {**settings, **op.attributes}.items() if each[1] is not None]


def _constant(name: str, data: TensorData) -> Operand:
    type = f"{data.dtype}{list(data.shape)}"
    operand = Operand(name=name, type=type, label=f"<{_sizes(data.shape)}>")
    if data.is_small:
        shown = ", ".join(map(_number, data.array().reshape(-1)[:_SHOWN_ELEMENTS].tolist()))
        operand["values"] = shown + ", ..." * (data.size > _SHOWN_ELEMENTS)
        if data.size == 1:
            operand["label"] = f"= {shown}"
        elif data.size <= _SHOWN_ELEMENTS and len(data.shape) == 1 and data.dtype.is_integer:
            operand["label"] = f"= [{shown}]"
    return operand


def _number(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _sizes(dims: Shape) -> str:
    """Long names are cut, since they would widen the whole drawing. Hovering shows them whole."""
    texts = (f"({dim})" if " + " in str(dim) else str(dim) for dim in dims)
    short = (
        t if len(t) <= _LONGEST_SIZE else f"{t[: _LONGEST_SIZE - 2]}\N{HORIZONTAL ELLIPSIS}"
        for t in texts
    )
    return "\N{MULTIPLICATION SIGN}".join(short)


def _spell(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_spell, value))}]"
    return value.name if isinstance(value, Enum) else str(value)
