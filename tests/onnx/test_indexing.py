"""Gathers, scatters, TopK and running sums: whole, decomposed, and on each runtime."""

import numpy as np
import pytest

from tests.onnx.decomposing import (
    assert_right_on,
    assert_right_whole_and_in_parts,
    case,
    decomposed,
    each_of,
    live,
)
from tests.support import BACKENDS, assert_matches, model, node, op_names, random, refusal

INF, NAN = np.inf, np.nan


def indices(size: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(shape).integers(-size, size, shape)


def tuples(sizes: list[int], *shape: int) -> np.ndarray:
    return np.stack([indices(size, *shape) for size in sizes], -1)


GATHERS = [
    case("GatherElements", "float[3,4,5]", live(indices(4, 3, 6, 5)), axis=1),
    case("GatherElements", "float[3,4,5]", live(indices(5, 2, 1, 3), np.int32), axis=-1),
    case("GatherElements", "bool[3,4]", indices(3, 2, 4)),
    case("GatherND", "float[3,4,5]", live(tuples([3, 4], 2, 3))),
    case("GatherND", "int32[3,4]", live(tuples([3, 4]))),
    case("GatherND", "float[2,3,4,5]", live(tuples([4], 2, 3, 2)), batch_dims=2),
    case("GatherND", "float[1,3,4]", live(tuples([3, 4], 1, 5)), batch_dims=1),
    case("ReverseSequence", "float[4,3,2]", live([4, 1, 2])),
    case("ReverseSequence", "float[3,4]", [3, 0, 2], batch_axis=0, time_axis=1),
    case("OneHot", live([[0, -1], [7, 2]]), 4, [0.0, 1.0], axis=1),
    case("OneHot", live(np.float32([0, -5, 2.7])), 4.0, [-2.0, 5.0]),
    case("Hardmax", live(random(3, 4, 2).round()), axis=1),
    *(case("Trilu", "float[2,3,4]", k, upper=upper) for k in (-1, 0, 5) for upper in (0, 1)),
    case("Trilu", live(np.full((3, 3), -INF, np.float32)), live(1)),
]
SCATTERS = [
    *(
        case("ScatterElements", "float[3,4]", given([[3, -4], [1, 2]]), "float[2,2]", axis=1)
        for given in (live, np.array)
    ),
    *(
        case("ScatterND", "float[3,4,2]", given([[2, -1], [0, 1]]), "float[2,2]")
        for given in (live, np.array)
    ),
    *(
        each
        for given, element in ((live, "float"), (np.array, "float"), (live, "int32"))
        for how in ("add", "mul", "min", "max")
        for each in (
            case(
                "ScatterElements",
                f"{element}[3,4]",
                given(indices(3, 4, 3)),
                f"{element}[4,3]",
                reduction=how,
            ),
            case(
                "ScatterND",
                f"{element}[4,2]",
                given(tuples([4], 2, 3)),
                f"{element}[2,3,2]",
                reduction=how,
            ),
        )
    ),
    case(
        "ScatterND",
        *map(live, ([[-2, 8], [9, 10]], [[0, 0], [0, 0], [0, 1]], [-3, -3, 5])),
        reduction="mean",
        opset=29,
        expected=[[-3, 6], [9, 10]],
    ),
    case("TensorScatter", "float[2,2,5,3]", "float[2,2,2,3]", live([3, 0]), opset=24),
    case("TensorScatter", "float[2,4,3]", "float[2,3,3]", live([3, 1]), mode="circular", opset=24),
    case("TensorScatter", "float[2,3,4]", "float[2,3,1]", axis=2, opset=24),
]
MASKED = np.where(np.arange(300) % 100, -INF, random(2, 300)).astype(np.float32)
ORDERS = [
    *(
        case("TopK", live(x), [k], axis=axis, largest=largest, outputs=2)
        for x, k, axis in [
            (random(5, 3).round(), 4, 0),
            (random(2, 3, 6), 1, 1),
            (random(2, 9, dtype=np.int32), 9, -1),
            (random(2, 400).round(1), 5, 1),
            (MASKED, 5, 1),
        ]
        for largest in (0, 1)
    ),
    *(
        case("CumSum", "float[2,5,3]", 1, exclusive=exclusive, reverse=reverse)
        for exclusive, reverse in np.ndindex(2, 2)
    ),
    case("CumSum", "int32[2,1,2,2,3,2]", -2),
    case(
        "CumProd",
        live(np.int32([2, 3, -1, 4])),
        0,
        exclusive=1,
        reverse=1,
        opset=29,
        expected=np.int32([-12, -4, 4, 1]),
    ),
    case(
        "LogCumSumExp",
        live(np.float32([[-INF, -INF, 0, 0, 200], [1, INF, INF, NAN, 0]])),
        axis=1,
        opset=29,
        expected=np.float32([[-INF, -INF, 0, np.log(2), 200], [1, INF, INF, NAN, NAN]]),
    ),
]
SIZED_BY_DATA = [
    case("NonZero", "bool[3,4]"),
    case("Compress", "float[3,4]", live([True, False, True]), axis=1),
    case("Compress", "float[3,4]", "bool[9]"),
    *(case("Unique", "int64[4,5]", sorted=order, outputs=4) for order in (0, 1)),
    *(
        case(
            "Unique",
            live(np.float32([[2, 1, 2, 0], [3, 1, 3, 5]])),
            axis=-1,
            sorted=order,
            outputs=4,
        )
        for order in (0, 1)
    ),
]
OLD = [
    case("TopK", "float[3,5]", k=2, opset=9, outputs=2),
    case("Scatter", "float[3,2]", [[1, 0]], "float[1,2]", opset=10),
    case("Hardmax", "float[2,3,4]", opset=11),
]


@each_of(GATHERS + SCATTERS + ORDERS + SIZED_BY_DATA + OLD)
def test_an_op_and_its_decomposition_are_right(case):
    assert_right_whole_and_in_parts(case)


@pytest.mark.parametrize("target", BACKENDS)
@pytest.mark.parametrize(
    "cases", [GATHERS, SCATTERS, ORDERS], ids=["gathers", "scatters", "orders"]
)
def test_each_target_is_right(target, cases):
    assert_right_on(target, cases)


def test_openvino_takes_sizes_that_depend_on_data():
    assert_right_on("ngraph", SIZED_BY_DATA)


@pytest.mark.parametrize("target", ["webnn", "ncnn"])
def test_other_targets_refuse_sizes_that_depend_on_data(target):
    assert "NonZero" in refusal(node("NonZero", "float[3]"), target)


def test_a_few_of_many_are_picked_without_comparing_all_pairs():
    module = decomposed(node("TopK", "float[1,100000]", [3], outputs=2))
    assert len(op_names(module)) < 100
    assert "100000x100000" not in str(module)


def test_a_mask_that_is_known_needs_no_search():
    module = assert_matches(node("Compress", "float[3,2]", [True, False, True], axis=0), "numpy")
    assert op_names(module) == ["onnx.Gather"]


def test_a_scatter_into_a_shape_folds_away():
    text = "s = Shape(x) t = ScatterND(s, last, one) y = Expand(w, t)"
    proto = model(text, x="float[n,3]", w="float[1,1]", last=[[1]], one=[1])
    assert "onnx.ScatterND" not in op_names(assert_matches(proto, "numpy", sizes=[{"n": 4}]))
