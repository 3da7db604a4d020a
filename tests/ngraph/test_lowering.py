"""Each family of ops on the real runtime, with fixed sizes and with open ones."""

import numpy as np
import pytest

from tests.support import assert_matches, model, node, op_names, random, refusal

END = 2**63 - 1
IMAGE = "float[{n},4,{h},{w}]"
SIZES = [{"n": 2, "h": 7, "w": 9}, {"n": 1, "h": 10, "w": 6}]


def recurrent(op, gates, ways=1, **attributes):
    weights = [random(ways, gates * 4, size) / 2 for size in (3, 4)]
    operands = ["float[{h},{n},3]", *weights, random(ways, gates * 8)]
    return op, operands, {"hidden_size": 4, "outputs": 3 if op == "LSTM" else 2, **attributes}


def resize(scales, **attributes):
    return "Resize", [IMAGE, None, [1.0, 1.0, *scales]], attributes


def pool(op, **attributes):
    return op, [IMAGE], {"kernel_shape": [3, 2], "strides": [2, 2], **attributes}


CASES = [
    ("Conv", [IMAGE, random(6, 4, 3, 2), random(6)], {"pads": [1, 0, 2, 1], "dilations": [2, 1]}),
    (
        "Conv",
        [IMAGE, random(6, 2, 3, 2)],
        {"group": 2, "strides": [2, 3], "auto_pad": "SAME_LOWER"},
    ),
    ("Conv", [IMAGE, random(6, 4, 2, 2)], {"strides": [2, 3], "auto_pad": "SAME_UPPER"}),
    ("Conv", ["float[{n},4,{h},1]", random(6, 4, 3, 1), random(6)], {"pads": [1, 0, 2, 0]}),
    ("Conv", ["float[{n},2,{h},{w},3]", random(2, 2, 2, 2, 2)], {}),
    ("ConvTranspose", [IMAGE, random(4, 3, 3, 2), random(6)], {"group": 2, "strides": [2, 2]}),
    ("ConvTranspose", [IMAGE, random(4, 3, 3, 3)], {"strides": [2, 3], "output_padding": [1, 2]}),
    ("ConvTranspose", [IMAGE, random(4, 3, 2, 2)], {"pads": [3, 0, 1, 2], "dilations": [1, 2]}),
    pool("MaxPool", ceil_mode=1, pads=[1, 1, 1, 1]),
    pool("MaxPool", dilations=[2, 2]),
    pool("MaxPool", auto_pad="SAME_UPPER"),
    pool("AveragePool", ceil_mode=1),
    pool("AveragePool", pads=[1, 1, 0, 1]),
    pool("AveragePool", pads=[1, 1, 0, 1], count_include_pad=1),
    pool("AveragePool", pads=[1, 1, 1, 1], dilations=[2, 2]),
    ("GlobalAveragePool", [IMAGE], {}),
    resize([2.0, 3.0]),
    resize([2.0, 2.0], coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
    resize([0.5, 1.5], coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
    resize([0.5, 1.5]),
    resize([1.7, 0.6], mode="linear"),
    resize([2.0, 1.5], mode="linear", coordinate_transformation_mode="align_corners"),
    resize([2.0, 0.5], mode="cubic", coordinate_transformation_mode="pytorch_half_pixel"),
    ("Resize", ["float[1,4,{h},{w}]", None, None, [1, 4, 5, 11]], {"mode": "linear"}),
    ("Resize", ["float[{n},4,{h}]", None, [1.0, 1.0, 2.0]], {"mode": "linear"}),
    ("Resize", ["float[{n},{h},{w},3]", None, [1.0, 2.0, 2.0, 1.0]], {}),
    ("Resize", ["float[{n},{h},{w},3]", None, [1.0, 2.0, 2.0, 1.0]], {"mode": "linear"}),
    ("GridSample", [IMAGE, "float[{n},3,{w},2]"], {"mode": "cubic", "padding_mode": "reflection"}),
    ("DepthToSpace", [IMAGE], {"blocksize": 2, "mode": "CRD"}),
    ("LayerNormalization", [IMAGE.replace("{w}", "5"), random(5), random(5)], {}),
    ("LayerNormalization", ["float[{h},5]", random(5)], {"epsilon": 0.5}),
    ("LayerNormalization", ["float[5]", random(5)], {}),
    ("LayerNormalization", ["float[{n},3,5]", random(3, 5)], {"axis": 1}),
    ("LayerNormalization", ["float[2,3,5]", random(2, 3, 5)], {"axis": 0}),
    ("LayerNormalization", ["float[{n},2,3,2,5]", random(2, 5)], {"axis": 3}),
    ("InstanceNormalization", [IMAGE, random(4), random(4, seed=1)], {}),
    ("GroupNormalization", [IMAGE, random(4), random(4, seed=1)], {"num_groups": 2}),
    ("LRN", [IMAGE], {"size": 3, "alpha": 0.5}),
    ("Softmax", [IMAGE], {"axis": 1}),
    ("LogSoftmax", [IMAGE], {"axis": 2}),
    ("ReduceL2", [IMAGE, [0, 3]], {"keepdims": 0}),
    ("ReduceProd", ["int64[{n},3]", [1]], {}),
    ("ReduceMean", ["int32[{n},{h}]", [1]], {}),
    ("ReduceMax", ["bool[{n},{h}]", [1]], {}),
    ("CumSum", [IMAGE, 2], {"exclusive": 1, "reverse": 1}),
    ("ArgMin", ["int32[{h},{w}]"], {"axis": 1, "keepdims": 0}),
    ("ArgMax", ["uint8[{h},{w}]"], {"select_last_index": 1}),
    ("TopK", ["int32[{h},{w}]", [4]], {"outputs": 2}),
    ("NonZero", ["int32[{h},{w}]"], {}),
    ("Unique", ["int64[{h},{w}]"], {"outputs": 4, "sorted": 0}),
    ("Unique", ["float[{h},{w}]"], {"outputs": 2, "axis": 1}),
    (
        "Gemm",
        ["float[{h},{n}]", "float[3,{h}]", random(3)],
        {"transA": 1, "transB": 1, "beta": 2.0},
    ),
    ("MatMul", ["float[{n},1,{h},{w}]", "float[3,{w},2]"], {}),
    ("MatMul", ["int32[3,5]", "int32[5]"], {}),
    (
        "Attention",
        ["float[{n},2,{h},8]", *["float[{n},2,{w},8]"] * 2, "float[{h},{w}]"],
        {"opset": 23},
    ),
    (
        "Attention",
        ["float[{n},4,{h},8]", *["float[{n},2,{h},8]"] * 2],
        {"opset": 23, "is_causal": 1},
    ),
    ("DFT", ["float[{n},{h},1]"], {"onesided": 1}),
    ("DFT", ["float[{n},{h},2]", 8], {"inverse": 1}),
    recurrent("LSTM", 4, 2, direction="bidirectional"),
    recurrent("GRU", 3, linear_before_reset=1),
    recurrent("GRU", 3, direction="reverse"),
    recurrent("RNN", 1, activations=["Relu"]),
    ("Flatten", [IMAGE], {"axis": 3}),
    ("Reshape", [IMAGE, [0, -1, 2]], {}),
    ("Slice", [IMAGE, [-2, 1], [-END, END], [2, 3], [-2, 3]], {}),
    ("Slice", [IMAGE, [-8], [-END], [2], [-1]], {}),
    ("Split", [IMAGE], {"axis": 2, "num_outputs": 2, "outputs": 2}),
    ("Tile", [IMAGE, [1, 2, 2, 1]], {}),
    ("Tile", ["float[{n},1,{n},4]", [1, 2, 1, 2]], {}),
    ("Expand", ["float[{h},1]", [2, 1, 3]], {}),
    ("Pad", [IMAGE, [0, 1, -2, 3, 0, 0, 1, -1], 1.5], {}),
    ("Pad", [IMAGE, [0, 0, 2, 3, 0, 0, 1, 0]], {"mode": "reflect"}),
    ("Pad", ["int32[{h}]", [2, 1], "int32"], {}),
    ("Trilu", [IMAGE, 1], {}),
    ("GatherElements", [IMAGE, np.arange(-3, 3).reshape(1, 2, 1, 3)], {"axis": -1}),
    ("GatherND", [IMAGE, [[0, -1], [-1, 2]]], {}),
    ("ScatterND", ["float[{h},2]", [[-1], [2], [2]], "float[3,2]"], {"reduction": "add"}),
    ("ScatterElements", ["float[{h},{w}]", [[-1, 2]], "float[1,2]"], {"axis": 1}),
]


@pytest.mark.parametrize("is_open", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(("op", "operands", "attributes"), CASES, ids=[case[0] for case in CASES])
def test_an_op_computes_what_onnxruntime_does(op, operands, attributes, is_open):
    sizes = {name: name for name in "nhw"} if is_open else SIZES[0]
    typed = (each.format(**sizes) if isinstance(each, str) else each for each in operands)
    assert_matches(node(op, *typed, **attributes), "ngraph", sizes=SIZES[: 1 + is_open])


def test_sequences_stop_at_their_lengths():
    _, (_, *weights), attributes = recurrent("LSTM", 4, 2, direction="bidirectional")
    proto = node("LSTM", "float[5,3,3]", *weights, "int32[3]", *["float[2,3,4]"] * 2, **attributes)
    assert_matches(proto, "ngraph", {"x4": [5, 0, 2]})


def test_a_slice_before_gather_elements_is_kept():
    body = "s = Slice(x, zero, two) y = GatherElements<axis=1>(s, i)"
    assert_matches(model(body, x="float[3,4]", zero=[0], two=[2], i=[[3], [0]]), "ngraph")


@pytest.mark.parametrize(
    ("layer", "weights"),
    [("p = MatMul(x, w) s = Add(b, p)", (256, 1024)), ("s = Gemm<transB=1>(x, w, b)", (1024, 256))],
)
def test_a_large_linear_layer_with_an_activation_is_a_convolution(layer, weights):
    proto = model(f"{layer} y = Gelu(s)", x="float[20,256]", w=random(*weights), b=random(1024))
    assert "ngraph.Convolution" in op_names(assert_matches(proto, "ngraph"))


def test_a_constant_that_adds_axes_survives_the_plugins_fusions():
    body = "s = Add(x, three) c = Clip(s, low, high) p = Mul(x, c) y = ReduceSum(p, first)"
    three = np.full((1, 1, 1), 3, np.float32)
    assert_matches(model(body, x="float[5,4]", three=three, low=0.0, high=6.0, first=[0]), "ngraph")


EMPTY_AT_RUN_TIME = [
    "y = Concat<axis=1>(x, x, w)",
    "t = Transpose<perm=[0,2,1]>(x) y = MatMul(t, x)",
    "y = MatMul(x, w)",
    "y = ReduceSum(x, one)",
    "y = ReduceMax(x, one)",
    "i = Cast<to=7>(x) y = ReduceSum(i, one)",
    "y = Softmax(x)",
    "y = Flatten<axis=2>(x)",
    "u = Unsqueeze(x, one) y = Squeeze(u, one)",
    "y = Pad(x, pads)",
]


@pytest.mark.parametrize("body", EMPTY_AT_RUN_TIME)
def test_an_open_size_may_be_zero(body):
    proto = model(body, x="float[2,h,3]", w=random(2, 3, 3), one=[1], pads=[0, 1, 0, 0, 0, 0])
    assert_matches(proto, "ngraph", sizes=[{"h": 0}, {"h": 2}])


def test_a_reshape_that_keeps_or_merges_open_sizes_computes_no_shape():
    body = "s = Shape<end=2>(x) t = Concat<axis=0>(s, heads) y = Reshape(x, t)"
    proto = model(body, x="float[n,h,6]", heads=[2, 3])
    assert op_names(assert_matches(proto, "ngraph", sizes=SIZES)) == ["ngraph.Reshape"]


def test_arithmetic_on_open_sizes_is_done_at_run_time():
    body = """s = Shape(x) t = Mul(s, s) u = Sub(t, k) v = Div(u, k) m = Min(v, s)
              y = ConstantOfShape(v) z = Mod(m, k)"""
    assert_matches(model(body, x="float[h,w]", k=[5, 7]), "ngraph", sizes=SIZES)


@pytest.mark.parametrize("x", [[1, 0, 2, 3], [0, 0, 0, 0]], ids=["some", "none"])
def test_sizes_that_depend_on_data_flow_on(x):
    body = """i = NonZero(x) t = Transpose(i) p = GatherND(x, t) u = Unsqueeze(p, zero)
              s = Shape(u) e = Expand(one, s) y = Concat<axis=1>(u, e) z = ReduceSum(y)"""
    proto = model(body, x="float[4]", zero=[0], one=1.0, outputs="yz")
    assert_matches(proto, "ngraph", [x])


@pytest.mark.parametrize("threshold", [0.0, 0.4, "float"])
def test_boxes_are_suppressed_only_above_the_threshold(threshold):
    proto = node("NonMaxSuppression", "float[2,20,4]", "float[2,3,20]", [9], threshold)
    assert_matches(proto, "ngraph", {"x3": 0.3})


@pytest.mark.parametrize("flag", [True, False])
def test_a_branch_stays_a_branch(flag):
    body = """y = If(c) <then_branch = a () => (float[?] r) { r = Concat<axis=0>(x, x) },
                         else_branch = b () => (float[?] s) { s = Mul(x, k) }>"""
    proto = model(body, c="bool", x="float[h]", k=3.0)
    assert "ngraph.If" in op_names(assert_matches(proto, "ngraph", [flag], sizes=SIZES))


@pytest.mark.parametrize("trips", [1, 3, 50])
def test_a_loop_grows_a_value_until_its_condition_fails(trips):
    body = """y, all = Loop(m, go, x) <body = b (int64 i, bool c, float[?] v)
                => (bool more, float[?] longer, float total) {
                  longer = Concat<axis=0>(v, x)
                  total = ReduceSum<keepdims=0>(longer)
                  early = Less(i, limit)
                  more = And(c, early)
              }>"""
    proto = model(body, m="int64", x="float[h]", go=True, limit=5)
    assert "ngraph.Loop" in op_names(assert_matches(proto, "ngraph", [trips], sizes=SIZES))


def test_a_scan_runs_over_any_length():
    body = """y, all = Scan(first, x) <num_scan_inputs = 1, body = b (float[2] s, float[2] row)
                => (float[2] t, float[2] out) { t = Add(s, row) out = Neg(t) }>"""
    assert_matches(model(body, first="float[2]", x="float[h,2]"), "ngraph", sizes=SIZES)


def test_a_type_that_openvino_lacks_is_refused_by_name():
    assert "ngraph has no string tensors" in refusal(node("Identity", "string[2]"), "ngraph")


def test_sizes_from_data_survive_the_merging_of_equal_ops():
    """PyTorch exports `x[mask] = y[mask]` with a NonZero for each use of the mask."""
    body = """m = Greater(x, half) i = NonZero(m) p = Transpose(i) v = GatherND(y, p)
        j = NonZero(m) q = Transpose(j) n = Shape<end=1>(q) w = Slice(v, zero, n)
        z = ScatterND(x, q, w)"""
    assert_matches(model(body, x="float[9]", y="float[9]", half=0.5, zero=[0]), "ngraph")
