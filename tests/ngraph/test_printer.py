"""The written files, as the real OpenVINO reads and runs them."""

import xml.etree.ElementTree as ET

import numpy as np
import pytest

from pycomp.dialects import ngraph as ng
from pycomp.dialects.core import BOOL, FLOAT16, FLOAT32, INT4, INT64, CompileError, dtypes
from tests.ngraph.layers import CORE, Graph, run, write

X = np.array([1, -2, 3], np.float32)


@pytest.mark.parametrize(
    "name", ["a,b", '<x y="z">&amp;', " tab\tand\nnewline ", "größe/图", r"back\,slash", "'"]
)
def test_ports_keep_their_names(name, tmp_path):
    g = Graph()
    write(g.module([g(ng.Abs(g.input(3)))], [name], [f"{name}2"]), tmp_path)
    model = CORE.read_model(tmp_path / "model.xml")
    assert (model.input().names, model.output().names) == ({name}, {f"{name}2"})


def test_names_that_xml_cannot_hold_are_replaced_and_reported(tmp_path):
    g = Graph()
    y = g(ng.Abs(g.input(3)))
    interface = write(g.module([y, y, y], ["a_"], ["a\\", "a\x01", "b"]), tmp_path)
    ports = [port["port"] for port in interface["inputs"] + interface["outputs"]]
    assert ports == ["a_", "a__1", "a__2", "b"]
    assert CORE.read_model(tmp_path / "model.xml").output(0).names == set(ports[1:])


def test_ports_keep_their_order_and_an_input_can_be_an_output(tmp_path):
    g = Graph()
    _, state = g.input(1), g.input(3)
    module = g.module([g(ng.Negative(state)), state], ["unused", "state"], ["y", "state"])
    write(module, tmp_path)
    model = CORE.read_model(tmp_path / "model.xml")
    assert [port.any_name for port in model.inputs] == ["unused", "state"]
    np.testing.assert_array_equal(run(tmp_path, X[:1], X), [-X, X])


def test_equal_constants_are_stored_once(tmp_path):
    g, weights = Graph(), np.arange(3000, dtype=np.float32).reshape(3, 1000)
    x = g.input(3)
    write(g.module([g(ng.MatMul(x, g.floats(weights.copy()))) for _ in range(2)]), tmp_path)
    assert (tmp_path / "model.bin").stat().st_size == weights.nbytes
    np.testing.assert_array_equal(run(tmp_path, X), [X @ weights] * 2)


def test_a_model_with_only_an_empty_constant_loads(tmp_path):
    g = Graph()
    write(g.module([g(ng.Concat([g.input(3), g.floats([])], 0))]), tmp_path)
    np.testing.assert_array_equal(run(tmp_path, X), [X])


def test_four_bit_constants_are_packed_as_openvino_reads_them(tmp_path):
    g = Graph()
    weights = g(ng.Convert(g.constant([-8, 7, 3], INT4), FLOAT32))
    write(g.module([g(ng.Multiply(g.input(3), weights))]), tmp_path)
    np.testing.assert_array_equal(run(tmp_path, X), [X * [-8, 7, 3]])


def test_half_weights_are_marked_to_stay_compressed(tmp_path):
    g = Graph()
    weights = g(ng.Convert(g.constant([1, 2, 3], FLOAT16), FLOAT32))
    write(g.module([g(ng.Multiply(g.input(3), weights))]), tmp_path)
    marks = ET.parse(tmp_path / "model.xml").findall(".//layer[@type='Convert']//attribute")
    assert [mark.get("name") for mark in marks] == ["decompression"]


@pytest.mark.parametrize("flag", [True, False])
def test_branches_get_the_outer_values_that_they_use(flag, tmp_path):
    g, then, otherwise = Graph(), Graph(), Graph()
    x, two = g.input(3), g.floats(2)
    bodies = then.region([then(ng.Multiply(x, two))]), otherwise.region([g(ng.Negative(x))])
    write(g.module([g(ng.If(g.input(dtype=BOOL), *bodies))]), tmp_path)
    np.testing.assert_array_equal(run(tmp_path, X, np.array(flag)), [2 * X if flag else -X])


@pytest.mark.parametrize("trips", [0, 1, 4])
def test_a_loop_carries_values_and_joins_slices(trips, tmp_path):
    g, body = Graph(), Graph()
    x = g.input(3)
    counter, total = body.input(dtype=INT64), body.input(3)
    row = body(ng.Unsqueeze(counter, body.const([0])))
    region = body.region([body.const(True), body(ng.Add(total, x)), row])
    results = g.results(ng.Loop(g.input(dtype=INT64), g.const(True), [x], region))
    write(g.module(results), tmp_path)
    total, counters = run(tmp_path, X, np.array(trips))
    np.testing.assert_array_equal(total, X * (trips + 1))
    np.testing.assert_array_equal(counters, np.arange(trips))


def test_an_input_of_a_type_that_openvino_lacks_is_refused(tmp_path):
    g = Graph()
    with pytest.raises(CompileError, match="the input 'x0' is complex64"):
        write(g.module([g.input(3, dtype=dtypes.COMPLEX64)]), tmp_path)
