"""Einsum, and the ops that belong to no family."""

import numpy as np
import pytest

from pycomp.dialects.core import CompileError
from tests.onnx.decomposing import (
    assert_right_on,
    assert_right_whole_and_in_parts,
    case,
    each_of,
    live,
)
from tests.support import BACKENDS, assert_matches, compiled, node, op_names, random


def einsum(equation: str, *shapes: list[int]):
    arrays = [random(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    return case(
        "Einsum", *map(live, arrays), equation=equation, expected=np.einsum(equation, *arrays)
    )


def random_einsum(seed: int):
    generator, sizes = np.random.default_rng(seed), dict(zip("abcdE", (2, 3, 1, 4, 2), strict=True))
    terms = [generator.choice(list(sizes), generator.integers(4)) for _ in range(1 + seed % 3)]
    output = [
        x for x in generator.permutation(sorted(set().union(*terms))) if generator.integers(2)
    ]
    equation = ",".join(map("".join, terms)) + ("->" + "".join(output)) * (seed % 4 > 0)
    return einsum(equation, *([sizes[label] for label in term] for term in terms))


def tf_idf(tokens, mode, lengths=(1, 3), skips=1, **attributes):
    return case(
        "TfIdfVectorizer",
        live(tokens, np.int32),
        mode=mode,
        min_gram_length=lengths[0],
        max_gram_length=lengths[1],
        max_skip_count=skips,
        pool_int64s=[1, 2, 1, 2, 2, 1, 1, 2, 1],
        ngram_counts=[0, 2, 6],
        ngram_indexes=[4, 0, 1, 3, 2],
        **attributes,
    )


def bit_cast(x: np.ndarray, to: str, code: int):
    return case("BitCast", live(x), to=code, opset=29, expected=x.view(to))


EINSUMS = [
    einsum("b h q d, b h k d -> b h q k", [2, 3, 4, 5], [2, 3, 6, 5]),
    einsum("...ij,...jk", [2, 1, 3, 4], [5, 4, 2]),
    einsum("i...i->...i", [3, 2, 3]),
    einsum("iii", [3, 3, 3]),
    einsum("ij,ij->i", [3, 1], [3, 4]),
    einsum("ab,cd,bc->da", [2, 3], [4, 5], [3, 4]),
    *map(random_einsum, range(24)),
]
TOKENS, WEIGHTS = [[1, 2, 1, 2, 2, 1, 1], [2, 2, 7, 1, 2, 0, 1]], [0.5, 2.0, 3.0, 4.0, 5.0]
OTHERS = [
    *(case("Celu", "float[9]", alpha=alpha) for alpha in (0.5, 2.0)),
    case("Shrink", "float[9]", bias=0.25, lambd=0.4),
    case("Shrink", "int32[9]", bias=1.5, lambd=2.5),
    case("ThresholdedRelu", "float[9]", alpha=0.2),
    case("EyeLike", "float[3,4]", k=-1, dtype=6),
    case("CenterCropPad", "float[7,2,3]", [6, 4], axes=[-1, 0]),
    *(case("Det", f"float[2,{order},{order}]") for order in (1, 2, 5)),
    case("Det", live(np.float32([[0, 1, 2], [0, 3, 4], [0, 5, 7]]))),
    tf_idf(TOKENS, "TF"),
    tf_idf(TOKENS[0], "TFIDF", (2, 2), 9, weights=WEIGHTS),
    tf_idf(TOKENS, "IDF", (1, 2), 0, weights=WEIGHTS),
    bit_cast(np.int8([-128, -1, 5]), "uint8", 2),
]
FLOATS = np.float32([0, -0.0, 1, -2.5, 1e-45, 1e-38, 3.4e38, np.inf, -np.inf, np.nan, *random(9)])
FLOAT_BITS = [bit_cast(FLOATS, "int32", 6), bit_cast(FLOATS.view(np.uint32), "float32", 1)]


@each_of(EINSUMS + OTHERS + FLOAT_BITS)
def test_an_op_and_its_decomposition_are_right(case):
    assert_right_whole_and_in_parts(case)


@pytest.mark.parametrize("target", BACKENDS)
def test_each_target_is_right(target):
    assert_right_on(target, EINSUMS + OTHERS)


def test_einsum_is_one_matrix_product_at_any_size():
    model = node("Einsum", "float[b,q,4]", "float[b,k,4]", equation="bqd,bkd->bqk")
    module = assert_matches(
        model, "numpy", sizes=[{"b": 1, "q": 2, "k": 3}, {"b": 2, "q": 1, "k": 5}]
    )
    assert op_names(module) == ["onnx.Transpose", "onnx.MatMul"]


@pytest.mark.parametrize("equation", ["ij,jk", "ijk", "i1", "ij->ii", "ij->k"])
def test_a_malformed_equation_is_reported(equation):
    model = node("Einsum", "float[2,2]", equation="ij")
    model.graph.node[0].attribute[0].s = equation.encode()
    with pytest.raises(CompileError, match="Einsum node"):
        compiled(model)
