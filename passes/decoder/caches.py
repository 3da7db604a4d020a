"""Finding the key-value cache: inputs ("pasts") that are returned with new rows ("presents")."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, BlockArgument, Operation

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    CompileError,
    Diagnostic,
    Dim,
    Sym,
    Value,
    producer,
    program,
    rank,
    shape,
)
from pycomp.passes.rewrite.editing import erase_dead_code

TOKENS = 2
"""The axis along which a cache grows."""
BEAMS = "beam_idx"
"""The input that a batched decoder gains, by the name that generation libraries feed."""


class Cache(NamedTuple):
    """`present` is the input `past` with the rows `new` added."""

    name: str
    past: Value
    new: Value
    present: Value


def refusal(reason: str, op: Operation | None = None, hint: str = "") -> CompileError:
    node = program.node_of(op) if op else None
    hint = hint or "Compile it without --decoder."
    return CompileError(Diagnostic(f"--decoder cannot be used: {reason}", node, hint, "decoder"))


def keeps_state(module: ModuleOp) -> bool:
    return any(isinstance(op, onnx.CachedAttention) for op in program.body(module).ops)


def find_caches(module: ModuleOp) -> list[Cache]:
    """In the order in which the program computes them. Refuses if there is none."""
    block = program.body(module)
    names = {port.value: port.name for port in program.inputs(module)}
    outputs, caches = set(program.returned(block)), []
    for present in (value for op in block.ops for value in op.results if value in outputs):
        if parts := appended(present) or _written(present):
            caches.append(cache := Cache(names[parts[0]], *parts, present))
            join = producer(present, onnx.Concat)
            if join and (rank(present), join.axis) != (4, TOKENS):
                layout = "[batch, heads, tokens, size]"
                raise refusal(f"the cache {cache.name!r} is not laid out as {layout}", join)
    if not caches:
        raise _no_cache(module)
    if len({cache.past for cache in caches}) < len(caches):
        raise refusal("one input is the start of two caches")
    return caches


def logits_among(outputs: Sequence[Value], count: Dim) -> int | None:
    """The index of the first output that has a row for each of `count` new tokens."""
    return next((at for at, each in enumerate(outputs) if shape(each)[-2:-1] == (count,)), None)


def add_input(module: ModuleOp, name: str, type: Attribute) -> Value:
    block, inputs, outputs = program.body(module), program.inputs(module), program.outputs(module)
    if any(port.name == name for port in inputs):
        raise refusal(f"it needs an input {name!r}, and the model has one that means another thing")
    value = block.insert_arg(type, len(block.args))
    program.set_ports(module, [*inputs, program.Port(name, value, type)], outputs)
    return value


def drop_ports(module: ModuleOp, inputs: Collection[Value], outputs: Collection[Value]) -> None:
    """Remove these outputs, and these inputs, which nothing else may need."""
    block = program.body(module)
    before = program.inputs(module)
    left = [port for port in program.outputs(module) if port.value not in outputs]
    if not left:
        raise refusal("the model gives nothing but its cache")
    assert block.last_op is not None
    block.last_op.operands = [port.value for port in left]
    erase_dead_code(block)
    for (name, _, _), value in zip(before, block.args, strict=True):
        if value in inputs:
            if value.uses:
                raise refusal(f"the cache {name!r} is read by more than its attention")
            block.erase_arg(value)
    left = [port._replace(onnx_type=port.value.type) for port in left]
    program.set_ports(module, [port for port in before if port.value not in inputs], left)


def name_of(dim: Dim) -> str | None:
    return dim.factor if isinstance(dim, Sym) and isinstance(dim.factor, str) else None


def sources(values: Iterable[Value], ends: tuple[type[Operation], ...] = ()) -> set[Value]:
    """These values and all that they depend on. The search stops at ops of the classes `ends`."""
    found: set[Value] = set()
    waiting = list(values)
    while waiting:
        if (value := waiting.pop()) not in found:
            found.add(value)
            if (op := producer(value, Operation)) and not isinstance(op, ends):
                waiting += op.operands
    return found


def appended(present: Value) -> tuple[Value, Value] | None:
    """`(past, new)`, if the value is a Concat of a program input and new rows."""
    join = producer(present, onnx.Concat)
    if join is None or len(join.operands) != 2:
        return None
    past, new = join.operands
    return (past, new) if isinstance(past, BlockArgument) else None


def _written(present: Value) -> tuple[Value, Value] | None:
    """As `appended`, for GroupQueryAttention, whose import places rows by a one-hot MatMul."""
    if (choice := producer(present, onnx.Where)) is None or rank(present) != 4:
        return None
    padded, placed = producer(choice.x, onnx.Pad), producer(choice.y, onnx.MatMul)
    past = padded.operands[0] if padded else choice.x
    one_hot = producer(placed.a, onnx.Cast) if placed else None
    if not placed or not one_hot or not isinstance(past, BlockArgument):
        return None
    is_earlier = producer(choice.condition, onnx.Less)
    is_place = producer(one_hot.operands[0], onnx.Equal)
    return (past, placed.b) if is_earlier and is_place and is_earlier.a is is_place.a else None


def _no_cache(module: ModuleOp) -> CompileError:
    block = program.body(module)
    for op in block.ops:
        if isinstance(op, onnx.Opaque):  # it may be what hides the cache
            return CompileError(op.refusal())
    if branch := producer(program.returned(block)[-1], onnx.If):
        hint = "Choose the branch that has the cache, with --input-value."
        return refusal("the model's outputs come from an If", branch, hint)
    reason = "the model has no key-value cache: no output is an input with new rows at its end"
    hint = (
        "Export the model with its past keys and values as inputs (in optimum, the task "
        "text-generation-with-past), or compile it without --decoder."
    )
    return refusal(reason, hint=hint)
