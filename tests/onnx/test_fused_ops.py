"""The ops that onnxruntime's optimiser fuses, on every target."""

import numpy as np
import pytest

from tests.support import TARGETS, assert_matches, model, node, random, refusal

X = "float[2,3,8]"
SCALE, SHIFT, BIAS = (random(8, seed=seed) for seed in range(3))
IDS = np.array([[4, 0, 9], [1, 1, 3]], np.int32)
TABLES = random(10, 8), random(12, 8), random(2, 8)
IMAGE = "float[1,2,5,5]", random(3, 2, 3, 3), random(3)


def fused(op_type, *operands, **settings):
    return node(f"com.microsoft.{op_type}", *operands, **settings)


CASES = {
    "Gelu": fused("Gelu", X),
    "BiasGelu": fused("BiasGelu", X, BIAS),
    "FastGelu": fused("FastGelu", X, BIAS),
    "QuickGelu": fused("QuickGelu", X),
    "Simplified": node("SimplifiedLayerNormalization", X, SCALE, epsilon=0.01, axis=-1),
    "Skip": fused("SkipLayerNormalization", X, "float[3,8]", SCALE, SHIFT, BIAS, epsilon=0.01),
    "SkipSimplified": model(
        'y, "", "", sum = com.microsoft.SkipSimplifiedLayerNormalization(x, skip, scale, bias)',
        x=X,
        skip=X,
        scale=SCALE,
        bias=BIAS,
    ),
    "Conv and Clip": fused("FusedConv", *IMAGE, activation="Clip", activation_params=[-1.0, 2.0]),
    "Conv and sum": fused(
        *("FusedConv", *IMAGE, "float[1,3,5,5]"),
        pads=[1] * 4,
        activation="HardSigmoid",
        activation_params=[0.3, 0.4],
    ),
    "Gemm and Selu": fused(
        *("FusedGemm", "float[3,5]", random(5, 8)),
        activation="Selu",
        activation_alpha=0.5,
        activation_gamma=3.0,
    ),
    "Gemm and a threshold": fused(
        "FusedGemm", "float[3,5]", random(5, 8), activation="ThresholdedRelu", activation_alpha=0.5
    ),
    "Gemm": fused(
        *("FusedGemm", "float[3,5]", random(8, 5), BIAS),
        transB=1,
        activation="LeakyRelu",
        activation_alpha=0.2,
    ),
    "Trilu": fused("Trilu", X, 1, upper=0),
    "GridSample": fused("GridSample", IMAGE[0], "float[1,3,3,2]", mode="bilinear"),
    "GatherND": fused("GatherND", X, [[1, 2], [0, 1]]),
    "MatMul": fused("FusedMatMul", X, "float[2,5,8]", transB=1, alpha=0.5),
    "MatMul with the batch inside": fused(
        "FusedMatMul", "float[8,2,3]", "float[8,2,5]", transA=1, transBatchA=1, transBatchB=1
    ),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_fused_op(case, target):
    assert_matches(case, target)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("positions", [None, IDS + 2])
def test_embed_layer_normalization(positions, target):
    ids = "int32[2,3]"
    proto = fused(
        "EmbedLayerNormalization", ids, ids, *TABLES, SCALE, SHIFT, ids, positions, outputs=3
    )
    assert_matches(proto, target, [IDS, IDS % 2, [[1, 1, 0], [1, 0, 0]]])


@pytest.mark.parametrize("target", TARGETS)
def test_quantized_embed_layer_normalization(target):
    ids, weights = "int32[2,3]", [(each * 20).astype(np.int8) for each in (*TABLES, SCALE, SHIFT)]
    operands = ids, ids, *weights, ids, 0.1, 0.2, 0.3, 0.05, 0.02, *np.arange(5, dtype=np.int8)
    proto = fused("QEmbedLayerNormalization", *operands, outputs=2)
    assert_matches(proto, target, [IDS, IDS % 2, [[1, 1, 0], [1, 0, 0]]])


def test_an_unknown_activation_is_refused():
    assert "'Affine'" in refusal(fused("FusedConv", *IMAGE, activation="Affine"), "webnn")
