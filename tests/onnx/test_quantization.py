"""Quantized ops, ONNX's and onnxruntime's, on every target."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from pycomp.compiler import api
from pycomp.dialects import onnx
from pycomp.dialects.core import constant, program
from pycomp.dialects.core.data import Span
from pycomp.dialects.core.errors import collect_warnings
from tests.support import (
    TARGETS,
    assert_close,
    assert_matches,
    compiled,
    feeds,
    model,
    node,
    random,
    reference,
    refusal,
    run,
)

U8, I8, F32 = np.uint8, np.int8, np.float32
on_every_target = pytest.mark.parametrize("target", TARGETS)


def codes(*shape, dtype=U8, seed=0):
    limits = np.iinfo(dtype)
    generator = np.random.default_rng([seed, *shape])
    return generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def weights(*shape):
    """Within 7 bits, which onnxruntime's kernels sum exactly on any processor."""
    return codes(*shape, dtype=I8) // 2


def scales(*shape):
    return np.asarray(0.02 + np.abs(random(*shape, seed=5)) / 50, F32)


def nibbles(*shape, kind=TensorProto.UINT4):
    values = codes(*shape) // 16
    signed = values.astype(I8) - 8 * (kind == TensorProto.INT4)
    return helper.make_tensor("", kind, shape, signed.reshape(-1).tolist())


def cases(table):
    return pytest.mark.parametrize("case", table.values(), ids=table)


GRANULARITIES = {
    "whole": ((), {}),
    "vector of one": ((1,), {}),
    "per axis": ((3,), {"axis": -3}),
    "blocked": ((3, 5, 2), {"axis": 2, "block_size": 4}),
    "short last block": ((3, 3, 8), {"axis": 1, "block_size": 2}),
}


@on_every_target
@cases(GRANULARITIES)
def test_quantize(case, target):
    dims, settings = case
    zero = codes(*dims, dtype=I8)
    assert_matches(node("QuantizeLinear", "float[3,5,8]", scales(*dims), zero, **settings), target)


@on_every_target
def test_quantize_rounds_ties_to_even_before_an_odd_zero_point(target):
    ties = np.arange(-12, 12, dtype=F32) / 4
    assert_matches(node("QuantizeLinear", "float[24]", 0.5, U8(3)), target, [ties])


@on_every_target
@cases(GRANULARITIES)
def test_dequantize(case, target):
    dims, settings = case
    proto = node("DequantizeLinear", "uint8[3,5,8]", scales(*dims), codes(*dims), **settings)
    assert_matches(proto, target, [codes(3, 5, 8)])


@pytest.mark.parametrize(
    ("dims", "settings"),
    [((), {}), ((90,), {"axis": 0}), ((3, 70), {"axis": 0, "block_size": 32})],
)
def test_quantized_weights_expand_lazily_to_the_same_values(dims, settings):
    proto = node("DequantizeLinear", codes(90, 70), scales(*dims), codes(*dims), **settings)
    (output,) = program.outputs(compiled(proto))
    assert constant(output.value) is None
    assert_close([onnx.weights(output.value).array()], reference(proto), 0)


@on_every_target
@pytest.mark.parametrize("kind", [TensorProto.INT4, TensorProto.UINT4])
def test_product_with_blocked_four_bit_weights(kind, target):
    body = "w = DequantizeLinear<axis=0, block_size=32>(q, s, z) y = MatMul(x, w)"
    values = {"q": nibbles(160, 64, kind=kind), "s": scales(5, 64), "z": nibbles(5, 64, kind=kind)}
    assert_matches(model(body, x="float[3,160]", **values), target)


@on_every_target
@pytest.mark.parametrize("x", [random(4, 9), np.abs(random(4, 9)) + 1, np.zeros((4, 9))])
def test_dynamic_quantize(x, target):
    assert_matches(node("DynamicQuantizeLinear", "float[4,9]", outputs=3), target, [x])


@on_every_target
def test_integer_product_with_a_zero_point_for_each_column(target):
    proto = node("MatMulInteger", "uint8[2,5,40]", weights(40, 7), U8(121), weights(7))
    assert_matches(proto, target, [codes(2, 5, 40)])


@pytest.mark.parametrize("target", ["numpy", "webnn"])
def test_integer_sums_beyond_float32_are_exact(target):
    a, b = codes(3, 3000) | 192, codes(3000, 4) | 192
    expected = [a.astype(np.int32) @ b.astype(np.int32)]
    assert expected[0].min() > 2**24
    assert_matches(node("MatMulInteger", "uint8[3,3000]", b), target, [a], expected=expected)


@on_every_target
def test_integer_convolution_pads_with_the_zero_point(target):
    settings = {"pads": [1, 0, 2, 1], "strides": [2, 1], "group": 2}
    proto = node("ConvInteger", "uint8[1,4,6,5]", codes(6, 2, 3, 2), U8(99), U8(130), **settings)
    assert_matches(proto, target, [codes(1, 4, 6, 5)])


X = ("uint8[1,4,6,6]", 0.0231, U8(120))
OTHER = (codes(4, 1, 6), 0.0173, U8(131))
Y = (0.0419, U8(117))
MATRIX = ("uint8[5,16]", 0.0231, U8(120))
COLUMNS = (weights(16, 7), scales(7), np.zeros(7, I8))
BIAS = codes(7, dtype=np.int16).astype(np.int32) // 8


def qlinear_softmax(settings):
    body = f"y = com.microsoft.QLinearSoftmax<{settings}>(x, scale, zero, step, origin)"
    return model(body, x=X[0], scale=X[1], zero=X[2], step=1 / 256, origin=U8(0))


QLINEAR = {
    "Conv": node(
        "QLinearConv", *X, weights(7, 4, 3, 3), *COLUMNS[1:], 0.397, U8(99), BIAS, pads=[1] * 4
    ),
    "MatMul": node("QLinearMatMul", *MATRIX, *COLUMNS, 0.397, U8(99)),
    "Gemm": node("com.microsoft.QGemm", *MATRIX, *COLUMNS, BIAS, 0.397, U8(99)),
    "Gemm to float": node(
        "com.microsoft.QGemm", *MATRIX, weights(7, 16), *COLUMNS[1:], BIAS, transB=1, alpha=0.5
    ),
    "Add": node("com.microsoft.QLinearAdd", *X, *OTHER, *Y),
    "Mul": node("com.microsoft.QLinearMul", *X, *OTHER, *Y),
    "Sigmoid": node("com.microsoft.QLinearSigmoid", *X, 1 / 256, U8(0)),
    "LeakyRelu": node("com.microsoft.QLinearLeakyRelu", *X, *Y, alpha=0.2),
    "Softmax": qlinear_softmax("axis=1, opset=13"),
    "Softmax of opset 11": qlinear_softmax("axis=2, opset=11"),
    "Softmax without an axis": qlinear_softmax("opset=11"),
    "AveragePool": node("com.microsoft.QLinearAveragePool", *X, *Y, kernel_shape=[3, 2]),
    "GlobalAveragePool": node("com.microsoft.QLinearGlobalAveragePool", *X, *Y, channels_last=1),
    "Concat": node("com.microsoft.QLinearConcat", *Y, *X, codes(1, 2, 6, 6), *OTHER[1:], axis=1),
    "Where": node("com.microsoft.QLinearWhere", random(6, dtype=bool), *X, *OTHER, *Y),
    "MatMulIntegerToFloat": node(
        "com.microsoft.MatMulIntegerToFloat",
        *(MATRIX[0], COLUMNS[0], MATRIX[1], COLUMNS[1], MATRIX[2], weights(7), random(7)),
    ),
}


@on_every_target
@cases(QLINEAR)
def test_ops_on_quantized_tensors(case, target):
    assert_matches(case, target, [codes(*feeds(case).popitem()[1].shape)])


@on_every_target
def test_dynamic_quantize_matmul(target):
    proto = node("com.microsoft.DynamicQuantizeMatMul", "float[2,5,16]", *COLUMNS, random(7))
    assert_matches(proto, target)


@on_every_target
def test_dynamic_quantize_lstm_is_within_the_rounding_of_its_state(target):
    w, r = weights(2, 6, 20), weights(2, 5, 20)
    parameters = scales(2, 20) / 4, np.zeros((2, 20), I8), scales(2) / 4, np.zeros(2, I8)
    operands = "float[4,1,6]", w, r, random(2, 40), None, None, None, None, *parameters
    settings = {"hidden_size": 5, "direction": "bidirectional", "outputs": 3}
    proto = node("com.microsoft.DynamicQuantizeLSTM", *operands, **settings)
    assert_matches(proto, target, tolerance=0.02)
    with collect_warnings() as warnings:
        api.load(proto)
    assert any("runs in float32" in warning.message for warning in warnings)


@on_every_target
@pytest.mark.parametrize("kind", [0, 1])
def test_matmul_bnb4(kind, target):
    settings = {"K": 25, "N": 7, "block_size": 16, "quant_type": kind}
    proto = node("com.microsoft.MatMulBnb4", "float[3,25]", codes(88), scales(11), **settings)
    assert_matches(proto, target)


def matmul_nbits(inner, bits, zero, columns=24):
    blocks = -(-inner // 32)
    zeros = {
        "default": None,
        "packed": codes(columns, -(-blocks * bits // 8)),
        "float": 8 + random(columns, blocks),
    }
    return node(
        "com.microsoft.MatMulNBits",
        *(f"float[2,3,{inner}]", codes(columns, blocks, 4 * bits), scales(columns, blocks)),
        *(zeros[zero], None, random(columns)),
        K=inner,
        N=columns,
        bits=bits,
        block_size=32,
    )


@on_every_target
@pytest.mark.parametrize(
    "form",
    [(64, 4, "default"), (80, 4, "packed"), (96, 4, "float"), (96, 8, "packed"), (96, 2, "packed")],
)
def test_matmul_nbits(form, target):
    assert_matches(matmul_nbits(*form), target)


@on_every_target
def test_matmul_nbits_in_float16(target):
    operands = "float16[3,256]", codes(64, 8, 16), scales(64, 8).astype(np.float16)
    assert_matches(node("com.microsoft.MatMulNBits", *operands, K=256, N=64, block_size=32), target)


@pytest.mark.parametrize("target", ["webnn", "ngraph"])
def test_four_bit_weights_stay_four_bits_in_the_file(target, tmp_path):
    proto = matmul_nbits(512, 4, "packed", 512)
    api.write(compiled(proto, f"onnx-to-{target}"), tmp_path, stem="model")
    assert max(path.stat().st_size for path in tmp_path.iterdir()) < 0.8 * 512 * 512


def test_matmul_nbits_leaves_its_weights_in_the_file(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(
        matmul_nbits(512, 4, "packed", 512).SerializeToString()
    )
    (op,) = (op for op in compiled(path).walk() if isinstance(op, onnx.DequantizeLinear))
    assert isinstance(constant(op.x).source, Span)


@on_every_target
@pytest.mark.parametrize(
    "table",
    [
        (nibbles(10, 48, kind=TensorProto.INT4), None),
        (codes(10, 24), None),
        (codes(10, 24), codes(10, 2)),
    ],
)
def test_gather_block_quantized(table, target):
    operands = table[0], "int32[2,3]", scales(10, 3), table[1]
    proto = node("com.microsoft.GatherBlockQuantized", *operands, block_size=16)
    assert_matches(proto, target, [[[0, 9, -1], [4, 4, -10]]])


BLOCKS = {
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 36),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
    "mxfp4": (32, 17),
}


@pytest.mark.parametrize("name", BLOCKS)
def test_packed_blocks_decode_as_in_the_reference_implementation(name):
    elements, length = BLOCKS[name]
    settings = {"format": f"gguf:{name}", "shape": [3, 2 * elements], "opset": 29}
    proto = node("DequantizePacked", f"uint8[{6 * length}]", **settings)
    raw = codes(6 * length)
    raw[raw & 0x7C == 0x7C] = 1  # no scale is infinite
    (actual,) = run(compiled(proto), {"x0": raw}, "numpy")
    np.testing.assert_array_equal(actual, ReferenceEvaluator(proto).run(None, {"x0": raw})[0])


def test_a_packed_format_that_needs_a_codebook_is_refused():
    proto = node("DequantizePacked", "uint8[66]", format="gguf:iq2_xxs", shape=[256], opset=29)
    assert "'gguf:iq2_xxs' is not supported" in refusal(proto, "ngraph")


@on_every_target
@pytest.mark.parametrize("rows", [7, 5])
@pytest.mark.parametrize("other", [(), (2, 1, 1)])
def test_the_scales_of_an_integer_product_come_in_either_order(rows, other, target):
    """onnxruntime's optimiser leaves them in the order in which the model multiplied them."""
    operands = f"uint8[2,{rows},16]", weights(16, 7), scales(7), scales(*other), U8(120)
    proto = node("com.microsoft.MatMulIntegerToFloat", *operands)
    assert_matches(proto, target, [codes(2, rows, 16)])
