"""If, Loop, Scan and sequences."""

import numpy as np
import onnx
import pytest

from pycomp.compiler import api
from pycomp.compiler.cli import main
from pycomp.dialects.core import CompileError, program, shape
from pycomp.dialects.core.errors import collect_warnings
from tests.onnx.decomposing import Case, assert_right_on, assert_right_whole_and_in_parts, each_of
from tests.support import (
    BACKENDS,
    assert_matches,
    compiled,
    feeds,
    model,
    needs,
    op_names,
    random,
    refusal,
)

BRANCH = """y = If(c) <
    then_branch = t () => (float[2,3] a) { a = Mul(x, w) },
    else_branch = e () => (float[2,3] b) { b = Sqrt(x) }>"""
SQUEEZE_IF_ONE = """
    s = Shape<end=1>(x) c = Equal(s, one)
    y = If(c) <
        then_branch = t () => (a) { a = Squeeze(x, zero) },
        else_branch = e () => (b) { b = Identity(x) }>
    z = ReduceSum<keepdims=0>(y)"""
BY_LENGTH = """y = If(c) <
    then_branch = t () => (a) { a = MatMul(x, long) },
    else_branch = e () => (b) { b = MatMul(x, short) }>"""
RUNNING_SUM = """y, all = Loop(n, "", x) <body = b (int64 i, bool c, float[3] s) => (bool d, t, u) {
    d = Identity(c) row = Gather(w, i) t = Add(s, row) u = Neg(t) }>"""
DOUBLE_WHILE_SMALL = """y = Loop(n, go, x) <body = b (int64 i, bool c, s) => (d, t) {
    t = Add(s, s) size = ReduceL1<keepdims=0>(t) d = Less(size, limit) }>"""
GROWING = """y = Loop(n, "", x) <body = b (int64 i, bool c, s) => (d, t) {
    d = Identity(c) t = Concat<axis=0>(s, x) }>"""
COUNTING = """k, y = Loop("", go, zero, x) <body = b (int64 i, bool c, int64 j, s) => (d, l, t) {
    l = Add(j, one) d = Less(l, three) t = Mul(s, x) }>"""
SLICING = """y = Loop(n, "") <body = b (int64[1] i, bool[1] c) => (d, part) {
    d = Identity(c) j = Add(i, two) part = Slice(x, i, j) }>"""
NESTED = """y = Loop(n, "", x) <body = b (int64 i, bool c, s) => (d, t) {
    d = Identity(c) top = ReduceSum<keepdims=0>(s) up = Less(top, zero)
    t = If(up) <then_branch = p () => (u) { u = Exp(s) },
        else_branch = q () => (v) { v = Sub(s, w) }> }>"""
FIRST_TRIP_DIFFERS = """y = Loop(n, "", x) <body = b (int64 i, bool c, s) => (d, t) {
    d = Identity(c) first = Equal(i, zero)
    t = If(first) <then_branch = p () => (u) { u = MatMul(s, entry) },
        else_branch = q () => (v) { v = MatMul(s, w) }> }>"""
SCAN = """last, all = Scan<num_scan_inputs=2, scan_input_axes=[1, 0], scan_input_directions=[1, 0],
        scan_output_axes=[-1], scan_output_directions=[1],
        body = b (float[2] s, float[2] p, float[2] q) => (float[2] t, float[2] u) {
    m = Mul(s, p) t = Add(m, q) u = Tanh(t) }>(start, x, z)"""
BATCHED_SCAN = """last, all = Scan<num_scan_inputs=1, directions=[1],
    body = b (float[2] s, float[2] p) => (float[2] t, float[2] u) {
    t = Add(s, p) u = Identity(t) }>("", start, x)"""
APPENDING = """none = SequenceEmpty()
    all = Loop(n, "", none) <body = b (int64 i, bool c, seq(float) s) => (d, seq(float) t) {
        d = Identity(c) row = Gather(x, i) t = SequenceInsert(s, row, zero) }>
    y = ConcatFromSequence<axis=-1, new_axis=1>(all)"""
EDITING = """parts = SplitToSequence<axis=1>(x, two) fewer = SequenceErase(parts, zero)
    more = SequenceInsert(fewer, x) count = SequenceLength(more) last = SequenceAt(more, back)
    y = ConcatFromSequence<axis=1>(more)"""
MAPPING = """rows = SplitToSequence<keepdims=0>(x)
    sums = SequenceMap<body = b (float[3] r, float[3] v) => (float[3] s) { s = Add(r, v) }>(rows, w)
    y = SequenceAt(sums, i)"""
OPTIONAL = """some = Optional(x) has = OptionalHasElement(some) got = OptionalGetElement(some)
    y = Where(has, got, w)"""


def fed(text, inputs=None, **values):
    proto = model(text, **values)
    return Case(proto, feeds(proto, inputs))


STRAIGHT = [
    *(fed(BRANCH, {"c": [c]}, c="bool[1]", x="float[2,3]", w=random(3)) for c in (True, False)),
    fed(RUNNING_SUM, n=4, x="float[3]", w="float[4,3]"),
    *(
        fed(DOUBLE_WHILE_SMALL, {"go": go}, n=9, go="bool", x="float[3]", limit=20.0)
        for go in (True, False)
    ),
    fed(GROWING, n=3, x="float[2]"),
    fed(COUNTING, go=True, zero=0, one=1, three=3, x="float[2]"),
    fed(SLICING, n=3, two=[2], x="float[5]"),
    fed(NESTED, n=4, zero=0.0, x="float[3]", w=np.float32([1, 2, 3])),
    fed(FIRST_TRIP_DIFFERS, n=3, zero=0, x="float[1,2]", entry=random(2, 3), w=random(3, 3)),
    fed(SCAN, start="float[2]", x="float[2,4]", z="float[4,2]"),
    fed(BATCHED_SCAN, start="float[3,2]", x="float[3,4,2]", opset=8),
    fed(APPENDING, n=3, zero=0, x="float[3,2]"),
    fed(EDITING, x="float[2,5]", two=2, zero=0, back=-2),
    fed(MAPPING, {"i": -1}, x="float[2,3]", w="float[3]", i="int64"),
    fed(OPTIONAL, x="float[3]", w=random(3)),
]
OPEN_ENDED = [
    *(fed(RUNNING_SUM, {"n": n}, n="int64", x="float[3]", w="float[4,3]") for n in (0, 3)),
    fed(GROWING, {"n": 2}, n="int64", x="float[2]"),
    fed(DOUBLE_WHILE_SMALL.replace("(n,", '("",'), go=True, x="float[3]", limit=1000.0),
]


@each_of(STRAIGHT + OPEN_ENDED)
def test_control_flow_and_its_decomposition_are_right(case):
    assert_right_whole_and_in_parts(case)


@pytest.mark.parametrize("target", BACKENDS)
def test_each_target_is_right(target):
    assert_right_on(target, STRAIGHT)


def test_openvino_runs_loops_whose_trips_depend_on_data():
    assert_right_on("ngraph", OPEN_ENDED)


def test_a_loop_of_like_trips_stays_a_loop_with_known_sizes():
    module = compiled(model(RUNNING_SUM, n=4, x="float[3]", w="float[4,3]"))
    assert op_names(module).count("onnx.Loop") == 1
    assert shape(program.outputs(module)[1].value) == (4, 3)


def test_scan_takes_a_length_that_is_open():
    scan = model(SCAN, start="float[2]", x="float[2,n]", z="float[n,2]")
    assert_matches(scan, "numpy", sizes=[{"n": 1}, {"n": 5}])


@pytest.mark.parametrize("n", [1, 2])
def test_a_known_condition_leaves_no_branch(n):
    proto = model(SQUEEZE_IF_ONE, x="float[n,3]", one=[1], zero=[0])
    module = assert_matches(proto, "numpy", sizes=[{"n": n}], dims={"n": n})
    assert "onnx.If" not in op_names(module)


def test_given_sizes_rule_out_a_branch_that_cannot_run():
    proto = model(BY_LENGTH, c="bool", x="float[1,n]", long=random(4, 2), short=random(2, 2))
    with collect_warnings() as warnings:
        api.load(proto, dims={"n": 2})
    assert "always takes its else_branch" in str(*warnings)
    assert_matches(proto, "numpy", {"c": False}, sizes=[{"n": 2}], dims={"n": 2})


def test_a_branch_that_cannot_run_at_the_declared_sizes_is_a_fault():
    with pytest.raises(CompileError, match="MatMul node 'a'"):
        compiled(model(BY_LENGTH, c="bool", x="float[1,2]", long=random(4, 2), short=random(2, 2)))


@pytest.mark.parametrize(("n", "words"), [("int64", "depends on data"), (5000, "at most 1024")])
def test_a_loop_that_cannot_be_written_out_is_refused(n, words):
    assert words in refusal(model(RUNNING_SUM, n=n, x="float[3]", w="float[5000,3]"), "webnn")


def test_a_sequence_of_unknown_length_is_refused():
    assert "carries a sequence" in refusal(
        model(APPENDING, n="int64", zero=0, x="float[3,2]"), "ngraph"
    )


FRAME_OR_FRAMES = """
    f = Conv<strides=[4]>(x, w) s = Shape<start=2>(f) c = Equal(s, one)
    g = If(c) <
        then_branch = t () => (a) { a = Squeeze(f, two) },
        else_branch = e () => (b) { b = Identity(f) }>
    y = Gemm(g, v)"""
FLAG_OR_VECTOR = """y, k = Loop(n, "", x, zero) <body = b (int64 i, bool c, s, j) => (d, t, l) {
    t = Add(s, s) size = ReduceL1<keepdims=0>(t) d = Less(size, limit)
    m = If(d) <then_branch = p () => (u) { u = Add(j, one) },
        else_branch = q () => (v) { v = Identity(n) }>
    l = Add(m, one) }>"""
PLACEHOLDER = """y, z = Loop(n, go, x, none) <body = b (int64 i, bool c, s, old) => (d, t, u) {
    t = Add(s, s) u = Neg(t) size = ReduceL1<keepdims=0>(t) d = Less(size, limit) }>"""


@pytest.mark.parametrize("target", BACKENDS)
def test_both_branches_run_at_open_sizes(target):
    proto = model(BRANCH.replace("[2,3]", "[n,3]"), c="bool", x="float[n,3]", w=random(3))
    for c in (True, False):
        assert_matches(proto, target, {"c": c}, sizes=[{"n": 1}, {"n": 4}])


def test_a_branch_that_needs_other_sizes_is_not_run_in_vain():
    proto = model(BY_LENGTH, c="bool", x="float[1,n]", long=random(4, 2), short=random(2, 2))
    assert "only at fixed sizes" in refusal(proto, "ncnn")


@pytest.mark.parametrize("text", [SQUEEZE_IF_ONE, "y = Squeeze(x) z = Softmax<axis=0>(y)"])
def test_an_axis_that_may_be_squeezed_becomes_a_least_size(text):
    proto = model(text, x="float[n,3]", one=[1], zero=[0])
    module = assert_matches(proto, "ncnn", sizes=[{"n": 2}, {"n": 5}])
    assert program.least_sizes(module) == {"n": 2}


def test_an_axis_that_changes_no_element_needs_no_least_size(tmp_path, capsys):
    proto = model("y = Squeeze(x) s = Sigmoid(y) z = Mul(s, k)", x="float[n,1,3]", k=4.0)
    proto.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    assert program.least_sizes(compiled(proto)) == {}
    onnx.save(proto, path := tmp_path / "m.onnx")
    with needs("ncnn"):
        assert main([str(path), "-p", "onnx-to-ncnn", "-o", str(tmp_path), "--check"]) == 0
    assert "keeps the axis n of 'z'" in capsys.readouterr().err


def test_an_axis_that_the_model_cannot_take_is_squeezed():
    weights = {"w": random(3, 1, 4), "v": random(3, 2), "one": [1], "two": [2]}
    proto = model(FRAME_OR_FRAMES, x="float[n,1,t]", **weights)
    assert_matches(proto, "ncnn", sizes=[{"n": 1, "t": 4}, {"n": 3, "t": 7}])


@pytest.mark.parametrize("target", BACKENDS)
def test_loops_that_mix_ranks(target):
    common = {"n": 6, "x": "float[1,3]", "limit": 20.0}
    assert_matches(model(FLAG_OR_VECTOR, zero=0, one=[1], **common), target)
    assert_matches(model(PLACEHOLDER, go=True, none=[0.0], **common), target)


def test_a_placeholder_that_may_be_the_result_is_refused_with_both_shapes():
    proto = model(PLACEHOLDER, n=6, go="bool", x="float[1,3]", none=[0.0], limit=20.0)
    assert "'z' starts as float32[1] and becomes float32[1, 3]" in refusal(proto, "ngraph")


def test_branches_of_different_rank_are_refused_with_both_shapes():
    proto = model(BY_LENGTH, c="bool", x="float[1,2]", long=random(2, 3), short=random(2))
    assert "'y' is float32[1, 3] in one branch and float32[1] in" in refusal(proto, "ngraph")


def test_a_value_whose_shape_is_read_is_no_placeholder():
    text = """y, all = Loop(n, "", x) <body = b (int64 i, bool c, old) => (d, t, count) {
        d = Identity(c) t = Neg(w) count = Size(old) }>"""
    assert_matches(model(text, n=3, x="float[1]", w="float[2,3]"), "numpy")


def test_shapes_that_need_a_branch_or_a_loop_are_named():
    proto = model(BY_LENGTH, c="bool", x="float[1,2]", long=random(2, 3), short=random(2, 4))
    assert "'y' is float32[1, 3] in one branch and float32[1, 4]" in refusal(proto, "ncnn")
    text = GROWING.replace("Identity(c)", "And(c, go)")
    words = refusal(model(text, n=3, go="bool", x="float[2]"), "ncnn")
    assert "'y' starts as float32[2] and becomes" in words


@pytest.mark.parametrize("target", BACKENDS)
def test_a_branch_on_a_size(target):
    text = """s = Shape<end=1>(x) c = Greater(s, two) y = If(c) <
        then_branch = t () => (a) { a = Softmax<axis=0>(x) },
        else_branch = e () => (b) { b = Neg(x) }>"""
    assert_matches(model(text, x="float[n,3]", two=[2]), target, sizes=[{"n": 1}, {"n": 4}])
