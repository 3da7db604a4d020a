"""Layers with weights and windows, against onnxruntime."""

import numpy as np
import pytest

from tests.support import assert_matches, model, node, op_names, random


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize(
    ("extent", "weight", "attributes"),
    [
        ("9,8", (16, 8, 3, 3), {"pads": [1, 1, 1, 1]}),
        ("9,8", (5, 8, 2, 3), {"pads": [0, 1, 2, 0], "strides": [2, 1], "dilations": [1, 2]}),
        ("9,8", (8, 1, 5, 5), {"pads": [2, 2, 2, 2], "group": 8}),
        ("9,8", (6, 4, 3, 1), {"group": 2}),
        ("1,1", (5, 8, 1, 1), {}),
        ("1,1", (5, 8, 1, 1), {"pads": [1, 0, 0, 1]}),
        ("11", (4, 8, 3), {"pads": [2, 0], "strides": [2]}),
        ("4,5,6", (4, 4, 2, 3, 1), {"pads": [1, 0, 0, 0, 2, 1], "group": 2}),
    ],
)
def test_convolution(batch, extent, weight, attributes):
    x = f"float[{batch},8,{extent}]"
    assert_matches(node("Conv", x, random(*weight), random(weight[0]), **attributes), "ncnn")


@pytest.mark.parametrize("group", [1, 2, 4])
def test_convolution_with_weights_given_at_run_time(group):
    operands = "float[2,4,5,5]", f"float[8,{4 // group},3,2]", "float[8]"
    assert_matches(node("Conv", *operands, group=group), "ncnn")


@pytest.mark.parametrize(
    ("extent", "weight", "attributes"),
    [
        ("4,5", (8, 3, 3, 2), {"strides": [2, 3], "pads": [1, 0, 0, 1], "output_padding": [1, 2]}),
        ("4,5", (8, 3, 2, 2), {"group": 2, "dilations": [2, 1]}),
        ("4,5", (8, 1, 4, 4), {"group": 8, "strides": [2, 2], "pads": [1, 1, 1, 1]}),
        ("6", (8, 2, 3), {"strides": [2]}),
        ("2,3,4", (8, 2, 2, 3, 2), {"strides": [2, 1, 2], "output_padding": [1, 0, 0]}),
    ],
)
def test_transposed_convolution(extent, weight, attributes):
    bias = random(weight[1] * attributes.get("group", 1))
    proto = node("ConvTranspose", f"float[2,8,{extent}]", random(*weight), bias, **attributes)
    assert_matches(proto, "ncnn")


@pytest.mark.parametrize("channels", [3, 8])
@pytest.mark.parametrize(
    "attributes",
    [
        {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1},
        {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]},
        {"kernel_shape": [3, 2], "pads": [0, 1, 2, 0]},
        {"kernel_shape": [3, 3], "strides": [3, 2], "pads": [1, 0, 1, 0], "ceil_mode": 1},
        {"kernel_shape": [2, 2], "dilations": [2, 3]},
    ],
)
def test_pools(channels, attributes):
    given = ", ".join(f"{name}={value}" for name, value in attributes.items())
    body = (
        f"a = MaxPool<{given}>(x) b = AveragePool<{given}>(x) "
        f"c = AveragePool<{given}, count_include_pad=1>(x)"
    )
    assert_matches(model(body, x=f"float[2,{channels},9,7]"), "ncnn")


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("coordinates", ["half_pixel", "align_corners", "asymmetric"])
@pytest.mark.parametrize("scales", [(2, 4), (7, 3), (1.5, 0.6)])
def test_resize(mode, coordinates, scales):
    operands = "float[1,8,6,5]", None, np.float32([1, 1, *scales])
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates}
    assert_matches(node("Resize", *operands, **attributes), "ncnn")


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((5,), (5, 3)),
        ((8, 5), (5,)),
        ((2, 4, 5), (5, 8)),
        ((4, 5), (8, 5, 3)),
        ((2, 1, 4, 5), (8, 5, 3)),
        ((8, 3, 4, 5), (8, 1, 5, 3)),
        ((2, 3, 2, 4, 5), (3, 1, 5, 3)),
    ],
)
def test_matmul(a, b):
    inputs = {name: f"float{list(dims)}" for name, dims in (("a", a), ("b", b))}
    assert_matches(model("y = MatMul(a, b) z = MatMul(a, w)", w=random(*b), **inputs), "ncnn")


def test_a_linear_layer_is_one_gemm():
    body = "p = MatMul(x, w) y = Add(p, b)"
    module = assert_matches(model(body, x="float[1,7,5]", w=random(5, 8), b=random(8)), "ncnn")
    assert op_names(module) == ["ncnn.Input", "ncnn.Gemm"]


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("mask", ["5,7", "{batch},1,1,7", "1,4,5,7"])
def test_attention_with_grouped_heads_is_sdpa(batch, mask):
    q, kv = f"float[{batch},4,5,8]", f"float[{batch},2,7,8]"
    mask = mask.format(batch=batch)
    body = "m = Expand(mask, full) y = Attention(q, k, v, m)"
    proto = model(body, opset=23, q=q, k=kv, v=kv, mask=f"float[{mask}]", full=[5, 7])
    assert "ncnn.SDPA" in op_names(assert_matches(proto, "ncnn"))


@pytest.mark.parametrize(("kind", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize(("direction", "batch"), [("reverse", 1), ("bidirectional", 3)])
def test_recurrent_layers(kind, gates, direction, batch):
    count, states = 1 + (direction == "bidirectional"), 1 + (kind == "LSTM")
    weights = random(count, gates * 4, 3), random(count, gates * 4, 4), random(count, gates * 8)
    operands = f"float[5,{batch},3]", *weights, None, *[f"float[{count},{batch},4]"] * states
    options = {"linear_before_reset": 1} if kind == "GRU" else {}
    proto = node(kind, *operands, outputs=1 + states, hidden_size=4, direction=direction, **options)
    assert f"ncnn.{kind}" in op_names(assert_matches(proto, "ncnn"))


@pytest.mark.parametrize("dims", [(1, 8), (8, 8), (2, 8, 8), (2, 8, 3, 8)])
def test_normalizations(dims):
    body = "a = LayerNormalization(x, g, b) r = RMSNormalization(x, g)"
    if len(dims) > 2:
        body += " c = InstanceNormalization(x, g, b) d = GroupNormalization<num_groups=2>(x, g, b)"
    proto = model(body, opset=23, x=f"float{list(dims)}", g=random(8), b=random(8, seed=1))
    assert_matches(proto, "ncnn")


def test_spare_channels_of_a_depthwise_convolution_change_nothing():
    body = """
        a = Conv(x, w1) b = Sigmoid(a) c = Conv<group=6, pads=[1,1,1,1]>(b, w2, bias)
        d = GlobalAveragePool(c) e = Conv(d, w3) f = Mul(c, e) y = Conv(f, w4)
    """
    weights = {"w1": (6, 3, 1, 1), "w2": (6, 1, 3, 3), "w3": (6, 6, 1, 1), "w4": (5, 6, 1, 1)}
    arrays = {name: random(*dims) for name, dims in weights.items()}
    module = assert_matches(model(body, x="float[1,3,5,5]", bias=random(6), **arrays), "ncnn")
    assert "group = 8" in str(module)


def test_a_scale_and_a_shift_fold_into_the_padded_convolution_after_them():
    body = "a = Mul(x, scale) b = Add(a, shift) y = Conv<pads=[1,1,1,1], group=8>(b, w)"
    proto = model(body, x="float[1,8,5,5]", scale=0.4, shift=-1.5, w=random(8, 1, 3, 3))
    assert op_names(assert_matches(proto, "ncnn")) == ["ncnn.Input", "ncnn.ConvolutionDepthWise"]


@pytest.mark.parametrize(("rows", "width"), [(8, 8), (5, 3), (4, 5)])
@pytest.mark.parametrize("flipped", [False, True])
def test_heads_are_split_and_joined_between_products(rows, width, flipped):
    turn = "Transpose<perm=[1,0]>" if flipped else "Identity"
    body = f"""
        p = MatMul(x, w) t = {turn}(p) heads = Reshape(t, apart) s = Softmax<axis=1>(heads)
        joined = Reshape(s, together) u = {turn}(joined) y = MatMul(u, v)
    """
    inner = 6 * width
    first, second = (inner, 6 * rows) if flipped else (6 * rows, inner)
    values = {"w": random(7, inner), "v": random(inner, 3), "x": f"float[{6 * rows},7]"}
    values |= {"apart": [first, 2, second // 2], "together": [first, second]}
    assert "rows_as_channels" in str(assert_matches(model(body, **values), "ncnn"))
