"""Generating random inputs that are valid for a model: indices in range, masks like real ones."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Array,
    CompileError,
    Value,
    constant,
    describe,
    dtype,
    program,
    rank,
    shape,
)
from pycomp.dialects.core.dims import substitute, symbols
from pycomp.dialects.core.dtypes import convert
from pycomp.dialects.core.types import is_ranked
from pycomp.dialects.onnx.least_sizes import with_room_for_windows

_MASK = re.compile(r"mask", re.IGNORECASE)
_OPEN_SIZES = ((2, 64), (1, 64), (1, 224))
"""Values to try for dynamic sizes, as (batch axis, any other axis)."""
_ABOVE_LEAST = 3
"""How many sizes to try from the minimum up, since a model may need more than its types show."""
_FEW = (1, 4)
"""The range for integers of unknown meaning: safe as a divisor and as a length."""


def candidates(module: ModuleOp, seed: int) -> Iterator[dict[str, Array]]:
    """Sets of inputs, to be tried in turn until the model gives finite results for one."""
    ports, least = program.inputs(module), _least_sizes(module)
    leading = symbols(shape(port.value)[0] for port in ports if rank(port.value) > 1)

    def size(name: str, usual: int) -> int:
        return usual if usual >= least[name] else least[name] + usual

    tried = _OPEN_SIZES if least else _OPEN_SIZES[:1]
    choices = [{name: size(name, pair[name not in leading]) for name in least} for pair in tried]
    return _drawn_at(choices, module, seed)


def smallest_candidates(module: ModuleOp, seed: int) -> Iterator[dict[str, Array]]:
    """As `candidates`, at the least sizes and just above. There are none if no size is open."""
    least = _least_sizes(module)
    choices = [{name: size + more for name, size in least.items()} for more in range(_ABOVE_LEAST)]
    return _drawn_at(choices if least else [], module, seed)


def drawn(module: ModuleOp, sizes: Mapping[str, int], seed: int) -> dict[str, Array]:
    """Inputs at these sizes. Other open ones are a little above their least."""
    others = {name: size + _ABOVE_LEAST for name, size in _least_sizes(module).items()}
    return next(_drawn_at([others | dict(sizes)], module, seed))


def indexed_size(value: Value) -> int | None:
    """The size of the table that an input indexes, if it does."""
    return min(_usage(value, {}).limits, default=None)


def _least_sizes(module: ModuleOp) -> dict[str, int]:
    """The smallest value worth trying for each dynamic size."""
    ports = program.inputs(module)
    for port in ports:
        if not is_ranked(port.value):
            raise CompileError(f"cannot draw the input {port.name!r}: it is {describe(port.value)}")
    least = with_room_for_windows(program.least_sizes(module), program.body(module).ops)
    names = symbols(dim for port in ports for dim in shape(port.value))
    return {name: max(least.get(name, 0), 1) for name in names}


def _drawn_at(
    choices: Sequence[Mapping[str, int]], module: ModuleOp, seed: int
) -> Iterator[dict[str, Array]]:
    ports = program.inputs(module)
    fixed = {name: data.array() for name, data in program.input_values(module).items()}
    for positive in (False, True):
        for sizes in choices:
            generator = np.random.default_rng(seed)
            yield {port.name: _draw(port, sizes, generator, positive) for port in ports} | fixed


def _draw(
    port: program.Port, sizes: Mapping[str, int], generator: np.random.Generator, positive: bool
) -> Array:
    element, dims = dtype(port.value), [int(substitute(d, sizes)) for d in shape(port.value)]
    limits, compared, steps = _usage(port.value, sizes)
    values: Array
    if steps:  # sequence lengths: descending, as PyTorch's packed sequences require
        lengths = np.linspace(min(steps), min(steps) / 2, math.prod(dims))
        values = np.ceil(lengths if lengths.size > 1 else lengths * 3 / 4).reshape(dims)
    elif limits:
        values = generator.integers(0, max(min(*limits, int(element.bounds[1])), 1), dims)
    elif _MASK.search(port.name) and dims:
        padding = np.linspace(dims[-1] // 4, dims[-1] // 2, math.prod(dims[:-1])).astype(int)
        values = np.arange(dims[-1]) < dims[-1] - padding.reshape(*dims[:-1], 1)  # no row is empty
    elif element.is_float:
        values = generator.uniform(0.1, 1, dims) if positive else generator.standard_normal(dims)
    elif element.is_integer and element.bits > 8:
        values = generator.choice(compared, dims) if compared else generator.integers(*_FEW, dims)
    else:
        low, high = map(int, element.bounds)
        values = generator.integers(low, high, dims, endpoint=True)
    return convert(np.asarray(values), element)


class _Usage(NamedTuple):
    """How the graph uses an input, which tells what values are valid for it."""

    limits: list[int]
    """The sizes of the axes that it indexes."""
    compared: list[int]
    """The integers that it is compared with."""
    steps: list[int]
    """The sizes of the sequences whose lengths it gives."""


def _usage(value: Value, sizes: Mapping[str, int]) -> _Usage:
    steps: list[int] = []
    limits: list[int] = []
    compared: set[int] = set()
    carriers = {value}
    waiting = [value]
    while waiting:
        for use in waiting.pop().uses:
            op, position = use.operation, use.index
            if position == 1 and (axes := _indexed_axes(op)):
                dims = (substitute(shape(op.operands[0])[axis], sizes) for axis in axes)
                limits += (dim for dim in dims if isinstance(dim, int))
            elif isinstance(op, onnx.Recurrent) and op.operands[position] is op.sequence_lens:
                if isinstance(count := substitute(shape(op.input)[0], sizes), int):
                    steps.append(count)
            elif isinstance(op, onnx.TopK) and position == 0:  # packing sorts the lengths
                waiting += {op.result} - carriers
                carriers.add(op.result)
            elif isinstance(op, onnx.Equal) and dtype(op.a).is_integer:
                if (other := constant(op.operands[1 - position])) is not None and other.is_small:
                    compared.update(other.array().reshape(-1).tolist())
            elif _passes_on(op, position):
                waiting += (result for result in op.results if result not in carriers)
                carriers.update(op.results)
    return _Usage(limits, sorted(compared), steps)


def _indexed_axes(op: object) -> range:
    match op:
        case onnx.Gather() | onnx.GatherElements() | onnx.ScatterElements():
            return range(op.axis, op.axis + 1)
        case onnx.GatherND() | onnx.ScatterND():
            first = op.batch_dims if isinstance(op, onnx.GatherND) else 0
            return range(first, first + int(shape(op.indices)[-1]))
    return range(0)


def _passes_on(op: object, position: int) -> bool:
    """Whether the op passes this operand's elements through to its result."""
    if isinstance(op, onnx.Where):
        return position > 0
    moves = isinstance(op, onnx.Movement | onnx.Cast | onnx.Clip) and position == 0
    return moves or isinstance(op, onnx.Concat)
