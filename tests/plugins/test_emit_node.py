"""A rule emits ONNX ops by name. The expected values are those of ONNX's own node tests."""

import numpy as np
import pytest
from onnx import helper
from onnx.numpy_helper import to_array

from pycomp import emit_node
from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT16, Unsupported, dtype, program, shape
from pycomp.dialects.onnx.interpreter import interpret
from pycomp.passes.rewrite import Rules, sweep
from tests.conformance.cases import cases_by_op
from tests.conformance.table import classless
from tests.support import compiled, model, op_names


def builder(x="float[n,3,4]"):
    module = compiled(model("y = Relu(x)", x=x))
    block = program.body(module)
    return onnx.Builder(block.last_op), block.args[0], module


def test_every_op_without_a_class_gives_what_its_node_test_expects():
    tried = 0
    for op_type in classless():
        cases = (case for case in cases_by_op().get(op_type, ()) if case.compile("numpy")[0])
        if (case := next(cases, None)) is None:
            continue
        module, (node,) = case.compile("numpy")[0], case.model.graph.node
        emit = onnx.Builder(end := program.body(module).last_op)
        given = {port.name: port.value for port in program.inputs(module)}
        given |= {each.name: to_array(each) for each in case.model.graph.initializer}
        end.operands = emit_node(
            emit,
            op_type,
            *map(given.get, node.input),
            outputs=len(node.output),
            opset=case.model.opset_import[0].version,
            **{each.name: _setting(each) for each in node.attribute},
        )
        got = interpret(module, list(case.inputs.values()))
        for actual, expected in zip(got, case.outputs, strict=True):
            np.testing.assert_allclose(actual, expected, 1e-3, 1e-4, err_msg=case.name)
        tried += 1
    assert tried > 35


def _setting(attribute):
    value = helper.get_attribute_value(attribute)
    return to_array(value) if attribute.type == attribute.TENSOR else value


def test_numbers_sizes_and_spellings():
    emit, x, _ = builder("float16[n,3,4]")
    n = shape(x)[0]
    assert shape(emit_node(emit, "Flatten", x, axis=2)) == (3 * n, 4)
    rows = emit_node(emit, "Reshape", x, [n, 12])
    assert shape(emit_node(emit, "Gemm", rows, rows, trans_b=True, alpha=2)) == (n, n)
    assert dtype(emit_node(emit, "Clip", x, None, 6.0)) is FLOAT16
    assert shape(emit_node(emit, "Unsqueeze", x, axes=[0], opset=11)) == (1, n, 3, 4)
    assert shape(emit_node(emit, "QuickGelu", x, domain="com.microsoft")) == shape(x)


@pytest.mark.parametrize(
    ("op_type", "attributes", "error", "words"),
    [
        ("Flaten", {}, ValueError, "Did you mean 'Flatten'"),
        ("Flatten", {"axes": 1}, ValueError, "no attribute 'axes'"),
        ("Flatten", {"axis": 1.5}, ValueError, "must be INT"),
        ("Flatten", {"axis": 9}, ValueError, "Flatten: "),
        ("Cast", {"to": 8}, Unsupported, "strings"),
    ],
)
def test_mistakes_and_refusals(op_type, attributes, error, words):
    emit, x, _ = builder()
    with pytest.raises(error, match=words):
        emit_node(emit, op_type, x, **attributes)


def test_a_rule_that_declines_leaves_nothing_and_one_that_applies_keeps_the_node():
    module, rules = builder()[2], Rules()

    @rules
    def declines(op: onnx.Relu, emit: onnx.Builder):
        return emit_node(emit, "Cast", emit_node(emit, "Swish", op.input), to=8)

    sweep(rules, module)
    assert op_names(module) == ["onnx.Relu"]

    @rules
    def applies(op: onnx.Relu, emit: onnx.Builder):
        return emit_node(emit, "Sum", op.input, op.input, op.input)

    sweep(rules, module)
    *ops, _ = program.body(module).ops
    assert [(op.name, program.node_of(op).name) for op in ops] == [("onnx.Add", "y")] * 2
