"""Sequences and optionals. They exist only while importing, as lists of values."""

from collections.abc import Sequence

from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.node import Imported, OnnxNode, Tensors
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    BOOL,
    INT64,
    Unsupported,
    Value,
    constant,
    producer,
    rank,
    require,
    shape,
    supported,
)
from pycomp.dialects.core.shapes import normalize_axis
from pycomp.dialects.core.types import is_tensor

MAX_PARTS = 1 << 16


def _items(node: OnnxNode) -> list[Value]:
    sequence = node.imported(0)
    if not isinstance(sequence, Tensors):
        raise Unsupported("the length of its sequence is not known while compiling")
    return list(sequence.items)


def _operand(node: OnnxNode, index: int) -> Value | None:
    """A tensor among inputs that are not all tensors."""
    imported = node.imported(index)
    return None if imported is None else node.scope.as_value(imported)


def _position(node: OnnxNode, index: int, length: int, last: int) -> int:
    """A place in a sequence, from 0 to `last`, which is also the default."""
    place = last
    if (given := _operand(node, index)) is not None:
        if (data := constant(given)) is None:
            raise Unsupported("its position is not known while compiling")
        place = int(data.array().item())
    require(-length <= place <= last and last >= 0, f"{length} tensors have no position {place}")
    return place + length if place < 0 else place


@converts("SequenceEmpty")
def empty(node: OnnxNode, emit: onnx.Builder) -> Tensors:
    node.ignore("dtype")
    return Tensors(())


@converts("SequenceConstruct")
def construct(node: OnnxNode, emit: onnx.Builder) -> Tensors:
    return Tensors(tuple(node.all_inputs()))


@converts("SequenceLength")
def length(node: OnnxNode, emit: onnx.Builder) -> Value:
    return emit.constant(len(_items(node)), INT64)


@converts("SequenceAt")
def at(node: OnnxNode, emit: onnx.Builder) -> Value:
    items, place = _items(node), _operand(node, 1)
    if place and constant(place) is None and len({item.type for item in items}) == 1:
        return emit.gather(_stacked(emit, items, 0), emit.reshape(place, ()))
    return items[_position(node, 1, len(items), len(items) - 1)]


@converts("SequenceInsert")
def insert(node: OnnxNode, emit: onnx.Builder) -> Tensors:
    items = _items(node)
    items.insert(_position(node, 2, len(items), len(items)), _operand(node, 1) or node.input(1))
    return Tensors(tuple(items))


@converts("SequenceErase")
def erase(node: OnnxNode, emit: onnx.Builder) -> Tensors:
    items = _items(node)
    del items[_position(node, 1, len(items), len(items) - 1)]
    return Tensors(tuple(items))


@converts("SplitToSequence")
def split(node: OnnxNode, emit: onnx.Builder) -> Tensors:
    x, given, keepdims = node.input(0), node.optional(1), node.get("keepdims", True)
    axis = normalize_axis(node.get("axis", 0), rank(x))
    if given is not None and rank(given):
        return Tensors(tuple(emit.results(onnx.Split(x, given, axis=axis))))
    (step,) = map(int, onnx.known_sizes(given, "parts")) if given else (1,)
    require(step > 0, "the size of the parts must be positive")
    total = int(shape(x)[axis])
    supported(total <= MAX_PARTS * step, f"it has too many parts; the limit is {MAX_PARTS}")
    sizes = [min(step, total - start) for start in range(0, total, step)]
    parts = emit.split(x, sizes, axis) if sizes else ()
    return Tensors(tuple(part if given or keepdims else emit.squeeze(part, axis) for part in parts))


@converts("ConcatFromSequence")
def concat(node: OnnxNode, emit: onnx.Builder) -> Value:
    join = _stacked if node.get("new_axis") else onnx.Builder.concat
    return join(emit, _items(node), node["axis"])


def _stacked(emit: onnx.Builder, items: Sequence[Value], axis: int) -> Value:
    return emit.concat([emit.unsqueeze(item, axis) for item in items], axis)


@converts("SequenceMap")
def map_over(node: OnnxNode, emit: onnx.Builder) -> list[Tensors]:
    count = len(_items(node))
    operands = [node.imported(index) or node.input(index) for index in range(len(node.proto.input))]
    columns = [each.items if isinstance(each, Tensors) else (each,) * count for each in operands]
    require(all(len(column) == count for column in columns), "its sequences differ in length")
    rows = [node.inline("body", arguments) for arguments in zip(*columns, strict=True)]
    return [
        Tensors(tuple(node.scope.as_value(row[index]) for row in rows))
        for index in range(len(node["body"].output))
    ]


@converts("Optional", "OptionalGetElement")
def element(node: OnnxNode, emit: onnx.Builder) -> Imported:
    """An optional that has a value is that value. One that has none stays opaque."""
    node.ignore("type")
    value = node.imported(0)
    if value is None or not _is_present(value):
        raise Unsupported("its optional may be empty, and targets have no optionals")
    return value


@converts("OptionalHasElement")
def has_element(node: OnnxNode, emit: onnx.Builder) -> Value:
    value = node.imported(0)
    if isinstance(value, Value) and not is_tensor(value):
        maker = producer(value, onnx.Opaque)
        is_empty = maker and maker.op_type == "Optional" and not maker.operands
        supported(is_empty, "its optional is not known while compiling")
    return emit.constant(value is not None and _is_present(value), BOOL)


def _is_present(value: Imported) -> bool:
    return isinstance(value, Tensors) or is_tensor(value)
