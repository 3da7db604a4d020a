"""WebNN graphs as `onnx` ops, and so on any target. The browser says what the operators mean."""

import numpy as np
import pytest
from xdsl.context import Context

import pycomp
from pycomp.dialects import webnn
from pycomp.dialects.core import INT4, INT32, INT64, CompileError, program
from pycomp.dialects.onnx.interpreter import interpret
from pycomp.passes.from_webnn import WebNNToOnnx
from pycomp.passes.to_webnn import AdaptToBrowser
from pycomp.passes.to_webnn.profiles import CHROMIUM
from tests.support import assert_close, op_names, run
from tests.webnn.graphs import adapted, graph, write
from tests.webnn.operators import CALLS, OPERATORS, Fixed, call

each_call = pytest.mark.parametrize("each", CALLS, ids=lambda each: each.kind.name)


def interpreted(module, inputs):
    WebNNToOnnx().apply(Context(), module)
    return interpret(module, inputs)


def in_browser(module, inputs, site, folder):
    """Each graph needs a folder of its own, since the page keeps the modules that it has loaded."""
    folder.mkdir()
    write(module, folder)
    return site.run(folder, *inputs)


def test_every_operator_is_called():
    assert {each.kind for each in CALLS} == set(OPERATORS)


@each_call
def test_raising_and_adapting_keep_the_meaning(each, site, tmp_path):
    expected = in_browser(each.graph(), each.inputs, site, tmp_path / "written")
    assert_close(interpreted(each.graph(), each.inputs), expected)
    assert_close(in_browser(adapted(each.graph()), each.inputs, site, tmp_path / "a"), expected)


@pytest.fixture(scope="module")
def users():
    """For each operator, the calls that need it once they are adapted."""
    found = {kind: [each for each in CALLS if each.kind is kind] for kind in OPERATORS}
    for each in CALLS:
        for kind in {type(op) for op in adapted(each.graph()).walk()} & found.keys() - {each.kind}:
            found[kind].append(each)
    return found


@pytest.mark.parametrize("kind", OPERATORS, ids=lambda kind: kind.name)
def test_a_profile_without_an_operator_gives_a_right_model_or_a_refusal(kind, users):
    for each in users[kind]:
        module = each.graph()
        try:
            pycomp.run_passes(module, AdaptToBrowser(profile=CHROMIUM.without(kind)))
        except CompileError as refusal:
            assert {each.code for each in refusal.diagnostics} == {"unsupported"}
            assert kind.name in str(refusal)
            continue
        assert kind.name not in op_names(module)
        assert_close(interpreted(module, each.inputs), interpreted(each.graph(), each.inputs))


def test_adapting_keeps_wide_integers():
    x, rows = np.array([2**60 + 1, -5, 7]), np.array([2, -3])
    module = graph(
        lambda emit, x, rows: [
            emit.add(emit(webnn.Gather(x, rows)), 2**40),
            emit(webnn.ReduceSum(x)),
            emit(webnn.ArgMax(emit.cast(rows, INT32), 0, output_data_type=INT64)),
        ],
        x,
        rows,
    )
    pycomp.run_passes(module, "adapt-to-browser", strict=True)
    results = run(module, {"x0": x, "x1": rows}, "webnn")
    assert [each.tolist() for each in results] == [(x[rows] + 2**40).tolist(), x.sum(), 0]


def test_four_bit_inputs_are_dequantized_by_the_browser():
    module = pycomp.parse("""
        func.func @main(%x: tensor<4xi4>, %s: tensor<1xf32>, %z: tensor<1xi4>) -> tensor<4xf32> {
          %0 = webnn.dequantizeLinear(%x, %s, %z) : tensor<4xf32>
          func.return %0 : tensor<4xf32>
        }""")
    pycomp.run_passes(module, "adapt-to-browser")
    assert program.inputs(module)[0].value.type == webnn.operand(INT4, [4])
    assert "webnn.dequantizeLinear" in op_names(module)
    assert "webnn.cast" not in op_names(module)


def test_quantizing_to_int32_saturates(site, tmp_path):
    x = np.array([2.5, -7, 1e10, -1e10], np.float32)
    each = call(webnn.QuantizeLinear, x, Fixed(np.ones(1, np.float32)), Fixed([3], INT32))
    (result,) = in_browser(adapted(each.graph()), [x], site, tmp_path / "a")
    assert result.tolist() == [5, -4, 2**31 - 1, -(2**31)]
