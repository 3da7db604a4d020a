"""Text means what it means to MLIR and to ONNX, or is refused."""

import numpy as np
import pytest
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError, VerifyException

import pycomp
from pycomp.compiler.plugins.registry import make_context
from pycomp.dialects.core import program
from pycomp.dialects.core.errors import collect_warnings

T = "tensor<2x2xf32>"
X = np.float32([[1, -2], [3, 4]])


def text(op):
    return f"func.func @main(%x: {T}) -> {T} {{\n%y = {op}\nfunc.return %y : {T}\n}}"


def generic(name, attributes, operands=1):
    uses, types = (", ".join([each] * operands) for each in ("%x", T))
    return text(f'"{name}"({uses}) {attributes} : ({types}) -> {T}')


def custom(name, attributes, operands=1):
    return text(f"{name}({', '.join(['%x'] * operands)}) {attributes} : {T}")


def result(source):
    (array,) = pycomp.run(pycomp.parse(source), [X]).values()
    return array


def constant(type, value):
    source = f"""func.func @main() -> tensor<{type}> {{
      %y = onnx.Constant() {{value = #pycomp.data<tensor<{type}>, {value}>}} : tensor<{type}>
      func.return %y : tensor<{type}>
    }}"""
    return program.body(pycomp.parse(source)).first_op.value


@pytest.mark.parametrize("attributes", ["{trans_b = 1 : si64}", "<{trans_b = true}>"])
def test_a_field_is_honoured_in_either_place_of_the_generic_form(attributes):
    assert np.array_equal(result(generic("onnx.Gemm", attributes, 2)), X @ X.T)


def test_so_are_the_positions_of_absent_operands():
    source = f"""func.func @main(%x: {T}) -> {T} {{
      %c = onnx.Constant() {{value = #pycomp.data<tensor<f32>, 2.0>}} : tensor<f32>
      %y = "onnx.Clip"(%x, %c) {{absent = [1]}} : ({T}, tensor<f32>) -> {T}
      func.return %y : {T}
    }}"""
    assert np.array_equal(result(source), np.minimum(X, 2))


MISREAD = [
    (generic("onnx.Gemm", "{transB = 1 : si64}", 2), "its attribute 'trans_b'"),
    (generic("webnn.clamp", "{minValue = 0.0}"), "its attribute 'min_value'"),
    (generic("onnx.Clip", "{min = 0.0}"), "would ignore"),
    (custom("onnx.Softmax", "{axis = 1} attributes {axis = 0}"), "would ignore 'axis'"),
    (custom("onnx.Softmax", "{axis = true}"), "must be an integer"),
    (custom("onnx.Softmax", "{axis = 18446744073709551615 : ui64}"), "must be an integer"),
    (custom("onnx.Gemm", "{trans_b = 2}", 2), "must be true or false"),
    (custom("onnx.LeakyRelu", "{alpha = true}"), "must be a number"),
    (custom("onnx.LeakyRelu", "{alpha = 0x3F000000}"), "need its type"),
    (custom("onnx.LeakyRelu", "{alpha = -0x3F000000 : f32}"), "no sign"),
    (custom("onnx.LeakyRelu", "{alpha = 0x3F000000 : f16}"), "out of range"),
    (custom("onnx.LeakyRelu", "{alpha = 1.0e999}"), "does not fit"),
]


@pytest.mark.parametrize(("source", "words"), MISREAD, ids=[words for _, words in MISREAD])
def test_what_would_be_misread_is_refused_by_both_parsers(source, words):
    with pytest.raises(pycomp.CompileError, match=words):
        pycomp.parse(source)
    with pytest.raises((ParseError, VerifyException), match=words):
        Parser(make_context(), source).parse_module().verify()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (generic("onnx.Softmax", "<{axis = 1}> {axis = 0}"), "axis is given twice"),
        (generic("onnx.Add", "{broadcast = 1}", 2), "ONNX's attribute 'broadcast'"),
        (generic("onnx.LeakyRelu", "{alpha = 0x3F000000}"), "need its type"),
        (custom("onnx.LeakyRelu", "{alpha = 1.0e40 : f32}"), "<text>:2:"),
    ],
    ids=range(4),
)
def test_more_that_would_be_misread(source, words):
    with pytest.raises(pycomp.CompileError, match=words):
        pycomp.parse(source)


def test_an_unknown_attribute_is_kept_and_warned_of_unless_it_has_a_dot():
    source = generic("onnx.LeakyRelu", "{alhpa = 0.5, my.note = 1}")
    with collect_warnings() as warnings:
        module = pycomp.parse(source.replace(f"%x: {T}", f'%x: {T} {{name = "image"}}'))
    on_port, on_op = map(str, warnings)
    assert "func.func has no attribute 'name'" in on_port
    assert on_op.startswith("<text>:2:") and "Did you mean 'alpha'?" in on_op
    assert "alhpa = " in pycomp.to_text(module)


def test_a_float_attribute_may_be_given_as_its_bits():
    source = custom("onnx.LeakyRelu", "{alpha = 0x3F000000 : f32}")
    assert np.array_equal(result(source), np.where(X < 0, X / 2, X))


@pytest.mark.parametrize(
    ("type", "value", "expected"),
    [
        ("f32", "0xFF800000", -np.inf),
        ("3xf32", "[0x3F800000, 2, 0.5]", [1, 2, 0.5]),
        ("2xf16", "0xC000", [-2, -2]),
        ("bf16", "0x3F80", 1),
        ("f64", "0x4000000000000000", 2),
        ("3xf4E2M1FN", "[0x7, 0xA, 1.0]", [6, -1, 1]),
        ("2xi32", "[0x10, -0x10]", [16, -16]),
        ("ui64", "0xFFFFFFFFFFFFFFFF", 2**64 - 1),
        ("0xi64", "[]", []),
    ],
)
def test_hexadecimal_elements_are_the_bits_of_floats(type, value, expected):
    assert constant(type, value).array().tolist() == expected


def test_the_payload_of_a_nan_is_kept():
    assert constant("f32", "0x7F800001").tobytes() == bytes.fromhex("0100807f")


@pytest.mark.parametrize(
    ("type", "value"),
    [
        ("f16", "0xFF800000"),
        ("f32", "-0x3F800000"),
        ("f32", "1.0e999"),
        ("i8", "0x100"),
        ("i4", "8"),
        ("ui8", "-1"),
        ("i1", "2"),
        ("i64", "9223372036854775808"),
    ],
)
def test_an_element_beyond_its_type_is_refused(type, value):
    with pytest.raises(pycomp.CompileError, match=r"is not|does not fit"):
        constant(type, value)
