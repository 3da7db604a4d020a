"""Graphs as people and webnn-graph's converter write them."""

import json

import numpy as np
import pytest

from pycomp.compiler.formats import webnn_graph
from pycomp.compiler.formats.mlir import print_module
from pycomp.dialects.core import CompileError, constant, describe, program
from tests.text.damage import damaged

W = np.arange(24, dtype=np.float32).reshape(4, 6)
TINY = """webnn_graph "tiny" v2 @quantized {  # blocks come in any order
  outputs { y, q }
  inputs { x: f32[1, 4]; }
  consts { w: f32[4, 6] @weights("fc_weight"); two: f32[] @scalar(2); k: u8[2] @bytes([1, 0]); }
  nodes {
    h = matmul(x, "w");
    [p, q] = split(h, axis=-1, splits=[2, 4]);
    twice = mul(p, two);
    chosen = where(k, twice, p);
    y = chosen;
  }
}"""
TINY_JSON = {
    "format": "webnn-graph-json",
    "version": 1,
    "inputs": {"x": {"dataType": "float32", "shape": [1, 2]}},
    "consts": {
        "b": {
            "dataType": "float16",
            "shape": [1],
            "init": {"kind": "inlineBytes", "bytes": [0, 60]},
        }
    },
    "nodes": [
        {"id": "c", "op": "cast", "inputs": ["b"], "options": {"to": "Float32"}},
        {"id": "s", "op": "split", "inputs": ["x"], "options": {"axis": 1}, "outputs": ["l", "r"]},
        {"id": "sum", "op": "add", "inputs": ["r", "c"], "outputs": None},
    ],
    "outputs": {"out put": "sum", "b": "b"},
}


@pytest.fixture
def read(tmp_path):
    def read(text, suffix=".webnn", header=b"WGWT\1\0\0\0", **changes):
        entry = {
            "dataType": "float32",
            "shape": [4, 6],
            "byteOffset": len(header),
            "byteLength": 96,
        }
        manifest = {"format": "wg-weights-manifest", "tensors": {"fc.weight": entry | changes}}
        (tmp_path / "g.manifest.json").write_text(json.dumps(manifest))
        (tmp_path / "g.weights").write_bytes(header + W.tobytes())
        (path := tmp_path / f"g{suffix}").write_text(text, "utf-8")
        return webnn_graph.read(path)

    return read


def one(node):
    return f"""webnn_graph "g" v1 {{ inputs {{ x: f32[2, 1, 6]; s: f32[6]; i: i32[3]; }}
        nodes {{ y = {node}; }} outputs {{ y; }} }}"""


@pytest.mark.parametrize("header", [b"WGWT\1\0\0\0", b""])
def test_text_with_every_kind_of_constant(read, header):
    module = read(TINY, header=header)
    ports = [(port.name, describe(port.value)) for port in program.outputs(module)]
    assert ports == [("y", "float32[1, 2]"), ("q", "float32[1, 4]")]
    constants = [constant(op.results[0]).array() for op in list(program.body(module).ops)[:3]]
    assert [each.tolist() for each in constants] == [W.tolist(), 2, [1, 0]]


def test_json_names_its_outputs_freely(read):
    outputs = program.outputs(read(json.dumps(TINY_JSON), ".json"))
    assert (outputs[0].name, describe(outputs[0].value)) == ("out put", "float32[1, 1]")
    assert constant(outputs[1].value).array().tolist() == [1.0]


@pytest.mark.parametrize(
    ("written", "standard"),
    [
        ("unsqueeze(x, axes=[-1, 0])", "reshape(x, newShape=[1, 2, 1, 6, 1])"),
        ("reshape(x, axes=[-2])", "reshape(x, newShape=[2, 6])"),
        ("reshape(x, newShape=[-1, 3])", "reshape(x, newShape=[4, 3])"),
        ("softmax(x, axis=-1)", "softmax(x, axis=2)"),
        ("triangular(x, k=1, upper=false)", "triangular(x, diagonal=1, upper=false)"),
        ("gather(x, i, axis=2, shape=[2, 1, 3])", "gather(x, i, axis=2)"),
        ('cast(x, to="Int32", label="a")', 'cast(x, dataType="int32")'),
        ("layerNormalization(x, s, s)", "layerNormalization(x, scale=s, bias=s, axes=[2])"),
        (
            "slice(x, starts=[-5], ends=[9223372036854775807], axes=[-1], steps=[2])",
            "slice(x, starts=[0, 0, 1], sizes=[2, 1, 5], strides=[1, 1, 2])",
        ),
    ],
)
def test_the_converters_idioms_are_webnn_calls(read, written, standard):
    def ops(node):
        return [line.partition(" loc(")[0] for line in print_module(read(one(node))).splitlines()]

    assert ops(written) == ops(standard)


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ('constant(dataType="Int32", shape=[2], data="AQAAAP////8=")', [1, -1]),
        ("shape(x)", [2, 1, 6]),
    ],
)
def test_nodes_that_are_constants(read, node, expected):
    assert constant(program.outputs(read(one(node)))[0].value).array().tolist() == expected


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("reshape(x, [12])", "needs its name"),
        ("reshape(x)", "needs newShape"),
        ("relu(z)", "z is not defined"),
        ("relu(x, x)", "takes 1 operands at most"),
        ("swizzle(x)", "no such operator"),
        ("elu(x, alhpa=2)", "has no argument alhpa"),
        ('reduceSum(x, keepDimensions="false")', "must be true or false"),
        ("add(x, i)", "add: "),
        ("split(x, splits=[1, 1])", "gives 2 results, not 1"),
        ("relu(x", "expected ')'"),
    ],
)
def test_a_wrong_call_is_refused_at_its_line(read, node, words):
    with pytest.raises(CompileError, match=r"g\.webnn:2:\d+: ") as caught:
        read(one(node))
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"shape": [6, 4]}, "as float32"),
        ({"byteLength": 48}, "48 bytes, not 96"),
        ({"byteOffset": 9}, "ends before"),
        ({"byteOffset": -8}, "byteOffset"),
        ({"layout": "column-major"}, "row-major"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(read, changes, words):
    with pytest.raises(CompileError, match=words):
        read(TINY, **changes)


def test_a_dynamic_size_is_refused(read):
    with pytest.raises(CompileError, match="fixed sizes"):
        read(TINY.replace("f32[1, 4]", 'f32[dyn("batch", 8), 4]'))


@pytest.mark.parametrize(("text", "suffix"), [(TINY, ".webnn"), (json.dumps(TINY_JSON), ".json")])
def test_damaged_graphs_are_refused_or_read(read, text, suffix):
    refused = 0
    for variant in damaged(text, 600):
        try:
            read(variant, suffix)
        except CompileError:
            refused += 1
    assert 300 < refused < 600
