"""What the range analysis says a value can hold covers what onnxruntime computes."""

import math

import numpy as np
import pytest

from pycomp.dialects.core import INT32, UINT8, program
from pycomp.passes.analysis.ranges import Contents, contents, ordinary_contents
from tests.support import compiled, model, random, reference

CONSTANTS = {
    "zero": 0.0,
    "one": 1.0,
    "half": 0.5,
    "two": 2.0,
    "three": 3.0,
    "eps": 1e-5,
    "top": 255.0,
    "low": -math.inf,
    "last": [-1],
    "w": random(6, 6),
    "g": random(6),
    "pads": [0, 1, 0, -1],
}
UNARY = """Abs Neg Relu Floor Ceil Round Sign Exp Log Sqrt Reciprocal Tanh Sigmoid Erf Softplus Sin
    Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Elu Selu LeakyRelu HardSigmoid HardSwish Gelu
    Mish Softsign Softmax LogSoftmax""".split()  # noqa: SIM905
STEPS = [
    *(f"{{y}} = {op}({{a}})" for op in UNARY),
    *(f"{{y}} = {op}({{a}}, {{b}})" for op in ("Add", "Sub", "Mul", "Div", "Min", "Max", "Pow")),
    *(
        f"{{y}} = {op}({{a}}, {c})"
        for op in ("Add", "Sub", "Pow")
        for c in ("half", "two", "three")
    ),
    *(
        f"{{y}}r = Reduce{kind}({{a}}, last) {{y}} = Add({{y}}r, {{b}})"
        for kind in ("Sum", "Mean", "Max", "L1", "L2", "SumSquare")
    ),
    *(
        f"{{y}}t = {test}({{a}}, one) {{y}} = Where({{y}}t, {sides})"
        for test in ("Less", "Greater", "Equal", "GreaterOrEqual")
        for sides in ("{a}, {b}", "{b}, {a}", "{a}, low")
    ),
    "{y}t = IsNaN({a}) {y} = Where({y}t, zero, {a})",
    "{y} = Mod<fmod=1>({a}, {b})",
    "{y} = Clip({a}, zero, three)",
    "{y} = MatMul({a}, w)",
    "{y} = Gemm<alpha=-2.0>({a}, w, g)",
    "{y} = LayerNormalization({a}, g, g)",
    "{y} = Pad({a}, pads)",
    "{y}t = Cast<to=10>({a}) {y} = Cast<to=1>({y}t)",
]


def output_of(proto):
    return program.outputs(compiled(proto))[0].value


def of(body, analysis=ordinary_contents):
    return analysis(output_of(model(body, x="float[4,6]", n="uint8[4,6]", **CONSTANTS)))


def covers(said: Contents, array: np.ndarray) -> bool:
    seen, slack = Contents.of(array), 1e-5 * max(min(said.magnitude, 1e30), 1)
    flags = zip(seen[3:], said[3:], strict=True)
    within = seen.low >= said.low - slack and seen.high <= said.high + slack
    return within and seen.whole >= said.whole and all(a <= b for a, b in flags)


@pytest.mark.parametrize("seed", range(6))
def test_random_programs_stay_within_what_is_said_of_them(seed):
    rng = np.random.default_rng(seed)
    x = np.concatenate([random(2, 6, seed=seed) * 4, [[0, 1, -1, 2, 0.5, -3], [0] * 6]])
    for _ in range(8):
        names, lines = ["x", "u", "c"], ["u = Cast<to=1>(n) c = Clip(x, zero, two)"]
        for index in range(12):
            a, b = rng.choice(names, 2)
            lines.append(rng.choice(STEPS).format(y=f"v{index}", a=a, b=b))
            names.append(f"v{index}")
        proto = model(
            " ".join(lines), x="float[4,6]", n="uint8[4,6]", outputs=names[1:], **CONSTANTS
        )
        ports = program.outputs(compiled(proto))
        for port, array in zip(ports, reference(proto, {"x": x}), strict=True):
            assert covers(contents(port.value), array), (port.name, lines)


@pytest.mark.parametrize(
    ("body", "is_finite"),
    [
        ("s = Mul(x, x) t = Add(s, eps) r = Sqrt(t) y = Div(x, r)", True),
        ("s = Mul(x, x) r = Sqrt(s) y = Div(x, r)", False),
        ("t = Greater(x, eps) d = Where(t, x, one) y = Log(d)", True),
        ("y = Exp(x)", False),
        ("e = Exp(x) s = Add(e, one) y = Div(one, s)", True),
        ("p = MatMul(x, w) l = LayerNormalization(p, g) y = Softmax(l)", True),
        ("t = Less(x, zero) m = Where(t, x, low) y = Softmax(m)", False),
    ],
)
def test_what_finite_inputs_can_give(body, is_finite):
    assert of(body).is_finite is is_finite


def test_any_input_may_be_nan_unless_it_is_an_integer():
    assert of("y = Relu(x)", contents).nan
    assert of("f = Cast<to=1>(n) y = Div(f, top)", contents) == Contents(0, 1, whole=False)


def test_whole_numbers_and_the_types_that_hold_them():
    assert of("r = Round(x) y = Clip(r, zero, top)").fits(UINT8)
    assert not of("y = Clip(x, zero, top)").fits(UINT8)
    squares = of("f = Cast<to=1>(n) y = ReduceSumSquare(f, last)", contents)
    assert squares == Contents(0, 6 * 255**2) and squares.fits(INT32)


def test_it_looks_back_any_distance():
    chain = " ".join(f"v{i + 1} = Transpose(v{i})" for i in range(3000))
    assert of(f"v0 = Cast<to=1>(n) {chain}", contents) == Contents(0, 255)


def test_an_odd_power_of_minus_infinity_is_negative():
    body = "a = Where(c, low, one) b = Where(c, three, pair) y = Pow(a, b)"
    module = compiled(model(body, c="bool[2]", pair=[2.0, 4.0], **CONSTANTS))
    assert ordinary_contents(*program.returned(program.body(module))).minus_infinity


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_is_a_nan_and_prints_no_warning():
    signalling_nan_and_zero = np.array([0x7F800001, 0], np.uint32).view(np.float32)
    assert Contents.of(signalling_nan_and_zero) == Contents(0, 0, nan=True)
