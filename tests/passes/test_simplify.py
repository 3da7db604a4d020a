"""What `simplify` leaves of small graphs, and that they still compute what onnxruntime does."""

import numpy as np
import pytest

from pycomp.dialects.core import program, shape
from tests.support import BACKENDS, assert_matches, model, op_names, random

X = "float[2,3,4]"


def simplified(text: str, inputs=None, sizes=({},), **values):
    return assert_matches(model(text, **values), "numpy", inputs, sizes=sizes, pipeline="simplify")


def left(text: str, **values) -> str:
    return " ".join(name.removeprefix("onnx.") for name in op_names(simplified(text, **values)))


@pytest.mark.parametrize(
    ("text", "w", "ops"),
    [
        ("a = Add(w, x)", np.zeros(4), ""),
        ("a = Sub(x, w)", 0, ""),
        ("a = Sub(w, x)", 0, "Sub"),
        ("a = Mul(x, w)", 1, ""),
        ("a = Mul(x, w)", np.ones((5, 1, 1, 1)), "Mul"),
        ("a = Div(w, x)", 1, "Div"),
        ("a = Div(x, w)", -8, "Mul"),
        ("a = Div(x, w)", 3, "Div"),
        ("a = Pow(x, w)", 1, ""),
        ("a = Pow(x, w)", 0.5, "Sqrt"),
        ("a = Pow(x, w)", 3, "Mul Mul"),
        ("a = Pow(x, w)", [2, 2, 2, 3], "Pow"),
    ],
)
def test_arithmetic_with_a_constant(text, w, ops):
    assert left(f"{text} y = Sin(a)", x=X, w=np.float32(w)) == f"{ops} Sin".strip()


def test_integers_are_still_divided():
    assert left("y = Div(x, w)", x="int32[9]", w=np.int32(2)) == "Div"


@pytest.mark.parametrize(
    ("condition", "ops"),
    [(np.ones((5000, 1), bool), "Expand"), (np.zeros(4, bool), ""), (np.arange(4) > 1, "Where")],
)
def test_a_known_condition(condition, ops):
    assert left("a = Where(c, x, z) y = Softmax(a)", c=condition, x="float[4]", z="float[4]") == (
        f"{ops} Softmax".strip()
    )


def test_a_negated_condition_swaps_the_choices():
    assert left("n = Not(c) y = Where(n, x, z)", c="bool[4]", x=X, z=X) == "Where"


@pytest.mark.parametrize(
    ("text", "ops"),
    [
        ("a = Flatten(x) y = Unsqueeze(a, one)", "Reshape"),
        ("a = Transpose<perm=[1,2,0]>(x) y = Transpose<perm=[1,0,2]>(a)", "Transpose"),
        ("a = Transpose(x) b = Transpose(a) y = Sin(b)", "Sin"),
        ("a = Unsqueeze(x, one) y = Transpose<perm=[0,2,3,1]>(a)", "Reshape"),
        ("a = Transpose<perm=[0,2,1]>(x) y = ReduceMean(a, one)", "ReduceMean Reshape"),
        ("a = Transpose(x) y = ReduceMean(a, one)", "Transpose ReduceMean"),
        ("f = Flatten(x) t = Transpose(f) y = Gemm<transB=1>(t, t)", "Reshape Gemm"),
        ("a = Concat<axis=1>(x, x) y = Concat<axis=-2>(x, a)", "Concat"),
        ("a = Concat<axis=0>(x, x) y = Concat<axis=1>(a, a)", "Concat Concat"),
    ],
)
def test_chains_of_movements(text, ops):
    assert left(text, x=X, one=[1]) == ops


@pytest.mark.parametrize("seed", range(40))
def test_a_slice_of_a_slice_is_one(seed):
    generator = np.random.default_rng(seed)
    bounds = {}
    for which in "12":
        step = int(generator.choice([1, 2, -1, -3]))
        start, end = generator.integers(0, 3), generator.integers(3, 14)
        start, end = (start, end) if step > 0 else (-1 - start, -1 - end)
        axis = generator.integers(2)
        bounds |= {
            f"{k}{which}": [v] for k, v in zip("seap", (start, end, axis, step), strict=True)
        }
    text = "a = Slice(x, s1, e1, a1, p1) y = Slice(a, s2, e2, a2, p2)"
    assert left(text, x="float[9,11]", **bounds) in ("Slice", "")


@pytest.mark.parametrize(
    ("text", "ops"),
    [
        ("y = Mul(e, x)", "Mul"),
        ("a = Sin(e) b = Sub(a, v) y = Add(x, b)", "Sin Sub Add"),
        ("y = Sin(e)", "Sin Expand"),
        ("y = PRelu(e, slope)", "Expand PRelu"),
        ("y = Sin(e) z = Softmax(e)", "Expand Sin Softmax"),
    ],
)
def test_an_expansion_gives_way_to_broadcasting(text, ops):
    values = {"x": X, "v": "float[4]", "slope": "float[3,1]", "dims": [2, 3, 4]}
    assert left(f"e = Expand(v, dims) {text}", **values) == ops


THERE, BACK = "t = Transpose<perm=[1,2,0]>(x)", "y = Transpose<perm=[2,0,1]>(c)"


@pytest.mark.parametrize(
    ("text", "ops"),
    [
        (f"{THERE} a = Add(t, pair) b = Sigmoid(a) c = Mul(a, b) {BACK}", "Add Sigmoid Mul"),
        (f"{THERE} c = Clip(t, , top) {BACK}", "Clip"),
        (f"{THERE} c = Sin(t) z = Cos(c) {BACK}", "Transpose Sin Cos Transpose"),
        (f"{THERE} c = Add(t, v) {BACK}", "Transpose Add Transpose"),
        ("r = Reshape(x, rows) a = Add(r, row) b = Relu(a) y = Reshape(b, dims)", "Add Relu"),
        ("r = Reshape(x, pairs) a = Add(r, pair) y = Reshape(a, dims)", "Reshape Add Reshape"),
    ],
)
def test_a_detour_through_another_layout(text, ops):
    values = {"pair": random(2), "row": random(4), "top": 0.5, "v": "float[2]", "x": X}
    assert left(text, rows=[6, 4], pairs=[12, 2], dims=[2, 3, 4], **values) == ops


@pytest.mark.parametrize("target", ["numpy", *BACKENDS])
@pytest.mark.parametrize(
    "one_hot",
    [
        "u = Unsqueeze(i, last) e = Equal(u, classes) h = Cast<to=1>(e)",
        "h = OneHot(i, five, off_on)",
    ],
)
def test_a_one_hot_product_is_a_lookup_even_out_of_range(one_hot, target):
    values = {"last": [-1], "classes": np.arange(5), "five": 5, "off_on": [0.0, 1.0]}
    proto = model(f"{one_hot} y = MatMul(h, w)", i="int64[2,4]", w=random(5, 3), **values)
    inputs = {"i": [[0, 4, 5, 99], [-1, -2, -7, 2]]}
    assert "onnx.MatMul" not in op_names(
        assert_matches(proto, "numpy", inputs, pipeline="simplify")
    )
    assert_matches(proto, target, inputs)


def test_other_classes_are_no_lookup():
    text = "e = Equal(i, classes) h = Cast<to=1>(e) y = MatMul(h, w)"
    assert "MatMul" in left(text, i="int64[9,1]", classes=[1, 0, 2], w=random(3, 2))


LAYER = """n = LayerNormalization(x, gain) q = MatMul(n, w) k = Transpose<perm=[0,2,1]>(n)
    s = MatMul(q, k) p = Softmax(s) a = MatMul(p, n) r = Add(a, x)
    m = ReduceMean(r, last) c = Sub(r, m) f = Reshape(c, rows) g = Gemm(f, w, gain)
    h = Reshape(g, dims) t = Tanh(h) o = Add(t, r)"""
WEIGHTS = {"gain": random(4), "w": random(4, 4), "last": [-1], "rows": [-1, 4], "dims": [1, -1, 4]}


def shapes_of(module, name: str):
    ops = program.operations(program.body(module))
    return [shape(op.result) for op in ops if op.name == f"onnx.{name}"]


@pytest.mark.parametrize("length", ["6", "n"])
@pytest.mark.parametrize("pick", ["y = Gather<axis=1>(o, final)", "y = Slice(o, last, end, one)"])
def test_only_the_token_that_is_picked_is_computed(pick, length):
    values = {"x": f"float[1,{length},4]", "final": -1, "end": [2**63 - 1], "one": [1], **WEIGHTS}
    module = simplified(f"{LAYER} {pick}", sizes=[{"n": 1}, {"n": 5}], **values)
    rows = shape(program.outputs(module)[0].value)[-2]
    assert [dims[1] for dims in shapes_of(module, "MatMul")] == [rows] * 3
    assert len(shapes_of(module, "Add")) == 2


def test_work_that_another_reader_needs_stays_whole():
    text = f"{LAYER} y = Gather<axis=1>(o, first) z = Sin(t)"
    module = simplified(text, x="float[1,6,4]", first=0, **WEIGHTS)
    assert shapes_of(module, "Gemm") == [(6, 4)]


def test_a_selection_stops_where_places_mix():
    text = (
        "t = Transpose(x) s = Softmax<axis=0>(x) a = Add(s, t) b = Add(a, x) y = Gather(b, first)"
    )
    assert shapes_of(simplified(text, x="float[4,4]", first=0), "Softmax") == [(4, 4)]


def test_a_deep_residual_stack_is_narrowed_once():
    text = " ".join(f"s{i} = Sin(v{i}) v{i + 1} = Add(v{i}, s{i})" for i in range(600))
    module = simplified(f"{text} y = Gather(v600, first)", v0="float[4,2]", first=0)
    assert len(op_names(module)) == 1202
