"""The interpreter's ways with large tensors: blocks, pieces, and a few rows of a table."""

import math

import numpy as np
import onnx
import pytest

import pycomp
from pycomp.dialects.onnx import convolution
from tests.onnx.nn_support import floats
from tests.support import assert_close, assert_matches, compiled, node, random, reference, run


def interpreted(proto, x):
    return run(compiled(proto), {"x0": x}, "numpy")[0]


@pytest.mark.parametrize("block", [1, 700, 5000])
@pytest.mark.parametrize(
    ("sizes", "weight", "settings"),
    [
        ((9, 7), (4, 6, 1, 1), {}),
        ((9, 7), (4, 6, 3, 2), {"strides": [2, 1], "pads": [1, 0, 2, 1]}),
        ((9, 7), (6, 2, 3, 3), {"group": 3, "dilations": [2, 1]}),
        ((9, 7), (6, 1, 5, 3), {"group": 6, "strides": [2, 3], "pads": [2, 1, 0, 2]}),
        ((9, 7), (6, 1, 3, 1), {"group": 6}),
        ((9, 7), (6, 1, 2, 7), {"group": 6}),
        ((9, 7), (6, 1, 3, 3), {"group": 6, "dilations": [2, 2]}),
        ((9, 7), (12, 1, 3, 3), {"group": 6}),
        ((40,), (6, 1, 3), {"group": 6}),
        ((5, 4, 3), (2, 3, 2, 2, 2), {"group": 2}),
    ],
)
def test_convolution_in_blocks(monkeypatch, block, sizes, weight, settings):
    monkeypatch.setattr(convolution, "BLOCK", block)
    proto = node("Conv", floats(2, 6, *sizes), random(*weight), random(weight[0]), **settings)
    x = np.asfortranarray(random(2, 6, *sizes))
    assert_close([interpreted(proto, x)], reference(proto, [x]))


@pytest.mark.parametrize("group", [1, 2])
def test_convolution_of_an_empty_batch(group):
    proto = node("Conv", "float[n,2,5,5]", random(2, 2 // group, 3, 3), group=group)
    assert interpreted(proto, random(0, 2, 5, 5)).shape == (0, 2, 3, 3)


def test_erf_is_right_to_the_rounding_of_float32():
    x = np.float32([*np.linspace(-7, 7, 70001), *np.geomspace(1e-30, 1e38, 999)])
    y = interpreted(node("Erf", floats(x.size)), x)
    np.testing.assert_allclose(y, list(map(math.erf, x.tolist())), rtol=4e-7)
    assert np.array_equal(y[abs(x) > 4.5], np.sign(x[abs(x) > 4.5]))


def test_erf_of_special_values():
    y = interpreted(node("Erf", "float[4]"), np.float32([0, np.inf, -np.inf, np.nan]))
    np.testing.assert_array_equal(y, [0, 1, -1, np.nan])


@pytest.mark.parametrize("shape", [(), (0, 3), (3, 30000)])
@pytest.mark.parametrize("op_type", ["Erf", "Gelu", "HardSwish"])
def test_activations_in_pieces(op_type, shape):
    assert_matches(node(op_type, floats(*shape) if shape else "float"), "numpy")


@pytest.fixture
def table(tmp_path):
    """A table of 4 MB, and a program that looks rows up in its file."""
    rows = random(4096, 256)
    onnx.save(node("Gather", rows, "int64[m,n]"), tmp_path / "m.onnx")
    return rows, pycomp.load(tmp_path / "m.onnx")


@pytest.mark.parametrize("indices", [[[4095, 7], [0, 7]], [[-1, 3]], [[]], [range(500)]])
def test_rows_of_a_table(table, indices):
    (rows, module), indices = table, np.int64(indices)
    np.testing.assert_array_equal(run(module, {"x1": indices}, "numpy")[0], rows[indices])


def test_only_the_rows_in_use_are_read(table):
    module = table[1]
    (gather,) = (op for op in module.walk() if op.name == "onnx.Gather")
    rows, _ = gather.with_used_rows(gather.data.owner.value, np.int64([[9, 4000, 9]]))
    np.testing.assert_array_equal(rows, table[0][[9, 4000]])


def test_a_row_beyond_the_table_is_refused(table):
    with pytest.raises(pycomp.CompileError, match="out of range for a size of 4096"):
        run(table[1], {"x1": np.int64([[1, 4096]])}, "numpy")
