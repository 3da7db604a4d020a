"""Running the float program as if some of its plans were carried out."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from pycomp.dialects.core import Array, Value, program
from pycomp.dialects.onnx.interpreter import Rounding, interpret, variations
from pycomp.passes.analysis.layers import Layer
from pycomp.passes.calibration import Samples, held_out, naming
from pycomp.passes.progress import tracked
from pycomp.passes.quantize.errors import Reference
from pycomp.passes.quantize.plan import Plan

Planned = tuple[Layer, Plan]


class Errors(NamedTuple):
    squares: Array
    """[samples, outputs]"""
    worst_share: float
    """The largest difference of any element, over its output's largest value."""

    @property
    def outputs(self) -> Array:
        """The error of each."""
        return np.sqrt(self.squares.mean(0))

    @property
    def bound(self) -> float:
        """What the worst output's error is likely to stay below, on more inputs like these."""
        standard_errors = self.squares.std(0) / np.sqrt(max(len(self.squares) - 1, 1))
        return float(np.sqrt(self.squares.mean(0) + 2 * standard_errors).max(initial=0))

    def worst_samples(self, count: int) -> list[int]:
        return np.argsort(-self.squares.max(1, initial=0), kind="stable")[:count].tolist()


class Trial:
    """The samples that calibration did not see, or all if they are too few to spare any."""

    def __init__(self, module: ModuleOp, samples: Samples) -> None:
        self._module = module
        spared = held_out(len(samples))
        self.is_unseen = bool(spared)
        self.samples = [s for i, s in enumerate(samples.of(module)) if i in spared or not spared]
        names = [port.name for port in program.inputs(module)]
        masks = [
            dict(zip(names, s.arrays, strict=True)).get("attention_mask") for s in self.samples
        ]
        columns = zip(*self._outputs(None, "running in float"), strict=True)
        self._references = [Reference(column, masks) for column in columns]

    def errors(self, planned: Iterable[Planned]) -> Errors:
        """With these layers quantized."""
        squares, shares = [], [0.0]
        for index, outputs in enumerate(self._outputs(_rounding(planned), "measuring the error")):
            squares.append(self._squared(index, outputs))
            shares += map(Reference.worst_share, self._references, repeat(index), outputs)
        return Errors(np.array(squares), max(shares))

    def errors_of_each(self, planned: Sequence[Planned], chosen: Sequence[int]) -> Array:
        """[layers, outputs]: the errors with one layer alone quantized, on some of the samples."""
        roundings: Mapping[Operation, Rounding] = {p[0].op: _rounding([p]) for p in planned}
        squares = {op: np.zeros(len(self._references)) for op in roundings}
        for index in chosen:
            runs = variations(self._module, self.samples[index].arrays, roundings)
            with naming(self.samples[index]):
                for op, outputs in tracked(runs, "measuring each layer", len(planned)):
                    squares[op] += self._squared(index, outputs)
        return np.sqrt(np.array(list(squares.values())) / len(chosen))

    def _outputs(self, rounding: Rounding | None, doing: str) -> Iterable[list[Array]]:
        for sample in tracked(self.samples, doing, len(self.samples)):
            with naming(sample):
                outputs = interpret(self._module, sample.arrays, rounding=rounding)
            yield outputs

    def _squared(self, sample: int, outputs: Sequence[Array]) -> list[float]:
        pairs = zip(self._references, outputs, strict=True)
        return [reference.squared_error(sample, array) for reference, array in pairs]


def _rounding(planned: Iterable[Planned]) -> Rounding:
    by_op: dict[Operation, Planned] = {layer.op: (layer, plan) for layer, plan in planned}

    def rounding(op: Operation, value: Value, array: Array) -> Array:
        if op not in by_op:
            return array
        layer, plan = by_op[op]
        if value is op.operands[layer.weight_index]:
            return layer.as_operand(plan.weights(layer)) if plan.codes else array
        if value is layer.input:
            return plan.rounded(array, layer)
        if value is op.results[0] and plan.bias_change:
            return array + layer.along_channels(plan.bias_change.array())
        return array

    return rounding
