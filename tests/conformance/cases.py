"""ONNX's own node tests, with weights and settings made constants, as real models have them."""

import re
import warnings
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

from pycomp.compiler import api
from pycomp.compiler.check.compare import difference
from pycomp.dialects.core import CompileError
from pycomp.dialects.core.errors import collect_warnings
from tests.support import run

_HAS_WEIGHTS = re.compile("Conv|Gemm|Normaliz|RNN|GRU|LSTM|PRelu|uantize|QLinear|Integer|STFT")
"""Ops whose inputs after the first are all constants in practice."""
_HAS_NO_DATA = re.compile("Range|ConstantOfShape|Window|MelWeightMatrix|AffineGrid")
_DATA = {"indices", "X", "Y", "grid", "V", "attn_mask", "past_value", "write_indices"} | {
    *("cond", "v_initial", "initial_state_and_scan_inputs", "target", "labels", "I"),
}
"""Inputs that vary although their type is not that of the first."""


class Case(NamedTuple):
    name: str
    model: onnx.ModelProto
    inputs: dict[str, np.ndarray]
    outputs: list[np.ndarray]

    def compile(self, target: str):
        """The IR, or None if it is refused, and whether a type was narrowed."""
        with collect_warnings() as warned:
            try:
                module = api.load(self.model)
                if target != "numpy":
                    api.run_passes(module, f"onnx-to-{target}")
                elif any(op.name == "onnx.Opaque" for op in module.walk()):
                    return None, False
            except CompileError as error:
                if {each.code for each in error.diagnostics} != {"unsupported"}:
                    raise
                return None, False
        return module, any(each.code == "narrowing" for each in warned)

    def verdict(self, target: str) -> tuple[str, str]:
        """One of "right", "refused", "narrowed" and "wrong", and how the outputs differ."""
        module, narrows = self.compile(target)
        if module is None:
            return "refused", ""
        if not (fault := self.fault(run(module, self.inputs, target))):
            return "right", ""
        return "narrowed" if narrows and self.needs_wide_types() else "wrong", fault

    def fault(self, outputs) -> str:
        pairs = zip(outputs, self.outputs, strict=True)
        return next(filter(None, (difference(*pair).fault for pair in pairs)), "")

    def needs_wide_types(self) -> bool:
        """Whether its data hold float64, or integers that float32 does not."""
        return any(
            a.dtype == np.float64 or (a.dtype.kind in "iu" and (abs(a / 2**24) > 1).any())
            for a in (*self.inputs.values(), *self.outputs)
        )


@cache
def cases_by_op() -> dict[str, list[Case]]:
    """The tests of one standard op, whose data are of numpy's own types."""
    with warnings.catch_warnings(action="ignore"):
        tests = load_model_tests(kind="node")
    found = defaultdict(list)
    for test in sorted(tests, key=lambda test: test.name):
        node, *others = test.model.graph.node
        if not (others or node.domain or "_expanded" in test.name) and (case := _frozen(test)):
            found[node.op_type].append(case)
    del found["Bernoulli"]  # what its tests expect is one random draw
    return dict(sorted(found.items()))


def _frozen(test) -> Case | None:
    model = onnx.ModelProto()
    model.CopyFrom(test.model)
    graph = model.graph
    if not all(port.type.HasField("tensor_type") for port in (*graph.input, *graph.output)):
        return None
    given, outputs = (list(map(_array, side)) for side in test.data_sets[0])
    arrays = dict(zip((port.name for port in graph.input), given, strict=True))
    varying = _varying(graph.node[0])
    inputs = {name: array for name, array in arrays.items() if name in varying}
    if not all(
        a.dtype.kind in "biuf" and a.dtype.isbuiltin == 1 for a in (*inputs.values(), *outputs)
    ):
        return None
    for port in [port for port in graph.input if port.name not in inputs]:
        graph.initializer.append(numpy_helper.from_array(arrays[port.name], port.name))
        graph.input.remove(port)
    model.ir_version = max(model.ir_version, 4)  # before, initializers had to be inputs
    return Case(test.name, model, inputs, outputs)


def _array(value) -> np.ndarray:
    return (
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    )


def _varying(node: onnx.NodeProto) -> set[str]:
    if _HAS_NO_DATA.search(node.op_type):
        return set()
    if _HAS_WEIGHTS.search(node.op_type):
        return set(node.input[:1])
    formals = onnx.defs.get_schema(node.op_type).inputs
    declared = (formals[min(index, len(formals) - 1)] for index in range(len(node.input)))
    return {
        name
        for name, formal in zip(node.input, declared, strict=True)
        if formal.name in _DATA or formal.type_str == formals[0].type_str != "tensor(int64)"
    } | set(node.input[:1] if node.op_type != "Loop" else ())
