"""What language models gain with or without --decoder: fused kernels and small files."""

import numpy as np
import pytest

from pycomp.compiler import api
from tests.decoders.models import FORMS, LAYERS, decoder, steps
from tests.decoders.test_targets import executed
from tests.support import assert_matches, compiled, feeds, model, node, op_names, random

KERNEL = "ngraph.ScaledDotProductAttention"
ROTARY = """
    a = Slice(x, start, half, last)  b = Slice(x, half, end, last)
    negated = Neg(b)  turned = Concat<axis=3>(negated, a)
    straight = Mul(cos, x)  crossed = Mul(turned, sin)  y = Add(straight, crossed)
"""


def rotary(size=16, angles="1,1,n,{size}", x="b,3,n,{size}", half=None, text=ROTARY):
    x, angles = (f"float[{dims.format(size=size)}]" for dims in (x, angles))
    bounds = {"start": [0], "half": [half or size // 2], "end": [size], "last": [3]}
    return model(text, x=x, cos=angles, sin=angles, **bounds)


def kernels(module, arrays, folder):
    api.write(module, folder)
    return executed(folder, arrays)


@pytest.mark.parametrize("form", FORMS)
def test_a_decoders_rotary_embedding_fuses(form, tmp_path):
    module = compiled(decoder(form), "onnx-to-ngraph", decoder=True)
    assert kernels(module, next(steps()), tmp_path)["RoPE"] == 2 * LAYERS


@pytest.mark.parametrize("size", [2, 6, 64])
@pytest.mark.parametrize("angles", ["1,1,n,{size}", "b,3,n,{size}", "b,1,1,{size}"])
def test_rotary_embedding_fuses(size, angles, tmp_path):
    proto, sizes = rotary(size, angles), [{"b": 2, "n": 5}, {"b": 1, "n": 1}]
    module = assert_matches(proto, "ngraph", sizes=sizes)
    assert kernels(module, feeds(proto, sizes=sizes[0]), tmp_path)["RoPE"] == 1


@pytest.mark.parametrize(
    "proto",
    [
        rotary(angles="1,1,n,1"),
        rotary(angles="b,3,n,{size}", x="1,1,n,{size}"),
        rotary(half=4),
        rotary(text=ROTARY.replace("Neg(b)", "Neg(a)").replace("negated, a", "negated, b")),
    ],
    ids=["one angle", "x repeats", "unequal parts", "other order"],
)
def test_what_only_resembles_rotary_embedding(proto):
    assert_matches(proto, "ngraph", sizes=[{"b": 2, "n": 5}])
    assert "ncnn.RotaryEmbed" not in op_names(
        assert_matches(proto, "ncnn", sizes=[{"b": 2, "n": 5}])
    )


@pytest.mark.parametrize("target", ["ngraph", "ncnn"])
@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(("size", "turned"), [(4, 4), (22, 22), (64, 64), (16, 8)])
def test_the_rotary_embedding_op_reaches_a_kernel(size, turned, interleaved, target, tmp_path):
    angles, sizes = f"float[1,n,{turned // 2}]", [{"n": 8}, {"n": 5}, {"n": 1}]
    settings = {"interleaved": interleaved, "rotary_embedding_dim": turned, "opset": 23}
    proto = node("RotaryEmbedding", f"float[1,8,n,{size}]", angles, angles, **settings)
    module = assert_matches(proto, target, sizes=sizes)
    if target == "ncnn":
        assert "ncnn.RotaryEmbed" in op_names(module)
    else:
        assert kernels(module, feeds(proto, sizes=sizes[0]), tmp_path)["RoPE"] == 1


@pytest.mark.parametrize(("second", "fuses"), [("f", True), ("g", False)])
def test_ncnns_rotary_embedding_needs_equal_halves(second, fuses):
    angles = f"both = Concat<axis=3>(f, {second})  cos = Cos(both)  sin = Sin(both)"
    bounds = {"start": [0], "half": [8], "end": [16], "last": [3]}
    halves = dict.fromkeys(["f", second], "float[1,1,n,8]")
    proto = model(angles + ROTARY, x="float[b,3,n,16]", **halves, **bounds)
    module = assert_matches(proto, "ncnn", sizes=[{"b": 2, "n": 5}, {"b": 1, "n": 1}])
    assert ("ncnn.RotaryEmbed" in op_names(module)) == fuses


@pytest.mark.parametrize("mask", [None, "n,t", "b,1,n,t", "1,6,n,t", "b,1,1,t", "b,6,1,t"])
def test_grouped_heads_on_openvino(mask):
    """They take the attention op, unless a single query may meet many keys."""
    operands = ["float[b,6,n,8]", *["float[b,2,t,8]"] * 2, *([f"float[{mask}]"] if mask else [])]
    if mask and mask.endswith("1,t"):  # onnxruntime wants a row for each query
        proto = model(
            """ku = Unsqueeze(k, two)  ke = Expand(ku, three)  ks = Reshape(ke, six)
            vu = Unsqueeze(v, two)  ve = Expand(vu, three)  vs = Reshape(ve, six)
            kt = Transpose<perm=[0,1,3,2]>(ks)  raw = MatMul(q, kt)  scores = Add(raw, m)
            shares = Softmax(scores)  y = MatMul(shares, vs)""",
            **dict(zip("qkvm", operands, strict=True)),
            two=[2],
            three=[1, 1, 3, 1, 1],
            six=[0, 6, -1, 8],
        )
    else:
        proto = node("Attention", *operands, opset=23)
    sizes = [{"b": 2, "n": 3, "t": 5}, {"b": 1, "n": 1, "t": 1}, {"b": 1, "n": 1, "t": 4}]
    assert KERNEL not in op_names(assert_matches(proto, "ngraph", sizes=sizes))
    assert KERNEL in op_names(assert_matches(proto, "ngraph", sizes=sizes[:1], dims={"n": 3}))


@pytest.mark.parametrize("weights", [None, "fp16"])
@pytest.mark.parametrize("tied", [True, False])
def test_a_tied_table_is_stored_once(tied, weights, tmp_path):
    table = random(300, 64)
    head = table.T.copy()
    head[-1, -1] += not tied
    text = "rows = Gather(table, ids)  y = MatMul(rows, head)"
    proto = model(text, ids="int64[1,3]", table=table, head=head)
    module = assert_matches(proto, "ngraph", weights=weights, tolerance=weights and 2e-3)
    api.write(module, tmp_path)
    copies = (tmp_path / "model.bin").stat().st_size / (table.nbytes / (2 if weights else 1))
    assert round(copies) == (1 if tied else 2)


@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize(("block", "zero_points"), [(32, False), (64, True), (128, False)])
def test_blocks_stay_small_on_ncnn(block, zero_points, rows, tmp_path):
    inputs, outputs = 256, 40
    generator, blocks = np.random.default_rng(0), inputs // block
    codes = generator.integers(0, 256, (outputs, blocks, block // 2), np.uint8)
    scales = random(outputs, blocks)
    scales[0, 0] = 0
    zeros = [generator.integers(0, 256, (outputs, blocks // 2), np.uint8)] if zero_points else []
    settings = {"K": inputs, "N": outputs, "bits": 4, "block_size": block}
    x = f"float[1,{rows},{inputs}]"
    proto = node("com.microsoft.MatMulNBits", x, codes, scales, *zeros, **settings)
    api.write(assert_matches(proto, "ncnn", int8=True, tolerance=0.02), tmp_path)
    assert (tmp_path / "model.ncnn.bin").stat().st_size < 1.2 * inputs * outputs
    assert "ncnn.BlockGemm" not in op_names(assert_matches(proto, "ncnn"))


@pytest.mark.parametrize(("zeros", "element"), [(None, "i4"), (0x88, "i4"), (0x87, "u4")])
def test_symmetric_blocks_lose_their_zero_points_on_openvino(zeros, element, tmp_path):
    codes = np.random.default_rng(0).integers(0, 256, (96, 4, 16), np.uint8)
    given = [] if zeros is None else [np.full((96, 2), zeros, np.uint8)]
    settings = {"K": 128, "N": 96, "bits": 4, "block_size": 32}
    x, scales = "float[1,3,128]", random(96, 4)
    proto = node("com.microsoft.MatMulNBits", x, codes, scales, *given, **settings)
    api.write(assert_matches(proto, "ngraph"), tmp_path)
    xml = (tmp_path / "model.xml").read_text()
    assert f'element_type="{element}"' in xml
    assert ("Subtract" in xml) == (element == "u4")
