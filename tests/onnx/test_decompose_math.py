"""Element-wise, reducing, linear and moving ops: whole, decomposed, and on each runtime."""

import itertools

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
from tests.support import (
    BACKENDS,
    assert_close,
    assert_matches,
    feeds,
    model,
    node,
    op_names,
    random,
    reference,
    run,
)

INF, NAN = np.inf, np.nan
SPECIAL = np.float32([0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 1e-9, 0.2, 0.3, -30, 30, INF, -INF, NAN])
FUNCTIONS = {
    "Expm1": np.expm1,
    "Log1p": np.log1p,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
}
INTEGERS = (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64)


def extremes(dtype, seed=0) -> np.ndarray:
    info = np.iinfo(dtype)
    drawn = np.random.default_rng(seed).integers(info.min, info.max, 20, dtype, endpoint=True)
    return np.concatenate([np.roll(np.array([info.min, info.max, 0, 1], dtype), seed), drawn])


def with_numpy(op_type, function, *arrays, **attributes):
    with np.errstate(all="ignore"):
        expected = function(*arrays)
    return case(op_type, *map(live, arrays), expected=expected, opset=29, **attributes)


def bit_cases(dtype):
    a, b, bits = extremes(dtype), extremes(dtype, 1), np.iinfo(dtype).bits
    counts = np.resize([0, 1, 5, bits - 2, bits - 1, bits, 100, -1], a.size).astype(dtype)
    return [
        with_numpy("BitwiseAnd", np.bitwise_and, a, b[:3, None]),
        with_numpy("BitwiseOr", np.bitwise_or, a, b),
        with_numpy("BitwiseXor", np.bitwise_xor, a, b),
        with_numpy("BitwiseNot", np.invert, a),
        with_numpy("BitShift", np.left_shift, a, counts, direction="LEFT"),
        with_numpy("BitShift", np.right_shift, a, counts, direction="RIGHT"),
        case("BitwiseAnd", live(a), dtype(15), expected=a & dtype(15), opset=29),
    ]


WIDE = live(4 * random(3, 8))
DIVISORS = np.int32([[3], [-3], [7], [-1]])
ELEMENTWISE = [
    *(
        case(op_type, WIDE)
        for op_type in (
            *("Relu", "Sigmoid", "HardSwish", "Gelu", "Softplus", "Softsign", "Mish", "Selu"),
            *("Erf", "Neg", "Abs", "Sign", "Reciprocal", "Ceil"),
        )
    ),
    case("Tan", live(random(8) / 3)),
    case("Gelu", WIDE, approximate="tanh"),
    case("Elu", WIDE, alpha=0.3),
    case("LeakyRelu", WIDE, alpha=-2.5),
    case("HardSigmoid", WIDE, alpha=0.1, beta=0.3),
    case("PRelu", WIDE, "float[8]"),
    case("Clip", "int8[12]", np.int8(-3), np.int8(4)),
    case("Clip", WIDE, live(np.float32(2)), live(np.float32(1))),
    *(
        case("IsInf", live(SPECIAL), detect_negative=n, detect_positive=p)
        for n, p in np.ndindex(2, 2)
    ),
    *(
        case(op_type, f"{element}[4,6]", f"{element}[6]")
        for op_type in ("Greater", "GreaterOrEqual", "LessOrEqual")
        for element in ("float", "int32")
    ),
    case("Xor", "bool[4,6]", "bool[6]"),
    case("Equal", "bool[4,6]", "bool[6]"),
    with_numpy("Where", np.where, *(random(4, 6, dtype=bool, seed=seed) for seed in range(3))),
    with_numpy("Mul", np.multiply, extremes(np.int8), extremes(np.int8, 1)),
    with_numpy("Sub", np.subtract, extremes(np.uint16), extremes(np.uint16, 1)),
    with_numpy("Abs", np.abs, extremes(np.int8)),
    *(case("Mod", "int32[4,9]", live(DIVISORS), fmod=fmod) for fmod in (0, 1)),
    with_numpy("Mod", np.fmod, 9 * random(4, 9), np.float32(DIVISORS) / 3, fmod=1),
    with_numpy("Mod", np.mod, np.float32([6, -6, 21, 1e8, -1e10, 0.1]), np.float32(DIVISORS)),
    case("Mod", WIDE, 0.7, fmod=1),
    case("Mod", WIDE, live(np.float32(-0.7)), fmod=1),
    with_numpy("Mod", np.mod, SPECIAL, SPECIAL[:, None]),
    case("Pow", "int32[8]", np.int32(5)),
    case("Pow", live(np.int32([[-3], [-1], [1], [2]])), live(np.int32([0, 1, 2, 7, -1, -2]))),
    case("Pow", live(np.int32([[-1], [0], [1]])), live(np.int32([64, 1001]))),
    *(with_numpy(op_type, function, SPECIAL) for op_type, function in FUNCTIONS.items()),
    with_numpy("Log1p", np.log1p, np.float16([-0.5, 1e-4, 3, 60000])),
    *bit_cases(np.int8),
    *bit_cases(np.uint16),
    case("Add", "float[2,1,2,3,1,2,2]", "float[3,2,3,1,1,2]"),
    case("Where", "bool[2,1,2,1,2,1,2]", "float[2,1,2,1,2,1]", "float"),
]

REDUCTIONS = ("Sum", "Prod", "Max", "Min", "Mean", "L1", "L2", "SumSquare", "LogSumExp")
REDUCING = [
    *(case(f"Reduce{kind}", "float[2,3,4]", [0, -1], keepdims=0) for kind in REDUCTIONS),
    *(case(f"Reduce{kind}", "int32[2,3,4]", [1]) for kind in REDUCTIONS[:-1]),
    *(case(f"Reduce{kind}", "float[2,3]", noop_with_empty_axes=1) for kind in REDUCTIONS),
    case("ReduceLogSum", live(abs(random(3, 4))), [1]),
    case("ReduceLogSumExp", live(np.float32([[500, 499], [-500, -501], [-INF, 2]])), [1]),
    case("ReduceMax", "bool[5,2]", [1]),
    case("ReduceMin", "uint8[5,2]", [1]),
    case("ReduceSum", "float[2,2,2,2,2,2,2]", [0, 2, 4, 6]),
    case("ReduceMean", "float[2,2,1,2,2,2,2]", [3, 4], keepdims=0),
    *(case(op, live(50 * random(2, 3, 4)), axis=1) for op in ("Softmax", "LogSoftmax")),
    case("Softmax", "float[2,2,2,3,2,2,2]", axis=3),
    *(
        case(op, live(random(6, 9).round()), axis=-last, keepdims=last, select_last_index=last)
        for op in ("ArgMax", "ArgMin")
        for last in (0, 1)
    ),
    case("Gemm", "float[4,3]", "float[5,4]", "float[5]", alpha=0.5, beta=2.0, transA=1, transB=1),
    *(
        case("MatMul", f"float{a}", f"float{b}")
        for a, b in [
            ([4], [4]),
            ([4], [2, 4, 3]),
            ([2, 3, 4], [4]),
            ([2, 1, 2, 2, 3, 4], [3, 1, 1, 4, 2]),
        ]
    ),
    case("MatMul", "int32[2,3,4]", "int32[4,5]"),
]

MOVING = [
    *(
        case("Pad", "float[3,4]", pads, mode=mode)
        for mode in ("constant", "edge", "reflect", "wrap")
        for pads in ([1, 2, 2, 0], [0, -1, 1, 2])
    ),
    case("Pad", "int32[3]", [2, -1], live(np.int32(7))),
    case("Pad", "float[2,1,2,1,2,3,2]", [0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 1, -1, 0]),
    case(
        "Pad",
        live(random(3)),
        [7, 8],
        mode="reflect",
        expected=np.pad(random(3), (7, 8), "reflect"),
    ),
    case("Slice", "float[5,6,7]", [-1, 1, 1], [-99, 5, 7], [0, 1, 2], [-2, 1, 3]),
    case("Slice", "float[2,1,2,3,2,3,2]", [1, 2], [3, -9], [3, 5], [1, -1]),
    case("Split", "float[2,7]", [2, 1, 4], axis=1, outputs=3),
    case("Tile", "float[2,1,3]", [2, 3, 2]),
    case("Tile", "bool[2,3]", [1, 2]),
    case("Expand", "int32[3,1]", [2, 1, 4]),
    case("Concat", "float[2,1,2,2,2,2,2]", "float[2,1,2,3,2,2,2]", axis=3),
    case("Gather", "float[2,3,2,2]", live([[[[0, -1]], [[2, 1]]]]), axis=1),
    *(
        case(
            "Transpose",
            "float[2,3,1,2,3,2,2]",
            perm=np.random.default_rng(seed).permutation(7).tolist(),
        )
        for seed in range(6)
    ),
]

EMPTY = [
    *(
        case(f"Reduce{kind}", "float[2,0,3]", [1])
        for kind in ("Sum", "Prod", "Max", "L2", "LogSum")
    ),
    case("MatMul", "float[2,0]", "float[0,3]"),
    case("Gemm", "float[2,0]", "float[0,3]", "float[3]", beta=2.0),
    case("Pad", "float[0,2]", [1, 0, 1, 1], 5.0),
]

BEYOND_SOME_TARGETS = [
    *itertools.chain(*map(bit_cases, INTEGERS)),
    with_numpy("Mod", np.fmod, 1e20 * random(50), random(50, seed=1), fmod=1),
    case("Relu", "float[2,0]"),
    case("Range", np.int32(2), np.int32(300_000), np.int32(3)),
]


@each_of(ELEMENTWISE + REDUCING + MOVING + EMPTY + BEYOND_SOME_TARGETS)
def test_an_op_and_its_decomposition_are_right(case):
    assert_right_whole_and_in_parts(case)


@pytest.mark.parametrize("target", BACKENDS)
@pytest.mark.parametrize(
    "cases",
    [ELEMENTWISE, REDUCING, MOVING, EMPTY],
    ids=["elementwise", "reducing", "moving", "empty"],
)
def test_each_target_is_right(target, cases):
    assert_right_on(target, cases)


@pytest.mark.parametrize("op_type", FUNCTIONS)
def test_functions_keep_their_relative_precision_at_every_magnitude(op_type):
    magnitudes = np.concatenate([np.geomspace(1e-30, 1e37, 600), np.linspace(0, 3, 600), [89]])
    x = np.float32([*magnitudes, *-magnitudes])
    module = decomposed(node(op_type, f"float[{x.size}]", opset=29))
    assert f"onnx.{op_type}" not in op_names(module)
    with np.errstate(all="ignore"):
        expected = np.float32(FUNCTIONS[op_type](np.float64(x)))
    np.testing.assert_allclose(run(module, {"x0": x}, "numpy")[0], expected, rtol=2e-6)


@pytest.mark.parametrize(
    "proto",
    [
        *(node("Pad", "float[2,n]", [0, 2, 1, -1], mode=mode) for mode in ("constant", "edge")),
        *(node("Pad", "float[2,n]", [0, 2, 1, 1], mode=mode) for mode in ("reflect", "wrap")),
        node("Slice", "float[n,2]", [-1], [-99], [0], [-2]),
        node("Tile", "float[n,2]", [2, 3]),
        node("ReduceMean", "float[n,2]", [0]),
        node("ArgMax", "float[n,2]", select_last_index=1),
        node("Trilu", "float[n,4]", 1),
        node("Transpose", "float[2,n,2,3,2]", perm=[3, 1, 0, 4, 2]),
    ],
    ids=lambda proto: proto.graph.node[0].op_type,
)
def test_decompositions_hold_for_open_sizes(proto):
    module = decomposed(proto)
    for n in (3, 6):
        inputs = feeds(proto, sizes={"n": n})
        assert_close(run(module, inputs, "numpy"), reference(proto, inputs))


@pytest.mark.parametrize("target", BACKENDS)
def test_padding_up_to_a_multiple_may_add_nothing(target):
    text = """n = Shape(x) m = Neg(n) rest = Mod(m, four) pads = Concat<axis=0>(zero, rest)
        y = Pad(x, pads)"""
    assert_matches(
        model(text, x="float[n]", four=[4], zero=[0]), target, sizes=[{"n": 5}, {"n": 8}]
    )
