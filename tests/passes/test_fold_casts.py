"""Casts fold exactly when no value can tell."""

import itertools
from functools import cache

import ml_dtypes
import numpy as np
import pytest

from pycomp.compiler import api
from pycomp.dialects.core import constant, dtypes, program
from pycomp.passes.optimize.fold_casts import can_skip
from tests.support import compiled, model, op_names

TYPES = [
    dtypes.BY_NAME[name]
    for name in (
        *("bool", "int4", "int8", "int16", "int32", "int64"),
        *("uint4", "uint8", "uint16", "uint32", "uint64"),
        *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"),
        *("bfloat16", "float16", "float32", "float64"),
    )
]


def numpy_type(element) -> np.dtype:
    return np.dtype(getattr(ml_dtypes, element.name, element.name))


@cache
def edge_values(element) -> np.ndarray:
    """Every value of a narrow type. Of a wide one, those around powers of two and around ties."""
    if element is dtypes.BOOL:
        return np.array([False, True])
    if element.bits <= 16:
        return np.arange(2**element.bits, dtype=f"uint{max(element.bits, 8)}").view(
            numpy_type(element)
        )
    ties = [2**a + 2**b for a in range(64) for b in range(a + 1)]
    numbers = [sign * (tie + step) for tie in (0, *ties) for step in (-1, 0, 1) for sign in (1, -1)]
    if element.is_integer:
        low, high = element.bounds
        return np.array([n for n in (*numbers, low, high) if low <= n <= high], element.name)
    scales = np.array([[1], [2.0**-30], [2.0**-70], [2.0**-160], [2.0**70]])
    with np.errstate(all="ignore"):
        scaled = (np.array(numbers, float) * scales).ravel()
        return np.array([*scaled, -0.0, np.inf, -np.inf, np.nan]).astype(element.name)


def cast(values: np.ndarray, source, to) -> tuple[np.ndarray, np.ndarray]:
    """What numpy gives, and where that is defined: a float must fit the integer it becomes."""
    defined = np.ones(values.shape, bool)
    with np.errstate(all="ignore"):
        if values.dtype.isbuiltin == 2:
            values = values.astype(np.float32 if source.is_float else np.int8)
        if source.is_float and to.is_integer:
            whole = np.trunc(values.astype(np.float64))
            defined = (whole >= to.bounds[0]) & (whole < to.bounds[1] + 1)
        if to.bits == 4:
            values = values.astype(np.int64)
        return values.astype(numpy_type(to)), defined


def same(a: np.ndarray, b: np.ndarray, element) -> np.ndarray:
    if not element.is_float:
        return a == b
    with np.errstate(invalid="ignore"):
        a, b = a.astype(np.float64), b.astype(np.float64)
    return ((a == b) & (np.signbit(a) == np.signbit(b))) | (np.isnan(a) & np.isnan(b))


def can_tell(source, middle, to) -> bool:
    halfway, first_defined = cast(edge_values(source), source, middle)
    chained, second_defined = cast(halfway, middle, to)
    direct, defined = cast(edge_values(source), source, to)
    agree = (defined & same(chained, direct, to)) | ~(first_defined & second_defined)
    return not agree.all()


@pytest.mark.parametrize("source", TYPES, ids=str)
def test_no_value_can_tell_a_skipped_cast(source):
    skipped = [pair for pair in itertools.product(TYPES, TYPES) if can_skip(source, *pair)]
    assert [pair for pair in skipped if can_tell(source, *pair)] == []


@pytest.mark.parametrize("source", [each for each in TYPES if not each.is_float], ids=str)
def test_a_chain_of_integers_stays_only_if_a_value_can_tell(source):
    pairs = itertools.product([each for each in TYPES if not each.is_float], repeat=2)
    assert [p for p in pairs if not can_skip(source, *p) and not can_tell(source, *p)] == []


def casts_left(source: str, *chain: str, **attributes) -> int:
    settings = "".join(f", {name}={value}" for name, value in attributes.items())
    text = " ".join(
        f"v{index + 1} = Cast<to={dtypes.BY_NAME[name].code}{settings}>(v{index})"
        for index, name in enumerate(chain)
    )
    return len(op_names(compiled(model(text, v0=f"{source}[4]"), "fold-casts")))


@pytest.mark.parametrize(
    ("chain", "left"),
    [
        (("float16", "float32", "float16"), 0),
        (("float16", "float64", "float32", "float64", "float16"), 0),
        (("int32", "int64", "float32"), 1),
        (("int64", "float32", "bool"), 1),
        (("float", "float16", "float32"), 2),
        (("float", "int32", "float32"), 2),
        (("int32", "bool", "int32"), 2),
        (("int8", "float32", "uint8"), 2),
    ],
)
def test_chains_in_a_model(chain, left):
    assert casts_left(*chain) == left


@pytest.mark.parametrize(("saturate", "left"), [(0, 0), (1, 2)])
def test_a_saturating_cast_tells_infinity_apart(saturate, left):
    assert casts_left("float8e5m2", "float32", "float8_e5m2", saturate=saturate) == left


@pytest.mark.parametrize("source", TYPES, ids=str)
def test_a_constant_is_cast_as_numpy_casts_it(source):
    values = np.resize(np.random.default_rng(0).permutation(edge_values(source)), 64)
    nodes = (f"y{to.code} = Cast<to={to.code}, saturate=0>(w)" for to in TYPES)
    module = compiled(model(" ".join(nodes), w=values), "fold-casts")
    for to, port in zip(TYPES, program.outputs(module), strict=True):
        expected, defined = cast(values, source, to)
        assert same(constant(port.value).array(), expected.astype(to.numpy), to)[defined].all(), to


@pytest.mark.parametrize(("stored", "to", "left"), [(np.float16, 1, 1), (np.float32, 10, 0)])
def test_weights_are_cast_only_if_they_do_not_grow(stored, to, left):
    proto = model(f"y = Cast<to={to}>(w)", w=np.ones(100_000, stored))
    assert len(op_names(compiled(proto, "fold-casts"))) == left


@pytest.mark.parametrize(
    ("op", "attribute"), [("webnn.cast", "data_type"), ("ngraph.Convert", "destination_type")]
)
def test_the_targets_casts_fold_too(op, attribute):
    module = api.parse(f"""func.func @main(%x: tensor<4xf16>) -> tensor<4xf16> {{
        %0 = {op}(%x) {{{attribute} = f32}} : tensor<4xf32>
        %1 = {op}(%0) {{{attribute} = f16}} : tensor<4xf16>
        func.return %1 : tensor<4xf16> }}""")
    api.run_passes(module, "fold-casts")
    assert op_names(module) == []
