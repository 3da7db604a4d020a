"""What ncnn has no layer for comes out as onnxruntime has it, awkward values included."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

from tests.support import assert_matches, compiled, model, node, op_names, random, refusal, run

AWKWARD = np.array([np.nan, -np.inf, -3e38, -2, -0.5, 0, 1e-30, 1, 2, 3e38, np.inf, 7], np.float32)


def test_comparisons_of_every_pair_of_awkward_values():
    kinds = ["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"]
    body = " ".join(f"y{kind} = {kind}(a, b)" for kind in kinds)
    proto = model(body, a="float[12,1]", b="float[12]")
    assert_matches(proto, "ncnn", [AWKWARD[:, None], AWKWARD])


def test_predicates_of_awkward_values():
    body = "a = IsNaN(x) b = IsInf(x) c = IsInf<detect_positive=0>(x) d = Cast<to=9>(x)"
    assert_matches(model(body, x="float[12]"), "ncnn", [AWKWARD])


def test_where_passes_on_every_value_unchanged():
    module = compiled(node("Where", "bool[12,12]", "float[12,1]", "float[12]"), "onnx-to-ncnn")
    inputs = {"x0": random(12, 12, dtype=bool), "x1": AWKWARD[:, None], "x2": AWKWARD}
    np.testing.assert_array_equal(run(module, inputs, "ncnn")[0], np.where(*inputs.values()))


def test_where_between_constants_needs_no_gather():
    module = assert_matches(node("Where", "bool[5,8]", 0.0, -np.inf), "ncnn")
    assert "ncnn.GridSample" not in op_names(module)


@pytest.mark.parametrize("to", [np.float16, ml_dtypes.bfloat16])
def test_a_cast_through_a_narrow_float_rounds_as_that_type(to):
    wide = random(2000) * 10 ** np.linspace(-9, 6, 2000, dtype=np.float32)
    ties = np.arange(2048, 2100, dtype=np.float32), np.arange(256, 300, dtype=np.float32)
    x = np.concatenate([wide, *ties, AWKWARD[AWKWARD != 1e-30], [65519, 65520]], dtype=np.float32)
    code = TensorProto.FLOAT16 if to is np.float16 else TensorProto.BFLOAT16
    proto = model(f"h = Cast<to={code}>(x) y = Cast<to=1>(h)", x=f"float[{len(x)}]")
    (actual,) = run(compiled(proto, "onnx-to-ncnn"), {"x": x}, "ncnn")
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(actual, x.astype(to).astype(np.float32))


def test_integer_division_is_exact_for_multiples_and_their_neighbours():
    generator = np.random.default_rng(0)
    b = generator.integers(1, 4000, 6000) * generator.choice([-1, 1], 6000)
    a = b * generator.integers(-4000, 4000, 6000) + generator.integers(-1, 2, 6000)
    body = "q = Div(a, b) r = Mod(a, b) s = Mod<fmod=1>(a, b) t = Div(a, seven)"
    assert_matches(model(body, a="int64[6000]", b="int64[6000]", seven=7), "ncnn", [a, b])


def test_the_floor_of_an_exact_quotient_is_that_quotient():
    proto = model("q = Div(x, seven) y = Floor(q)", x="float[500]", seven=7.0)
    assert_matches(proto, "ncnn", [np.arange(500) * 7], tolerance=0)


@pytest.mark.parametrize("name", ["int8", "uint8", "int16", "uint16"])
def test_small_integers_wrap_around(name):
    limits = np.iinfo(name)
    a, b = np.random.default_rng(0).integers(limits.min, limits.max, (2, 64), name, endpoint=True)
    proto = model("s = Add(a, b) d = Sub(a, b) p = Mul(a, b)", a=f"{name}[64]", b=f"{name}[64]")
    assert_matches(proto, "ncnn", [a, b], expected=[a + b, a - b, a * b])


def test_powers_of_negative_and_zero_bases():
    bases, exponents = np.array([[-2], [-0.5], [0], [1.5]]), np.array([-2, 0, 0.5, 1, 2, 3, 4, 2.5])
    assert_matches(node("Pow", "float[4,1]", "float[8]"), "ncnn", [bases, exponents])


@pytest.mark.parametrize("exponent", [2.0, 3.0, 5.0, 0.5, -2.0])
def test_constant_powers_of_negative_and_zero_bases(exponent):
    assert_matches(node("Pow", "float[16]", exponent), "ncnn", [np.arange(-8, 8)])


def test_the_maximum_keeps_infinity_and_the_least_float_apart():
    x = np.array([[-np.inf] * 2, [-np.inf, np.finfo(np.float32).min]], np.float32)
    assert_matches(node("ReduceMax", "float[2,2]", [1]), "ncnn", [x], expected=[x[:, 1:]])


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_gather_at_indices_given_at_run_time(axis):
    proto = node("Gather", "float[8,5,6]", "int64[2,3]", axis=axis)
    assert_matches(proto, "ncnn", [None, [[0, -1, 4], [-5, 2, 2]]])


@pytest.mark.parametrize("indices", [-1, [1, 2, 3], [5, 3, 1], [-2, -1, 0], [[4, 0], [0, 3]]])
def test_gather_at_constant_indices(indices):
    assert_matches(node("Gather", "float[4,6,3]", indices, axis=1), "ncnn")


def test_every_row_of_a_large_table_can_be_looked_up():
    rows = 70_000
    table = np.arange(rows * 2, dtype=np.float32).reshape(rows, 2)
    ids = np.arange(-rows, rows)
    module = compiled(node("Gather", table, f"int64[{len(ids)}]"), "onnx-to-ncnn")
    assert "ncnn.Embed" in op_names(module)
    np.testing.assert_array_equal(run(module, {"x1": ids}, "ncnn")[0], table[ids])


def test_a_size_that_depends_on_data_is_refused_by_node():
    assert "NonZero" in refusal(node("NonZero", "float[3]"), "ncnn")


def test_an_empty_output_is_refused():
    assert "empty" in refusal(node("Relu", "float[0,3]"), "ncnn")
