"""The way to `mlir-opt` and back: the generic form, aliases, `dense<...>` and split files."""

import re
from pathlib import Path

import numpy as np
import pytest
from xdsl.parser import Parser

import pycomp
from pycomp.compiler.plugins.registry import make_context
from pycomp.dialects.core import constant, program

SAMPLES = Path(__file__).with_name("mlir_opt")


def described(module):
    """All but the positions that mlir-opt gives to ops without a location."""
    return re.sub(r' loc\("<stdin>":\d+:\d+\)', "", pycomp.to_text(module))


@pytest.mark.parametrize("name", ["custom.mlir", "generic.mlir"])
def test_what_mlir_opt_prints_comes_back(name):
    original = pycomp.load(SAMPLES / "source.mlir")
    assert described(pycomp.load(SAMPLES / name)) == described(original)


@pytest.mark.parametrize("flags", [["--print-op-generic"], ["--emit", "mlir-generic"]])
def test_the_generic_form_is_printed_and_saved(pycomp_command, flags):
    printed = pycomp_command(SAMPLES / "source.mlir", *flags)[1]
    assert printed.startswith('"builtin.module"() <{sym_name = "demo"}> ({\n  "func.func"() <{')
    assert not re.search(r'[^"](onnx|func)\.\w', printed)
    pycomp_command(SAMPLES / "source.mlir", *flags, "-o", "saved.mlir")
    assert Path("saved.mlir").read_text("utf-8") == printed


def returning(value, type, location=""):
    return f"""func.func @main() -> {type} {{
      %c = onnx.Constant() {{value = {value}}} : {type} {location}
      return %c : {type}
    }}"""


@pytest.mark.parametrize(
    "parse", [pycomp.parse, lambda text: Parser(make_context(), text).parse_module()]
)
@pytest.mark.parametrize(
    ("literal", "type", "expected"),
    [  # as mlir-opt 19 prints or reads these values
        ("[[1.5], [-2.000000e+00]]", "2x1xf32", [[1.5], [-2]]),
        ("1.000000e+00", "3xf32", [1, 1, 1]),
        ('"0x0000803f"', "3xf32", [1, 1, 1]),
        ("3.40282347E+38", "f32", np.finfo("f4").max),
        ("0xFF800000", "1xf32", [-np.inf]),
        ("[0x7FC0, 1.000980e-01]", "2xbf16", [np.nan, 0.10009765625]),
        ('"0xC07FCD3D"', "2xbf16", [np.nan, 0.10009765625]),
        ('"0xFF01"', "2xi8", [-1, 1]),
        ('"0x0F01"', "2xi4", [-1, 1]),
        ("[true, false, true]", "3xi1", [1, 0, 1]),
        ('"0x05"', "3xi1", [1, 0, 1]),
        ('"0x0F01"', "9xi1", [1, 1, 1, 1, 0, 0, 0, 0, 1]),
        ('"0xFF"', "20xi1", [1] * 20),
        ("", "2x0xf32", [[], []]),
    ],
)
def test_dense_constants(parse, literal, type, expected):
    module = parse(returning(f"dense<{literal}> : tensor<{type}>", f"tensor<{type}>"))
    found = constant(program.outputs(module)[0].value).array()
    np.testing.assert_array_equal(found.astype("f8"), np.array(expected, "f8"), strict=True)


def test_a_dense_constant_by_its_alias():
    text = "#w = dense<[3, 4]> : tensor<2xi64>\n" + returning("#w", "tensor<2xi64>")
    assert pycomp.run(pycomp.parse(text), {})["output0"].tolist() == [3, 4]


@pytest.mark.parametrize(
    ("literal", "words"),
    [
        ("[1, 2, 3]", "has 2 elements"),
        ("", "has 2 elements"),
        ("1.5", "1.5 is not a value of int8"),
        ('"0x010203"', "4 hexadecimal digits"),
    ],
)
def test_a_dense_constant_must_fit_its_type(literal, words):
    with pytest.raises(pycomp.CompileError, match=rf"<text>:2:37: .*{words}"):
        pycomp.parse(returning(f"dense<{literal}> : tensor<2xi8>", "tensor<2xi8>"))


def located(location, aliases):
    return returning("dense<1> : tensor<i8>", "tensor<i8>", f"loc({location})") + aliases


@pytest.mark.parametrize(
    ("location", "aliases", "printed"),
    [
        ('"a"(#b)', "#b = loc(unknown)", 'loc("a")'),
        ('fused<"why">[#a, "b"]', '#a = loc("a"("Add"))', 'loc(fused["a"("Add"), "b"])'),
        ('callsite(#a at "f":1:2 to :9)', '#a = loc("a")', 'loc(callsite("a" at "f":1:2))'),
        ('"f":1:2 to 3:4', "", 'loc("f":1:2)'),
    ],
)
def test_locations(location, aliases, printed):
    assert f"tensor<i8> {printed}\n" in pycomp.to_text(pycomp.parse(located(location, aliases)))


@pytest.mark.parametrize(
    ("aliases", "words"),
    [
        ("", "there is no location #a"),
        ('#a = loc("x"(#a))', "#a is defined by itself"),
        ('#a = loc("x") #a = loc("y")', "#a is defined twice"),
        ('#a = loc("f":1.5:2)', "expected the number of a line"),
    ],
)
def test_a_wrong_location_is_refused(aliases, words):
    with pytest.raises(pycomp.CompileError, match=words):
        pycomp.parse(located("#a", aliases))


def test_each_section_of_a_split_file_is_compiled_alone(pycomp_command):
    good, bad = (returning(f"dense<{n}> : tensor<i8>", "tensor<i8>") for n in (7, 700))
    Path("m.mlir").write_text("\n// -----\n".join(["// Only a comment", good, bad, good]))
    status, out, err = pycomp_command("m.mlir", "--split-input-file", "-p", "onnx-to-ngraph")
    first, second, third = out.split("// -----\n")
    assert (status, second, third) == (1, "", first)
    assert "ngraph.Const" in first
    assert "m.mlir:9:37: 700 is not a value" in err
    assert pycomp_command("m.mlir", "--split-input-file", "-o", "out")[0] == 2
    Path("m.mlir").write_text(f"{good}\n// -----\n{good}")
    assert "--split-input-file" in pycomp_command("m.mlir")[2]
