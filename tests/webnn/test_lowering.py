"""ONNX ops through `onnx-to-webnn`, in the browser against onnxruntime."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.support import assert_matches, compiled, model, node, op_names, random, refusal

IMAGE = "float[1,4,7,6]"
ALL_INT16 = np.array([-32768, -1, 0, 255, 256, 32767], np.int16)


def check(proto, *inputs, **options):
    """The names of the WebNN operators, once the results are found right."""
    names = op_names(assert_matches(proto, "webnn", inputs, **options))
    return [name.removeprefix("webnn.") for name in names]


NATIVE = {
    "elu": node("Elu", IMAGE, alpha=0.3),
    "leakyRelu": node("LeakyRelu", IMAGE, alpha=0.3),
    "hardSwish": node("HardSwish", IMAGE),
    "gelu": node("Gelu", IMAGE),
    "prelu": node("PRelu", IMAGE, random(4, 1, 1)),
    "clamp": node("Clip", IMAGE, None, 0.5),
    "softmax": node("Softmax", IMAGE, axis=1),
    "split": node("Split", IMAGE, [1, 3], axis=1, outputs=2),
    "reverse": node("Slice", IMAGE, [5, 1], [0, 99], [2, 3], [-2, 3]),
    "gather": node("Gather", IMAGE, [[0, -1], [2, 2]], axis=2),
    "gatherND": node("GatherND", IMAGE, [[0, -1], [0, 2]]),
    "cumulativeSum": node("CumSum", IMAGE, 2, exclusive=1, reverse=1),
    "reduceL2": node("ReduceL2", IMAGE, [1, 3], keepdims=0),
    "gemm": node("Gemm", "float[3,2]", random(4, 3), random(4), transA=1, transB=1, beta=-2.0),
    "matmul": node("MatMul", "float[3]", "float[2,3,4]"),
    "conv2d": node("Conv", IMAGE, random(6, 2, 3, 2), random(6), group=2, pads=[0, 1, 2, 3]),
    "convTranspose2d": node(
        "ConvTranspose", IMAGE, "float[4,2,3,3]", pads=[1, 0, 0, 2], strides=[2, 3]
    ),
    "maxPool2d": node("MaxPool", "int8[1,2,7,6]", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "averagePool2d": node(
        "AveragePool", IMAGE, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1],
        ceil_mode=1, count_include_pad=1,
    ),
    "resample2d": node("Resize", IMAGE, None, None, [1, 4, 5, 11], mode="linear"),
    "instanceNormalization": node("InstanceNormalization", "float[2,4,9]", random(4), random(4)),
    "layerNormalization": node("LayerNormalization", IMAGE, random(7, 6), axis=2),
    "lstm": node(
        "LSTM", "float[300,1,2]", random(2, 12, 2), random(2, 12, 3) / 4, random(2, 24),
        hidden_size=3, direction="bidirectional", outputs=3,
    ),
    "gru": node(
        "GRU", "float[300,1,2]", random(1, 9, 2), random(1, 9, 3) / 4, random(1, 18),
        hidden_size=3, direction="reverse", outputs=2,
    ),
}  # fmt: skip


@pytest.mark.parametrize("operator", NATIVE)
def test_an_op_becomes_its_operator(operator):
    assert operator in check(NATIVE[operator])


REWRITTEN = {
    "erf": node("Erf", IMAGE),
    "hardSigmoid": node("HardSigmoid", IMAGE, alpha=0.7),
    "expand": node("Expand", "float[3,1]", [2, 3, 4]),
    "tile": node("Tile", "int32[2,3]", [2, 3]),
    "pow": node("Pow", IMAGE, 3.0),
    "lstm": node("LSTM", "float[4,1,2]", random(1, 12, 2), random(1, 12, 3), hidden_size=3),
}


@pytest.mark.parametrize("operator", REWRITTEN)
def test_a_slow_operator_is_not_used(operator):
    assert operator not in check(REWRITTEN[operator])


@pytest.mark.parametrize("mode", ["edge", "reflect", "wrap"])
def test_padding_with_own_elements(mode):
    check(node("Pad", IMAGE, [0, 1, 2, 3, 0, 0, 4, 1], mode=mode))


def test_padding_with_a_run_time_value_and_cropping():
    check(node("Pad", "float[3,4]", [1, -1, 0, 2], "float"))


@pytest.mark.parametrize(("scale", "is_native"), [(2.0, True), (1.5, False), (0.5, False)])
def test_nearest_resize_is_native_only_without_ties(scale, is_native):
    names = check(node("Resize", "float[1,2,4,6]", None, [1, 1, scale, scale]))
    assert ("resample2d" in names) == is_native


def test_of_equal_maxima_the_last_can_win():
    check(node("ArgMax", "float[2,4]", axis=1, select_last_index=1), [[1, 3, 3, 0], [2, 2, 2, 2]])


@pytest.mark.parametrize("type", ["int8", "uint8", "int16", "uint16"])
def test_narrow_integers_wrap(type):
    x = ALL_INT16.astype(type)
    proto = model("square = Mul(x, x) y = Sub(square, x)", x=f"{type}[6]")
    check(proto, x, expected=[x * x - x])


@pytest.mark.parametrize("to", ["BOOL", "UINT8", "INT16", "UINT16", "FLOAT"])
def test_casts_of_integers(to):
    check(node("Cast", "int32[5]", to=getattr(TensorProto, to)), [0, 256, -1, 70000, -40000])


def test_negative_powers_of_integers():
    base, exponent = [2, -1, -1, 1, 3], [-1, -3, -2, -5, 4]
    expected = [np.array([0, -1, 1, 1, 81], np.int32)]
    check(node("Pow", "int32[5]", "int32[5]"), base, exponent, expected=expected)


@pytest.mark.parametrize("is_constant", [True, False])
def test_the_last_of_repeated_scatter_indices_wins(is_constant):
    indices = np.array([[1], [3], [-3], [1]])
    proto = node("ScatterND", "float[4,2]", indices if is_constant else "int64[4,1]", "float[4,2]")
    check(proto, *([] if is_constant else [None, indices]))


@pytest.mark.parametrize(
    ("count", "places"), [(2, 1), (1024, 9), (1025, 9), (4097, 3000), (70000, 5000)]
)
@pytest.mark.parametrize("type", ["float", "int32", "uint8", "bool"])
def test_the_last_of_any_number_of_updates_wins_exactly(type, count, places):
    indices = np.random.default_rng(0).integers(-places, places, count)
    check(
        node("ScatterElements", f"{type}[{places}]", f"int64[{count}]", f"{type}[{count}]"),
        None,
        indices,
        tolerance=0,
    )


def test_updates_that_lose_leave_no_trace():
    updates = np.full((2000, 2), np.inf, np.float32)
    updates[-2:] = [[3e38, 0.1], [1, 2]]
    indices = np.arange(2000)[:, None] % [2, 1]
    check(
        node("ScatterND", "float[3,2,2]", "int64[2000,2]", "float[2000,2]"), None, indices, updates
    )


def test_gathering_elements_narrows_nothing():
    proto = model("k = ArgMax<axis=1>(x) y = GatherElements<axis=1>(x, k)", x="float[4,5]")
    check(proto, strict=True)


@pytest.mark.parametrize(
    ("proto", "operator"),
    [
        (node("Gelu", "float[2,1,3,2,2,2]"), "gelu"),
        (node("Transpose", "float[1,3,2,2,4,5]", perm=[0, 1, 4, 2, 5, 3]), "transpose"),
        (node("Add", "float[2,2,3,2,3,2]", "float[2,2,1,2,1,2]"), "add"),
    ],
)
def test_an_op_of_six_axes_stays_one_operator(proto, operator):
    assert [name for name in check(proto) if name != "reshape"] == [operator]


@pytest.mark.parametrize("length", [8, 6])
def test_blocked_weights_stay_at_four_bits(length):
    codes = helper.make_tensor("codes", TensorProto.UINT4, [3, length], np.arange(3 * length) % 16)
    proto = model(
        "w = DequantizeLinear<axis=1, block_size=4>(codes, scale) y = MatMul(x, w)",
        x="float[2,3]", codes=codes, scale=abs(random(3, 2)),
    )  # fmt: skip
    assert f"tensor<3x{length}xi4>" in str(assert_matches(proto, "webnn"))


def test_dynamic_quantization_stays_in_floats():
    proto = model(
        """q, scale, zero = DynamicQuantizeLinear(x)
           sums = MatMulInteger(q, w, zero)
           floats = Cast<to=1>(sums)
           y = Mul(floats, scale)""",
        x="float[5,64]", w=random(64, 80, dtype=np.int8),
    )  # fmt: skip
    module = assert_matches(proto, "webnn")
    casts = [op.result.type for op in module.walk() if op.name == "webnn.cast"]
    assert not any(type.get_shape() for type in casts)


def test_a_cast_that_truncates_is_kept():
    check(model("whole = Cast<to=6>(x) y = Cast<to=1>(whole)", x="float[9]"), random(9) * 5)


def test_half_weights_compute_in_float32():
    proto = node("MatMul", "float[2,64]", random(64, 64))
    module = assert_matches(proto, "webnn", pipeline="onnx-to-webnn{weights=fp16}", tolerance=2e-3)
    assert "tensor<64x64xf16>" in str(module)


def test_tied_weights_are_held_once():
    proto = model(
        "rows = Gather(table, ids) columns = Transpose(table) y = MatMul(rows, columns)",
        ids="int64[1,3]", table=random(100, 32),
    )  # fmt: skip
    lines = str(assert_matches(proto, "webnn")).splitlines()
    assert sum("webnn.constant" in line and "f32" in line for line in lines) == 1


def test_int64_ports_become_int32():
    assert "i64>" not in str(compiled(node("Neg", "int64[3]"), "onnx-to-webnn")).split("{\n", 2)[-1]


def test_an_empty_output_is_refused():
    assert "no empty tensors" in refusal(node("Slice", "float[4]", [2], [2]), "webnn")


def test_an_open_size_that_would_have_to_be_unrolled_is_refused_by_name():
    proto = node(
        "RNN", "float[steps,1,3]", random(1, 2, 3), random(1, 2, 2), hidden_size=2, clip=1.0
    )
    assert "steps" in refusal(proto, "webnn")


UPPER = """
from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import Value
from pycomp.passes import to_webnn
from pycomp.passes.rewrite import Rules

rules = Rules(before=to_webnn.lower)


class Upper(onnx.OnnxOp):
    name = "example.Upper"
    domain = "com.example"
    x: Value

    def infer(self):
        return self.x.type


@rules
def upper(op: Upper, emit: to_webnn.Lowerer):
    return emit(webnn.Triangular(emit[op.x]))
"""


def test_a_plugins_op_may_become_an_operator_that_the_browser_gets_wrong(tmp_path):
    (plugin := tmp_path / "upper.py").write_text(UPPER)
    x = np.full((3, 3), -np.inf, np.float32)
    check(node("com.example.Upper", "float[3,3]"), x, expected=[np.triu(x)], plugins=[plugin])


@pytest.mark.parametrize("strides", [[1, 1], [1, 2]])
def test_a_dilated_transposed_convolution_multiplies_no_needless_zeros(strides):
    proto = node(
        "ConvTranspose",
        IMAGE,
        random(4, 2, 3, 2),
        dilations=[3, 2],
        strides=strides,
        pads=[1, 0, 2, 1],
    )
    (layer,) = (op for op in assert_matches(proto, "webnn").walk() if op.name == "webnn.conv2d")
    assert layer.filter.type.get_shape()[2:] == (3, 2)
