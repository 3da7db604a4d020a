"""Slices at an offset that is an input, outputs without elements, and what stays refused."""

import onnx
import pytest

import pycomp
from pycomp.compiler.cli import main
from tests.support import BACKENDS, assert_matches, model, random

AT_OFFSET = """s = Shape<end=1>(x) at = Reshape(offset, one) start = Sub(at, one)
    end = Add(s, start) rows = Slice(table, start, end) y = Add(x, rows)"""
PARTLY_EMPTY = model(
    "none = Slice(x, one, one, one) y = Relu(x)", x="float[n,3]", one=[1], outputs=["none", "y"]
)


@pytest.mark.parametrize("target", ["ncnn", "webnn"])
@pytest.mark.parametrize("offset", [1, 7, -5])
def test_a_slice_of_fixed_length_at_an_offset(target, offset):
    proto = model(AT_OFFSET, x="float[t,3]", offset="int64", table=random(10, 3), one=[1])
    assert_matches(proto, target, {"offset": offset}, sizes=[{"t": 1}, {"t": 4}])


def test_offsets_on_two_axes_with_a_step_are_warned_of(tmp_path):
    text = "end = Add(at, size) y = Slice(x, at, end, axes, steps)"
    proto = model(text, x="float[6,7]", at="int64[2]", size=[5, 2], axes=[1, 0], steps=[2, 1])
    assert_matches(proto, "ncnn", {"at": [1, 3]})
    assert "offset" in {w.code for w in pycomp.compile(proto, "onnx-to-ncnn", tmp_path).warnings}


@pytest.mark.parametrize("target", ["ncnn", "webnn"])
def test_a_length_from_data_is_blamed_on_one_node_with_the_flags(target, tmp_path, capsys):
    text = "r = Neg(x) y = Slice(r, zero, end) s = Softmax<axis=0>(y) z = Tile(s, twice)"
    proto = model(text, x="float[9,3]", end="int64[1]", zero=[0], twice=[2, 2])
    onnx.save(proto, path := tmp_path / "m.onnx")
    command = [str(path), "-p", f"onnx-to-{target}", "-o", str(tmp_path)]
    assert main(command) == 1
    said = capsys.readouterr().err
    assert all(words in said for words in ("1 node", "--input-value end=V", "--stop-at r"))
    assert "?" not in said
    assert main([*command, "--input-value", "end=4"]) == 0


@pytest.mark.parametrize("target", BACKENDS)
@pytest.mark.parametrize("dims", [None, {"n": 2}])
def test_an_output_that_is_always_empty_has_no_port(target, dims, tmp_path):
    module = assert_matches(PARTLY_EMPTY, target, sizes=[{"n": 2}], dims=dims)
    outputs = pycomp.write(pycomp.parse(pycomp.to_text(module)), tmp_path).interface["outputs"]
    assert [(each["name"], each["port"]) for each in outputs] == [("none", None), ("y", "y")]


def test_an_empty_output_comes_back_when_webnn_is_raised():
    assert_matches(PARTLY_EMPTY, "numpy", sizes=[{"n": 2}], pipeline="onnx-to-webnn,webnn-to-onnx")
