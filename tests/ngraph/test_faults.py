"""Valid graphs that OpenVINO gets wrong."""

import numpy as np
import pytest

from pycomp.compiler import api
from tests.devices.hazards import HAZARDS
from tests.ngraph.in_turn import run_in_turn
from tests.support import (
    assert_close,
    assert_matches,
    compiled,
    feeds,
    model,
    node,
    op_names,
    random,
    reference,
    run,
)


def test_abs_of_a_joined_vector_leaves_its_other_readers_alone():
    body = "j = Concat<axis=0>(x, c, x) i = Cast<to=3>(j) y = Abs(j)"
    assert_matches(model(body, x="float[5]", c=random(5)), "ngraph", [[-1, 2, -3, 4, -5]])


def test_a_scale_after_a_product_with_a_vector():
    body = "p = MatMul(x, v) y = BatchNormalization(p, s, s, s, s)"
    assert_matches(model(body, x="float[4,1,3,4,3]", v=random(3), s=[0.5]), "ngraph")


@pytest.mark.parametrize("rows", ["3", "n"], ids=["static", "dynamic"])
@pytest.mark.parametrize(("axis", "keep"), [(0, 0), (0, 1), (2, 0), (-1, 1)])
@pytest.mark.parametrize("then", ["y = Sub(c, r)", "q = Relu(r) y = Add(q, c)", "y = PRelu(r, c)"])
def test_a_constant_for_each_channel_after_a_reduction(rows, axis, keep, then):
    channels = random(4) if (axis, keep) == (2, 0) else random(4, 1)
    body = f"r = ReduceSum<keepdims={keep}>(x, axes) {then}"
    proto = model(body, x=f"float[{rows},4,5]", axes=[axis], c=channels)
    assert_matches(proto, "ngraph", sizes=[{"n": 3}])


def test_other_reductions_stay_one_layer():
    proto = model("r = ReduceSum(x, axes) y = Add(r, c)", x="float[3,4,5]", axes=[2], c=1.0)
    assert op_names(assert_matches(proto, "ngraph")) == ["ngraph.ReduceSum", "ngraph.Add"]


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_constant_for_axis_1_after_a_product_with_open_sizes(outputs):
    body = "p = MatMul(x, w) q = Add(p, b) y = Mul(q, c)"
    constants = {"w": random(8, outputs), "b": random(outputs), "c": random(3, 1, 1)}
    assert_matches(model(body, x="float[2,3,n,8]", **constants), "ngraph", sizes=[{"n": 3}])


@pytest.mark.parametrize("width", ["4", "n"])
def test_a_strided_convolution_of_one_channel_into_one_column(width):
    proto = node("Conv", f"float[2,1,9,{width}]", random(4, 1, 1, 3), strides=[1, 2])
    assert_matches(proto, "ngraph", sizes=[{"n": 4}, {"n": 9}])


@pytest.mark.parametrize(
    "before",
    [
        "a, b = Split<axis=0, num_outputs=2>(x) t = HardSwish(b)",
        "a = Conv<pads=[1, 1, 1, 1]>(x, w) t = Relu(a)",
    ],
    ids=["split", "padding"],
)
@pytest.mark.parametrize("pad", [0, 1])
def test_the_stride_of_a_pointwise_convolution_stays_in_place(before, pad):
    body = f"{before} y = Conv<strides=[2, 2], pads={[pad] * 4}>(t, w)"
    assert_matches(model(body, x="float[2,8,5,6]", w=random(8, 8, 1, 1)), "ngraph")


def test_a_window_that_holds_only_padding():
    proto = node("Conv", "float[1,2,2,1]", random(4, 2, 1, 1), strides=[2, 2], pads=[0, 0, 1, 1])
    assert_matches(proto, "ngraph")


@pytest.mark.parametrize(
    "then", ["y = Gelu(p)", "y = HardSwish(p)", "y = Abs(p)", "t = Tanh(p) y = Mish(t)"]
)
def test_an_activation_stays_behind_a_maximum(then):
    body = f"c = Conv(x, w) p = MaxPool<kernel_shape=[2, 2]>(c) {then}"
    assert_matches(model(body, x="float[1,4,9,9]", w=random(4, 4, 1, 1)), "ngraph")


@pytest.mark.parametrize(
    "test",
    [
        "IsNaN",
        "IsInf",
        "IsInf<detect_negative=0>",
        "IsInf<detect_positive=0>",
        "IsInf<detect_negative=0, detect_positive=0>",
    ],
)
def test_a_where_that_replaces_nan_or_infinity(test):
    body = f"q = Div(a, b) special = {test}(q) y = Where(special, zero, q)"
    proto = model(body, a="float[5]", b="float[5]", zero=0.0)
    assert_matches(proto, "ngraph", [[1, 0, 2, -2, 6], [2, 0, 0, 0, -3]])


def test_guarded_attention_with_two_readers():
    body = """
        s = MatMul(q, k) m = Where(seen, s, lowest) p = Softmax(m)
        nan = IsNaN(p) g = Where(nan, zero, p) o = MatMul(g, q)
        y = Flatten(o) z = Add(o, one)"""
    inputs = {"q": "float[3,4,8]", "k": "float[3,8,4]", "seen": "bool[3,4,4]"}
    assert_matches(model(body, **inputs, lowest=float("-inf"), zero=0.0, one=1.0), "ngraph")


def recurrent(kind, direction, sizes, settings=""):
    ways, gates = 1 + (direction == "bidirectional"), {"LSTM": 4, "GRU": 3, "RNN": 1}[kind]
    states = ["h", "c"] if kind == "LSTM" else ["h"]
    body = f"""y, {", ".join(f"last_{state}" for state in states)} =
        {kind}<hidden_size=4, direction="{direction}"{settings}>
        (x, w, r, b, lengths, {", ".join(states)})"""
    return model(
        body,
        x=f"float[{sizes[0]},{sizes[1]},3]",
        lengths=f"int32[{sizes[1]}]",
        **dict.fromkeys(states, f"float[{ways},{sizes[1]},4]"),
        w=random(ways, 4 * gates, 3),
        r=random(ways, 4 * gates, 4) / 2,
        b=random(ways, 8 * gates),
    )


@pytest.mark.parametrize("sizes", ["tn", "5n", "t3"])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("kind", ["LSTM", "GRU", "RNN"])
def test_sequences_of_unequal_lengths(kind, direction, sizes):
    proto = recurrent(kind, direction, sizes)
    assert_matches(proto, "ngraph", {"lengths": [5, 0, 2]}, sizes=[{"t": 6, "n": 3}])


def test_unequal_lengths_with_unusual_activations():
    proto = recurrent("LSTM", "reverse", "tn", ', activations=["Sigmoid", "Relu", "Tanh"]')
    assert_matches(proto, "ngraph", {"lengths": [5, 1, 2]}, sizes=[{"t": 6, "n": 3}])


def test_nan_in_the_padding_of_a_sequence_is_not_read():
    x = random(4, 2, 3)
    x[2:, 1] = np.nan
    proto = recurrent("LSTM", "bidirectional", "tn")
    assert_matches(proto, "ngraph", {"x": x, "lengths": [4, 2]}, sizes=[{"n": 2}])


@pytest.mark.parametrize(
    ("group", "forward", "back"),
    [(1, (3, 3), (3, 3)), (1, (6, 3), (3, 6)), (2, (6, 3), (6, 3))],
    ids=["equal", "equal-bytes", "grouped"],
)
def test_a_convolution_and_its_transpose_with_equal_weights(group, forward, back):
    body = f"a = Conv<group={group}>(x, w) b = ConvTranspose<group={group}>(x, v)"
    w = random(*forward, 3, 3)
    proto = model(body, x=f"float[1,{3 * group},8,8]", w=w, v=w.reshape(*back, 3, 3))
    assert_matches(proto, "ngraph")


@pytest.mark.parametrize(
    ("made", "stored"),
    [
        ("Identity(q)", random(256, 256)),
        ("Cast<to=1>(q)", random(256, 256, dtype=np.float16)),
        ("DequantizeLinear(q, s)", random(256, 256, dtype=np.int8)),
    ],
    ids=["float32", "float16", "int8"],
)
def test_products_with_a_matrix_and_its_transpose(made, stored, tmp_path):
    body = f"w = {made} a = Gemm(x, w) b = Gemm<transB=1>(a, w) c = Gemm<transB=1>(b, w)"
    module = assert_matches(model(body, x="float[2,256]", q=stored, s=0.5), "ngraph")
    api.write(module, tmp_path, stem="tied")
    assert (tmp_path / "tied.bin").stat().st_size // stored.nbytes == 2


@pytest.mark.parametrize(
    "shrink",
    [
        "p = SpaceToDepth<blocksize=2>(c)",
        "t = Transpose<perm=[0, 2, 1, 3]>(c) p = DepthToSpace<blocksize=2>(t)",
        "f = Slice(c, back, start, axes, back) p = Reshape(f, line)",
        "f = Slice(c, back, start, axes, start) p = Reshape(f, line)",
    ],
)
def test_an_open_size_that_shrinks_and_grows_again(shrink):
    body = f'c = Conv<pads=[1, 1, 1, 1]>(x, w) {shrink} y = Resize<mode="linear">(p, "", twice)'
    numbers = {"back": [-1, -1], "start": [-(2**63)] * 2, "axes": [2, 3], "line": [1, 1, 1, -1]}
    proto = model(body, x="float[1,1,h,n]", w=random(2, 1, 3, 3), twice=[1, 1, 2.0, 2], **numbers)
    assert_matches(proto, "ngraph", sizes=[{"h": 4, "n": 6}, {"h": 8, "n": 2}])


@pytest.mark.parametrize("rows", ["2", "n"])
@pytest.mark.parametrize("then", ["Expand(g, ones)", "Mul(g, c)", "Sub(c, g)", "Max(g, c)"])
def test_axes_that_one_element_adds(rows, then):
    body = f"g = Gather<axis=1>(x, zero) e = {then} y = Transpose<perm=[1, 0, 2]>(e)"
    proto = model(body, x=f"float[{rows},4,3]", zero=0, ones=[1, 1, 1], c=[[[0.5]]])
    assert_matches(proto, "ngraph", sizes=[{"n": 2}])


def test_a_first_state_expanded_from_an_open_batch():
    body = """g = Gather<axis=1>(x, zero) first = Expand(g, ones) t = Transpose<perm=[1, 0, 2]>(x)
        y, h = GRU<hidden_size=3>(t, w, w, , , first)"""
    proto = model(body, x="float[n,4,3]", w=random(1, 9, 3), zero=0, ones=[1, 1, 1])
    assert_matches(proto, "ngraph", sizes=[{"n": 1}, {"n": 2}])


@pytest.mark.parametrize(
    ("body", "sizes"),
    [
        ("a = MatMul(x, w) m = Mish(a) y = MatMul(m, w)", "1,6"),
        ("a = MatMul(x, w) r = Relu(a) b = MatMul(r, w) y = Mish(b)", "8,6"),
        ("a = MatMul(x, w) e = Exp(a) f = Add(e, one) s = Log(f) t = Tanh(s) m = Mul(a, t) "
         "y = MatMul(m, w)", "1,6"),
        ("s = MatMul(x, x) p = Softmax(s) o = MatMul(p, x) y = Mish(o)", "1,2,8,8"),
    ],
    ids=["between", "after", "spelled-out", "attention"],
)  # fmt: skip
def test_mish_near_small_products_loads_with_one_thread(body, sizes):
    proto = model(body, x=f"float[{sizes}]", w=random(6, 6), one=1.0)
    outputs = run(compiled(proto, "onnx-to-ngraph"), feeds(proto), "ngraph", "with one thread")
    assert_close(outputs, reference(proto))


def test_mish_stays_fused_into_a_convolution():
    proto = model(
        "c = Conv(x, w, b) y = Mish(c)", x="float[1,2,4,4]", w=random(2, 2, 1, 1), b=random(2)
    )
    assert "ngraph.Maximum" not in op_names(assert_matches(proto, "ngraph"))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("transposed", [0, 1])
def test_quantized_weights_with_scales_along_either_axis(transposed, axis):
    body = f"w = DequantizeLinear<axis={axis}>(q, s, z) y = Gemm<transB={transposed}>(x, w)"
    stored = {"q": random(256, 256, dtype=np.uint8), "z": random(256, dtype=np.uint8)}
    module = assert_matches(model(body, x="float[2,256]", s=abs(random(256)), **stored), "ngraph")
    stays_compressed = "ngraph.Maximum" not in op_names(module)
    assert stays_compressed == (axis != transposed)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("reader", ["Gemm(x, w)", "Gemm<transB=1>(x, w)", "Gather(w, rows)"])
@pytest.mark.parametrize("block", [0, 32])
def test_any_quantized_matrix_in_a_product_or_a_lookup(block, reader, axis):
    body = f"w = DequantizeLinear<axis={axis}, block_size={block}>(q, s) y = {reader}"
    scales = random(*[(8, 256), (256, 8)][axis]) if block else random(256)
    values = {"x": "float[2,256]", "rows": "int64[3]", "q": random(256, 256, dtype=np.int8)}
    assert_matches(model(body, s=abs(scales), **values), "ngraph")


@pytest.mark.parametrize("pipeline", ["onnx-to-ngraph", "lower-to-ngraph,avoid-ngraph-faults"])
@pytest.mark.parametrize("batch", ["2", "1,2"])
def test_attention_after_a_first_call_with_one_key(pipeline, batch):
    body = "s = MatMul(q, k) h = Mul(s, half) p = Softmax(h) y = MatMul(p, v)"
    q, k, v = (f"float[{batch},{dims}]" for dims in ("m,16", "16,n", "n,16"))
    proto = model(body, q=q, k=k, v=v, half=0.5)
    calls = [feeds(proto, sizes={"m": m, "n": n}) for m, n in [(1, 1), (9, 9), (1, 40)]]
    results = run_in_turn(compiled(proto, f"{pipeline},materialize-constants"), calls)
    for inputs, outputs in zip(calls, results, strict=True):
        assert_close(outputs, reference(proto, inputs))


@pytest.mark.parametrize("sizes", ["6,2", "3,2", "h,w"])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_a_scale_that_leaves_an_axis_at_its_size(mode, sizes):
    proto = node("Resize", f"float[1,2,{sizes}]", None, [1, 1, 1.3, 1.3], mode=mode)
    images = [(6, 2), (3, 2), (1, 7), (10, 5)]
    assert_matches(proto, "ngraph", sizes=[{"h": h, "w": w} for h, w in images])


@pytest.mark.parametrize(
    "weights", ["p = Softmax(s)", "t = Tanh(s) r = Softmax(t) p = Mul(r, a)"], ids=["fused", "not"]
)
@pytest.mark.parametrize(
    "after",
    [
        "u = Mul(o, gate) y = Flatten(u) z = Softmax(u)",
        "u = Sub(o, q) y = Flatten(o)",
        "u = Add(gate, o) y = Flatten(o) z = Exp(u)",
        "h = Tanh(o) u = Where(c, h, gate) y = Flatten(u) z = Exp(u)",
    ],
)
def test_a_shared_gate_or_residual_after_attention(weights, after):
    body = f"gate = Relu(a) s = MatMul(q, k) {weights} o = MatMul(p, q) {after}"
    inputs = {"q": "float[1,3,4,8]", "k": "float[1,3,8,4]", "a": "float[1,3,4,1]"}
    assert_matches(model(body, **inputs, c="bool[4,8]"), "ngraph")


def test_a_product_that_resembles_hard_swish_stays_exact_before_a_step():
    body = "s = Add(x, three) c = Clip(s, zero, six) p = Mul(c, x) y = Floor(p) z = Ceil(p)"
    proto = model(body, x="float[9]", three=3.0, zero=0.0, six=6.0)
    assert_matches(proto, "ngraph", [np.arange(-4, 5)])


def test_a_float32_quotient_by_a_constant_is_kept_apart_from_a_sum():
    proto, inputs = HAZARDS["shifted and divided angles"]
    module, arrays = compiled(proto, "onnx-to-ngraph"), feeds(proto, inputs)
    steps = [name for name in op_names(module) if name != "ngraph.Const"]
    assert steps[:3] == ["ngraph.Add", "ngraph.Maximum", "ngraph.Multiply"]
    assert_close(run(module, arrays, "ngraph"), reference(proto, arrays), 1e-3)


@pytest.mark.parametrize(
    "body",
    [
        "r = Div(p, c) y = Floor(r)",
        "r = Div(p, x) s = Sub(r, c) y = Sign(s)",
        "h = Cast<to=10>(p) f = Cast<to=1>(h) y = Floor(f)",
    ],
)
def test_exact_arithmetic_is_not_contracted_in_a_quantized_model(body):
    """There the plugin copies a shared product for each reader, and can then fuse it into a sum."""
    elsewhere = "q = QuantizeLinear(w, c, zero) z = DequantizeLinear(q, c, zero)"
    inputs = {"w": "float[1,4]", "x": "float[1,4096]"}
    proto = model(f"{elsewhere} p = Mul(x, c) {body}", **inputs, c=1.7, zero=np.uint8(0))
    assert_matches(proto, "ngraph", [np.ones((1, 4)), np.arange(1, 4097)[None]], tolerance=1e-6)
