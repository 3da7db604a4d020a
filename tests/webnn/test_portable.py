"""What is emitted for browsers that take only the specification's minimum, or Core ML's."""

import numpy as np
import pytest

import pycomp
from pycomp.dialects import webnn
from pycomp.dialects.core import constant, dtype, program, rank, shape
from tests.support import assert_matches, compiled, model, node, op_names, random, refusal

PORTABLE = {"profile": "webnn-portable"}
TAKE_BYTES = {"cast", "reshape", "slice", "gather", "gatherND"}
"""By the specification. It guarantees uint8 to logic and to the condition of `where` too."""
MASKS = "bool[2,3]", "bool[2,3]"
BYTES = {
    "concat": node("Concat", *MASKS, axis=0),
    "expand": node("Expand", "bool[1,3]", [2, 3]),
    "split": node("Split", "int8[4]", [1, 3], outputs=2),
    "reverse": node("Slice", "uint8[4]", [-1], [-9], [0], [-1]),
    "argMax": node("ArgMax", "uint8[2,3]"),
    "pad": node("Pad", "uint8[3]", [1, 2]),
}


def calls(module):
    return [op for op in program.body(module).ops if isinstance(op, webnn.WebNNOp)]


def ports(module):
    return [port.value for port in (*program.inputs(module), *program.outputs(module))]


def on_bytes(module):
    return {op.method for op in calls(module) if dtype(op.operands[0]).bits == 8}


@pytest.mark.parametrize("proto", BYTES.values(), ids=BYTES)
def test_bytes_are_only_cast_and_cut(proto):
    assert on_bytes(assert_matches(proto, "webnn")) <= TAKE_BYTES


def test_an_image_is_transposed_as_bytes_unless_portable():
    proto = node("Transpose", "uint8[4,5,3]", perm=[2, 0, 1])
    assert "transpose" in on_bytes(assert_matches(proto, "webnn"))
    assert on_bytes(assert_matches(proto, "webnn", **PORTABLE)) <= TAKE_BYTES


@pytest.mark.parametrize(
    ("proto", "absent"),
    [
        (node("Pad", "int32[3]", [1, 2]), "pad"),
        (node("Relu", "int32[3]"), "relu"),
        (node("Clip", "float[3]", 0.5, 0.5), "clamp"),
        (node("LayerNormalization", "float[2,4]", "float[4]"), None),
        (node("InstanceNormalization", "float[1,2,3,3]", "float[2]", "float[2]"), None),
        (node("Conv", "float[1,2,3]", random(4, 2, 1), "float[4]"), None),
        (node("ConvTranspose", "float[1,2,3,3]", random(2, 4, 2, 2), "float[4]"), None),
    ],
)
def test_what_core_ml_rejects_is_not_emitted(proto, absent):
    for op in calls(assert_matches(proto, "webnn")):
        assert op.method != absent
        assert all(map(constant, filter(None, map(op.options().get, ("scale", "bias")))))


def test_the_biases_of_a_long_lstm_are_constants():
    weights = random(1, 8, 3), random(1, 8, 2), random(1, 16)
    module = assert_matches(node("LSTM", "float[300,1,3]", *weights, hidden_size=2), "webnn")
    (lstm,) = (op for op in calls(module) if op.method == "lstm")
    assert constant(lstm.bias)
    assert constant(lstm.recurrent_bias)


@pytest.mark.parametrize("axes", [[0], [1], [0, 1]])
def test_a_product_of_integers_is_multiplied_out(axes):
    proto, x = node("ReduceProd", "int32[2,7]", axes), np.arange(14).reshape(2, 7) % 3 - 4
    assert "webnn.reduceProduct" not in op_names(assert_matches(proto, "webnn", [x], **PORTABLE))


@pytest.mark.parametrize(
    ("proto", "indices"),
    [
        (node("Gather", "float[4,3]", "int64[3]"), [-1, 2, -4]),
        (node("Gather", "float[4]", "int32"), -2),
        (node("GatherND", "float[4,3]", "int64[2,2]"), [[-1, 0], [1, -3]]),
        (node("GatherND", "float[4,3]", [[-1, 0], [1, -3]]), None),
        (node("GatherElements", "float[2,3]", "int64[1,3]"), [[-1, 0, -2]]),
    ],
)
def test_no_negative_index_is_passed_on(proto, indices):
    module = assert_matches(proto, "webnn", [None, indices])
    (gather,) = (op for op in calls(module) if op.method.startswith("gather"))
    assert rank(gather.result)
    # Run the graph as far as the indices.
    program.body(module).last_op.operands = [gather.indices]
    outputs = [program.Port("at", gather.indices, gather.indices.type)]
    program.set_ports(module, program.inputs(module), outputs)
    pycomp.run_passes(module, "webnn-to-onnx")
    data = np.zeros(shape(ports(module)[0]), np.float32)
    arrays = [data] if indices is None else [data, np.array(indices, np.int32)]
    assert pycomp.run(module, arrays)["at"].min() >= 0


@pytest.mark.parametrize(
    "proto",
    [
        node("And", *MASKS),
        node("Cast", "uint8[3]", to=3),
        node("Sub", "uint32[4]", "uint32[4]"),
        node("Transpose", "bool[2,1,2,3,2,2]"),
        node("Relu", "float[2,n,2,3,2,2]"),
    ],
)
def test_portable_ports_are_floats_or_int32_of_five_axes_at_most(proto):
    module = assert_matches(proto, "webnn", sizes=[{"n": 1}, {"n": 3}], **PORTABLE)
    assert {dtype(port).name for port in ports(module)} <= {"float32", "int32"}
    assert max(rank(value) for op in calls(module) for value in (*op.operands, *op.results)) <= 5


def test_a_port_with_too_many_open_sizes_is_refused():
    assert "no ports of 6 axes" in refusal(node("Relu", "float[a,b,c,d,e,f]"), "webnn", **PORTABLE)


def test_a_graph_that_is_webnn_already_becomes_portable():
    module = compiled(model("y = Not(x)", x="bool[3]"), "onnx-to-webnn")
    pycomp.run_passes(module, "adapt-to-browser", **PORTABLE)
    assert {dtype(port).name for port in ports(module)} == {"int32"}


@pytest.mark.parametrize(
    ("options", "words"), [({}, "--profile webnn-portable"), (PORTABLE, "ran")]
)
def test_the_loader_checks_the_ports(options, words, site, tmp_path):
    pycomp.compile(node("Not", "bool[3]"), "onnx-to-webnn", tmp_path, **options)
    said = site.page.evaluate(
        """async (url) => {
          const context = await navigator.ml.createContext();
          const limits = context.opSupportLimits();
          limits.input.dataTypes = limits.output.dataTypes = ["float32", "float16", "int32"];
          context.opSupportLimits = () => limits;
          const {load} = await import(url);
          return load({context}).then(() => "ran", (error) => error.message);
        }""",
        site.url(tmp_path / "model.mjs"),
    )
    assert words in said
