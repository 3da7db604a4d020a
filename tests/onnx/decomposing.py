"""Tables of one-op cases, and the checks that each of them gets."""

import copy
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from onnx import helper

from pycomp.compiler.formats.onnx.graphs import subgraphs
from pycomp.dialects.core.errors import collect_warnings
from pycomp.dialects.core.verify import verify
from pycomp.passes.decompose import decompose
from pycomp.passes.rewrite import sweep
from tests.support import assert_close, assert_matches, compiled, feeds, node, reference, run


class Live(NamedTuple):
    """An operand that is an input of the model, with the array to feed."""

    array: np.ndarray


class Case(NamedTuple):
    model: onnx.ModelProto
    inputs: dict[str, np.ndarray]
    known: list[np.ndarray] | None = None
    """The outputs, where onnxruntime lacks the op or its type."""

    @property
    def expected(self) -> list[np.ndarray]:
        return self.known or reference(self.model, self.inputs)


def live(values, dtype=None) -> Live:
    return Live(np.asarray(values, dtype))


def case(op_type: str, *operands, expected=None, **attributes) -> Case:
    """As `support.node`; an operand may also be `live`."""

    def declared(array: np.ndarray) -> str:
        name = onnx.TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(array.dtype)).lower()
        return f"{name}{list(array.shape) or ''}"

    given = {f"x{i}": each.array for i, each in enumerate(operands) if isinstance(each, Live)}
    typed = (declared(each.array) if isinstance(each, Live) else each for each in operands)
    model = node(op_type, *typed, **attributes)
    return Case(model, feeds(model, given), None if expected is None else [np.asarray(expected)])


def each_of(cases: list[Case]):
    names = [each.model.graph.node[-1].op_type for each in cases]
    return pytest.mark.parametrize("case", cases, ids=[f"{n}-{i}" for i, n in enumerate(names)])


def decomposed(model: onnx.ModelProto):
    """The IR as a target with the fewest ops would get it."""
    module = compiled(model)
    with collect_warnings():
        sweep(decompose, module)
    verify(module)
    return module


def assert_right_whole_and_in_parts(case: Case) -> None:
    expected = case.expected
    for module in (compiled(case.model), decomposed(case.model)):
        assert_close(run(module, case.inputs, "numpy"), expected, _tolerance(expected))


def _tolerance(expected: list[np.ndarray]) -> float | None:
    return None if expected[0].dtype == np.float16 else 2e-6


def assert_right_on(target: str, cases: list[Case]) -> None:
    """The cases run side by side as one model for each opset, since runtimes are slow to start."""
    for opset in sorted({each.model.opset_import[0].version for each in cases}):
        merged, inputs, expected = onnx.ModelProto(), {}, []
        for index, each in enumerate(cases):
            if each.model.opset_import[0].version == opset:
                part = copy.deepcopy(each.model)
                _rename(part.graph, f"case{index}_")
                if merged.opset_import:
                    part.ClearField("opset_import")
                merged.MergeFrom(part)
                inputs |= {f"case{index}_{name}": array for name, array in each.inputs.items()}
                expected += each.expected
        assert_matches(merged, target, inputs, expected=expected)


def _rename(graph: onnx.GraphProto, prefix: str) -> None:
    for value in (*graph.input, *graph.output, *graph.initializer):
        value.name = prefix + value.name
    for each in graph.node:
        for names in (each.input, each.output):
            names[:] = [name and prefix + name for name in names]
        for inner in subgraphs(each):
            _rename(inner, prefix)
