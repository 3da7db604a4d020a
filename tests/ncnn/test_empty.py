"""ncnn has no empty tensors: the files avoid them, or say from which sizes on they are right."""

import numpy as np
import pytest

import pycomp
from pycomp.dialects.core import program
from tests.support import assert_matches, model, node, random, refusal

LENGTHS = [{"n": 1, "t": 1}, {"n": 2, "t": 2}, {"n": 3, "t": 3}, {"n": 4, "t": 8}]
VALUES = {"zero": [0], "one": [1], "two": [2], "last": [-1], "back": [-2], "end": [2**62]}
HEAD, TAIL = "head = Slice(x, zero, last, one)", "tail = Slice(x, one, end, one)"
FIRST = "first = Slice(x, zero, one, one)"
JOINS = {
    "shift": f"{FIRST} {HEAD} y = Concat<axis=1>(first, head)",
    "roll back": f"{FIRST} {TAIL} y = Concat<axis=1>(tail, first)",
    "roll by two": "a = Slice(x, back, end, one) b = Slice(x, zero, back, one)"
    " y = Concat<axis=1>(a, b)",
    "middle": f"{FIRST} m = Slice(x, one, last, one) y = Concat<axis=1>(m, first, m, x)",
    "difference": f"{FIRST} {HEAD} {TAIL} d = Sub(tail, head) y = Concat<axis=1>(first, d)",
    "projected": f"{FIRST} {HEAD} p = MatMul(head, w) r = Relu(p) y = Concat<axis=1>(first, r)",
    "transposed": f"{HEAD} a = Transpose<perm=[0,2,1]>(head) b = Transpose<perm=[0,2,1]>(x)"
    " y = Concat<axis=2>(a, b)",
    "padded": f"{HEAD} p = Pad(head, pads) y = Add(x, p)",
    "exclusive sum": "y = CumSum<exclusive=1>(x, axis)",
}


@pytest.mark.parametrize("batch", ["1", "n"])
@pytest.mark.parametrize("case", JOINS)
def test_a_part_that_is_empty_for_one_token_is_no_blob(case, batch):
    values = VALUES | {"w": random(4, 4), "pads": [0, 1, 0, 0, 0, 0], "axis": 1}
    proto = model(JOINS[case], x=f"float[{batch},t,4]", **values)
    module = assert_matches(proto, "ncnn", sizes=LENGTHS)
    assert program.least_sizes(module)["t"] == 1


def test_shifted_tokens_are_embedded():
    body = f"{HEAD} e = Gather(table, head) y = Concat<axis=1>(start, e)"
    proto = model(body, x="int64[1,t]", table=random(10, 4), start=random(1, 1, 4), **VALUES)
    assert_matches(proto, "ncnn", sizes=LENGTHS)


def compile_for_ncnn(proto, folder):
    compiled = pycomp.compile(proto, "onnx-to-ncnn", folder)
    warnings = [str(each) for each in compiled.warnings if each.code == "least-size"]
    return compiled.interface.get("least_sizes"), warnings


def test_an_empty_part_that_cannot_be_avoided_gives_a_least_size(tmp_path):
    body = "rest = Slice(x, two, end, one) y = ReduceSum(rest, one)"
    proto = model(body, x="float[n,t]", **VALUES)
    least, (warning,) = compile_for_ncnn(proto, tmp_path)
    assert least == {"n": 1, "t": 3}
    assert "'rest'" in warning
    assert "'t' to be at least 3" in warning
    module = assert_matches(proto, "ncnn", sizes=[{"n": 1, "t": 3}])
    with pytest.raises(pycomp.CompileError, match="'t' must be at least 3, not 2"):
        pycomp.run(module, [np.ones((1, 2))])


def test_an_empty_past_is_warned_of(tmp_path):
    body = "present = Concat<axis=1>(cache, x) y = Relu(x)"
    proto = model(body, cache="float[2,past,4]", x="float[2,t,4]")
    least, (warning,) = compile_for_ncnn(proto, tmp_path)
    assert least == {"past": 1, "t": 1}
    assert "'past' to be at least 1" in warning


def test_what_the_model_itself_needs_is_stated_without_a_warning(tmp_path):
    body = "a = Conv<strides=[5]>(x, w) b = Conv<strides=[2]>(a, w) y = Concat<axis=2>(b, x)"
    proto = model(body, x="float[1,2,t]", w=random(2, 2, 10))
    assert compile_for_ncnn(proto, tmp_path) == ({"t": 55}, [])


@pytest.mark.parametrize("hop", [4, 10, 160])
def test_a_size_that_is_empty_now_and_then_is_refused(hop):
    body = "t = Shape(x) over = Mod(t, hop) y = Slice(x, zero, over)"
    assert f"as at t={hop}" in refusal(model(body, x="float[t]", hop=[hop], **VALUES), "ncnn")


def test_a_size_that_may_be_empty_once_in_a_long_while_is_warned_of(tmp_path):
    body = "t = Shape(x) over = Mod(t, rate) y = Slice(x, zero, over)"
    _, (warning,) = compile_for_ncnn(model(body, x="float[t]", rate=[16000], **VALUES), tmp_path)
    assert "the files fail where this node gives one" in warning


def test_a_difference_of_two_sizes_is_warned_of(tmp_path):
    proto = model("n = Shape(seen) y = Slice(x, n, end)", x="float[t]", seen="float[s]", **VALUES)
    _, (warning,) = compile_for_ncnn(proto, tmp_path)
    assert "as at s=1, t=1" in warning


def test_zeros_are_joined_on_up_to_a_multiple():
    body = """t = Shape(x) n = Neg(t) lacking = Mod(n, four) zeros = ConstantOfShape(lacking)
        y = Concat<axis=0>(x, zeros)"""
    sizes = [{"t": t} for t in (1, 4, 7, 8)]
    assert_matches(model(body, x="float[t]", four=[4]), "ncnn", sizes=sizes)


@pytest.mark.parametrize(("start", "step"), [(1, 1), (0, 2), (1, 3)])
def test_assigning_to_a_slice(start, step):
    """As PyTorch exports `y[:, start::step] = -x[:, start::step]`."""
    body = """s = Shape(x) n = Gather(s, first) t = Gather(s, second)
        rows = Range(first, n, second) all = Range(first, t, second)
        columns = Slice(all, start, end, zero, step) upright = Unsqueeze(rows, one)
        grid = Add(upright, columns) both = Shape(grid)
        a = Expand(upright, both) b = Expand(columns, both)
        i = Unsqueeze(a, two) j = Unsqueeze(b, two) at = Concat<axis=2>(i, j)
        old = Slice(x, start, end, one, step) new = Neg(old) y = ScatterND(x, at, new)"""
    values = VALUES | {"first": 0, "second": 1, "start": [start], "step": [step]}
    long = {"n": 4, "t": 50_000}  # too long to compare each index with each place
    sizes = [*LENGTHS[start > 0 and step > 1 :], long]
    assert_matches(model(body, x="float[n,t,4]", **values), "ncnn", sizes=sizes)


def test_bound_sizes_need_no_least_ones(tmp_path):
    assert compile_for_ncnn(node("Relu", "float[2,3]"), tmp_path) == (None, [])


def test_the_remainder_of_a_slice_is_refused_too():
    body = "a = Slice(x, one, end) t = Shape(a) over = Mod(t, hop) y = Slice(x, zero, over)"
    assert "as at t=" in refusal(model(body, x="float[t]", hop=[160], **VALUES), "ncnn")
