import numpy as np

from pycomp.compiler.check.inputs import candidates
from tests.support import compiled, model, node, random


def drawn(proto, seed=0):
    return next(candidates(compiled(proto), seed))


def test_indices_stay_within_the_smallest_table_that_they_reach():
    proto = model(
        "r = Reshape(i, s) c = Cast<to=6>(r) a = Gather(large, c) b = Gather<axis=1>(small, i)",
        i="int64[2,200]",
        s=[400],
        large=random(50, 2),
        small=random(2, 7),
    )
    assert set(drawn(proto)["i"].flat) == set(range(7))


def test_a_mask_is_padded_and_leaves_no_row_empty():
    mask = drawn(model("y = Cast<to=1>(attention_mask)", attention_mask="int64[2,8]"))
    assert mask["attention_mask"].tolist() == [[1] * 6 + [0] * 2, [1] * 4 + [0] * 4]


def test_an_integer_takes_the_value_that_it_is_compared_with():
    assert drawn(node("Equal", "int64", 16000))["x0"] == 16000


def test_an_integer_divisor_is_never_zero():
    assert drawn(node("Div", "int32[99]", "int32[99]"))["x1"].all()


def test_a_symbolic_size_is_the_same_in_every_input():
    inputs = drawn(node("MatMul", "float[n,k]", "float[k,m]"))
    assert inputs["x0"].shape[1] == inputs["x1"].shape[0]


def test_the_seed_decides_the_values():
    first, again, other = (drawn(node("Relu", "float[5]"), seed)["x0"] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_sequences_and_masks_have_unequal_lengths():
    body = 'y = GRU<hidden_size=3>(x, w, w, "", lengths) z = Not(mask)'
    inputs = {"x": "float[8,3,3]", "lengths": "int32[3]", "mask": "bool[3,8]"}
    fed = drawn(model(body, w=random(1, 9, 3), **inputs))
    assert fed["lengths"].tolist() == [8, 6, 4]
    assert fed["mask"].sum(1).tolist() == [6, 5, 4]
