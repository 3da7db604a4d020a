"""What the analyses say of weights and grids, and what the targets make of that."""

import numpy as np
import pytest

from pycomp.compiler import api
from pycomp.dialects import onnx
from pycomp.dialects.core import INT8, TensorData, program
from pycomp.passes.analysis.grids import Grid, grid, may_hold_ties
from pycomp.passes.analysis.storage import Stored, stored
from tests.onnx.test_quantization import codes, scales
from tests.support import (
    BACKENDS,
    assert_close,
    assert_matches,
    compiled,
    model,
    op_names,
    random,
    reference,
)

Q = codes(112, 80)
BY_COLUMN = {"q": Q, "s": scales(80), "z": codes(80)}
BY_BLOCK = {"q": Q, "s": scales(112, 3), "z": codes(112, 3)}
BLOCKED = "w = DequantizeLinear<axis=1, block_size=32>(q, s, z)"
SPELLED_OUT = "f = Cast<to=1>(q) c = Sub(f, z) w = Mul(s, c)"


def last_value(proto):
    return program.outputs(compiled(proto))[-1].value


def expanded(weight):
    places = np.ix_(*(np.arange(n) // b for n, b in zip(weight.shape, weight.block, strict=True)))
    steps = weight.codes.array().astype(np.float32) - weight.zero_points.array()[places]
    np.testing.assert_array_equal(weight.steps().array(), steps)
    return steps * weight.scales.array()[places]


SEEN_THROUGH = {
    "by column": ("w = DequantizeLinear(q, s, z)", BY_COLUMN, (112, 1)),
    "a short last block": (BLOCKED, BY_BLOCK, (1, 32)),
    "transposed": (f"{BLOCKED} y = Transpose(w)", BY_BLOCK, (32, 1)),
    "reshaped": (f"{BLOCKED} y = Reshape(w, to)", BY_BLOCK | {"to": [112, 5, 16]}, (1, 1, 16)),
    "sliced": (
        f"{BLOCKED} y = Slice(w, a, b)",
        BY_BLOCK | {"a": [3, 24], "b": [9, 70]},
        (1, 8),
    ),
    "moved codes": (
        "t = Transpose(q) w = DequantizeLinear<axis=0>(t, s, z)",
        BY_COLUMN,
        (1, 112),
    ),
    "spelled out": (SPELLED_OUT, BY_COLUMN | {"z": 100 + random(80)}, (112, 1)),
}


@pytest.mark.parametrize(("body", "values", "block"), SEEN_THROUGH.values(), ids=SEEN_THROUGH)
def test_a_weight_is_seen_through(body, values, block):
    proto = model(body, **values)
    weight = stored(last_value(proto))
    assert weight.has_byte_codes
    assert weight.block == block
    assert_close([expanded(weight)], reference(proto), 0)


@pytest.mark.parametrize(
    ("body", "values"),
    [
        ("w = DequantizeLinear(q, s, z)", BY_COLUMN | {"s": "float[80]"}),
        ("w = DequantizeLinear(q, s, z)", BY_COLUMN | {"z": "uint8[80]"}),
        ("w = DequantizeLinear(q, s, z) y = Reshape(w, to)", BY_COLUMN | {"to": [-1]}),
        ("w = DequantizeLinear(q, s, z) y = Sub(w, s)", BY_COLUMN),
        ("w = DequantizeLinear(q, s, z) y = Cast<to=6>(w)", BY_COLUMN),
        ("f = Cast<to=1>(q) y = Sub(s, f)", BY_COLUMN),
        ("t = Transpose(q) y = Cast<to=3>(t)", BY_COLUMN),
    ],
)
def test_anything_else_is_not(body, values):
    assert stored(last_value(model(body, **values))) is None


@pytest.mark.parametrize("seed", range(4))
def test_random_moves_keep_each_scale_with_its_codes(seed):
    generator, kept = np.random.default_rng(seed), 0
    for _ in range(100):
        sizes = tuple(map(int, generator.choice([1, 2, 3, 4, 6, 12], 3)))
        block = tuple(int(generator.integers(1, size + 1)) for size in sizes)
        counts = [-(-size // length) for size, length in zip(sizes, block, strict=True)]
        parts = map(TensorData.of, (codes(*sizes), scales(*counts), codes(*counts, seed=1)))
        weight = Stored(*parts, block)
        axis, perm = int(generator.integers(3)), generator.permutation(3).tolist()
        start, stop = sorted(generator.choice(sizes[axis] + 1, 2, replace=False).tolist())
        values = expanded(weight).take(range(start, stop), axis).transpose(perm)
        weight = weight.slice(axis, start, stop).transpose(perm)
        np.testing.assert_array_equal(expanded(weight), values)
        rows = int(generator.choice([n for n in range(1, 145) if values.size % n == 0]))
        if matrix := weight.reshape((rows, values.size // rows)):
            np.testing.assert_array_equal(expanded(matrix), values.reshape(rows, -1))
            kept += 1
    assert kept > 25


def test_no_chain_of_moves_is_too_long():
    moves = " ".join(f"w{n + 1} = Transpose(w{n})" for n in range(1100))
    value = last_value(model(f"w0 = DequantizeLinear(q, s, z) {moves}", **BY_COLUMN))
    np.testing.assert_array_equal(expanded(stored(value)), onnx.weights(value).array())


def test_a_grid_is_seen_through_moves_but_not_through_new_values():
    values = {"x": "int8[4,4]", "s": 0.5, "z": np.int8(3), "pads": [1] * 4}
    body = "d = DequantizeLinear(x, s, z) t = Transpose(d) y = Pad(t, pads, fill)"
    assert grid(last_value(model(body, fill=0.0, **values))) == Grid(0.5, 3, INT8)
    assert grid(last_value(model(body, fill=0.3, **values))) is None


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = Softmax(x)", False),
        ("a = Softmax(x) y = Max(a, one)", False),
        ("a = Softmax(x) y = Concat<axis=0>(a, x)", True),
        ("a = Softmax(x) y = Floor(a)", True),
        ("a = Sub(x, one) y = Div(a, x)", True),
        ("a = Softmax(x) y = Add(a, x)", False),
    ],
)
def test_ties_come_from_inputs_and_exact_results(body, expected):
    assert may_hold_ties(last_value(model(body, x="float[4]", one=1.0))) == expected


def by_axis(shape, axis):
    return {"q": codes(*shape), "s": scales(shape[axis]), "z": codes(shape[axis], seed=1)}


def using(body, x, shape, axis, **values):
    dequantize = f"w = DequantizeLinear<axis={axis}>(q, s, z)"
    return model(f"{dequantize} {body}", x=x, **by_axis(shape, axis), **values)


ROWS = "y = Gather(w, x)", "int32[2,3]", (200, 256)
ASYMMETRIC = {
    "MatMul": using("y = MatMul(x, w)", "float[2,3,256]", (256, 200), 1),
    "one row": using("y = MatMul(x, w)", "float[1,256]", (256, 200), 1),
    "open rows": using("y = MatMul(x, w)", "float[n,256]", (256, 200), 1),
    "transposed": using("t = Transpose(w) y = MatMul(x, t)", "float[3,256]", (200, 256), 0),
    "Gemm": using("y = Gemm<transB=1>(x, w, b)", "float[3,256]", (200, 256), 0, b=random(200)),
    "Conv": using(
        "c = Conv<pads=[1,0,1,2], strides=[2,1]>(x, w, b) y = Relu(c)",
        *("float[2,32,5,5]", (200, 32, 4, 2), 0),
        b=random(200),
    ),
    "Conv of a line": using("y = Conv(x, w)", "float[1,64,9]", (200, 64, 4), 0),
    "Conv of a point": using("y = Conv(x, w)", "float[2,256,1,1]", (200, 256, 1, 1), 0),
    "ConvTranspose": using(
        "y = ConvTranspose<strides=[2,2]>(x, w)", "float[1,64,3,3]", (64, 200, 2, 2), 1
    ),
    "table by rows": using(*ROWS, 0),
    "table by columns": using(*ROWS, 1),
    "spelled out": model(
        f"{SPELLED_OUT} y = MatMul(x, w)",
        **by_axis((256, 200), 1) | {"x": "float[3,256]", "z": 128 + random(200)},
    ),
}


def file_bytes(module, folder):
    api.write(module, folder, stem="model")
    return max(path.stat().st_size for path in folder.iterdir())


@pytest.mark.parametrize("proto", ASYMMETRIC.values(), ids=ASYMMETRIC)
def test_weights_with_a_zero_point_for_each_output_take_a_byte_on_ncnn(proto, tmp_path):
    module = assert_matches(proto, "ncnn", sizes=[{"n": 1}, {"n": 5}])
    assert file_bytes(module, tmp_path) < 1.15 * 256 * 200


@pytest.mark.parametrize(
    "proto",
    [
        using("y = Conv<group=2>(x, w)", "float[1,8,5,5]", (6, 4, 3, 3), 0),
        using("y = MatMul(x, w)", "float[3,16]", (16, 16), 0),
    ],
    ids=["groups", "by input"],
)
def test_zero_points_that_ncnn_cannot_apply_later_are_applied_first(proto):
    assert_matches(proto, "ncnn")


def test_weights_that_the_model_rounds_to_float16_stay_rounded_on_ncnn():
    body = "h = DequantizeLinear(q, s, z) w = Cast<to=1>(h) y = MatMul(x, w)"
    for values in (BY_COLUMN, {"q": Q, "s": scales(), "z": np.uint8(7)}):
        values = values | {"s": values["s"].astype(np.float16)}
        assert_matches(model(body, x="float[3,112]", **values), "ncnn", tolerance=2e-6)


@pytest.mark.parametrize("target", BACKENDS)
def test_an_integer_convolution_with_a_zero_point_for_each_filter(target, tmp_path):
    x, w, zeros = codes(1, 16, 4, 4), codes(200, 16, 4, 4), codes(200)
    proto = model("y = ConvInteger(x, w, , zeros)", x="uint8[1,16,4,4]", w=w, zeros=zeros)
    sums = (w.reshape(200, -1).astype(np.int32) - zeros[:, None]) @ x.reshape(-1)
    module = assert_matches(proto, target, [x], expected=[sums.reshape(1, 200, 1, 1)])
    assert file_bytes(module, tmp_path) < 1.15 * w.size


@pytest.mark.parametrize("target", BACKENDS)
def test_a_table_that_is_a_reshape_of_the_weights_of_a_product(target, tmp_path):
    """As onnxruntime-genai ties the two ends of a language model."""
    body = """table = Reshape(q, flat)
        rows = com.microsoft.GatherBlockQuantized<bits=4, block_size=32>(table, ids, s)
        y = com.microsoft.MatMulNBits<K=256, N=512, bits=4, block_size=32>(rows, q, s)"""
    values = {"q": codes(512, 8, 16), "s": scales(512, 8), "flat": [512, 128]}
    module = assert_matches(model(body, ids="int64[1,3]", **values), target, [[[0, 511, -7]]])
    assert file_bytes(module, tmp_path) < (5.3 if target == "ncnn" else 0.8) * 512 * 256


def test_openvino_keeps_to_floats_where_a_zero_point_makes_weights_large():
    body = """n = Sin(x) q, s, z = DynamicQuantizeLinear(n) i = MatMulInteger(q, w, z, w_zero)
        f = Cast<to=1>(i) y = Mul(f, s)"""
    for zero, is_safe in ((0, True), (-60, False)):
        values = {"w": codes(96, 64, dtype=np.int8) // 2, "w_zero": np.full(64, zero, np.int8)}
        module = assert_matches(model(body, x="float[5,96]", **values), "ngraph")
        assert ("ngraph.FakeQuantize" in op_names(module)) == is_safe


@pytest.mark.parametrize("target", BACKENDS)
@pytest.mark.parametrize("step", [6.0, 14.0, 82.0])
def test_ties_after_exact_arithmetic_round_to_even(step, target):
    body = "a = Sub(x, mean) q = QuantizeLinear(a, step, zero) y = DequantizeLinear(q, step, zero)"
    proto = model(body, x="float[1,1024]", mean=512.0, step=step, zero=np.uint8(128))
    assert_matches(proto, target, [np.arange(1024)[None]], tolerance=1e-5)


@pytest.mark.parametrize("target", BACKENDS)
def test_a_batch_of_computed_images_is_quantized_as_a_whole(target):
    body = "c = Conv(x, w) q, scale, zero = DynamicQuantizeLinear(c)"
    proto = model(body, x="float[n,8,3,3]", w=random(8, 8, 2, 2))
    assert_matches(proto, target, sizes=[{"n": 1}, {"n": 3}])
    assert_matches(proto, target, [np.zeros((2, 8, 3, 3))])
