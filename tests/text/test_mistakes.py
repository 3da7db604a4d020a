"""A mistake in typed text is shown where it is, and damaged text never ends in a traceback."""

from io import StringIO

import pytest
from xdsl.printer import Printer

from pycomp.compiler.formats.mlir import print_module
from pycomp.dialects.core import CompileError
from tests.text import demo
from tests.text.damage import damaged
from tests.text.test_round_trip import NESTED

PROGRAM = """func.func @main(%x: tensor<2xf32> {{pycomp.name = "x"}}) -> tensor<2xf32> {{
  {}
  func.return %x : tensor<2xf32>
}}"""


def data(spelling):
    return f"%0 = pycomp.constant() {{value = #pycomp.data<{spelling}>}} : tensor<2xi8>"


def refusal(text):
    with pytest.raises(CompileError) as caught:
        demo.parse(text, filename="a.mlir")
    return str(caught.value)


@pytest.mark.parametrize(
    ("line", "words"),
    [  # § is where the caret belongs
        ("%0 = demo.mark(%x §%x) : tensor<2xf32>", "expected ')', ','"),
        ("%0 = demo.mark(§%y) : tensor<2xf32>", "%y is not defined"),
        ("%0 = demo.mark(§%0) : tensor<2xf32>", "%0 is not defined"),
        ("§%x = demo.mark(%x) : tensor<2xf32>", "defined twice"),
        ("%0 = §demo.Mark(%x) : tensor<2xf32>", "Did you mean demo.mark?"),
        ("%0 = §acme.mark(%x) : tensor<2xf32>", "--plugin"),
        ("%0 = §demo.mark(%x)", "expected a type for each result"),
        ("%0 = §demo.mark(%x) : tensor<3xf32>", "gives float32[2]"),
        ("%0 = §demo.mark() : tensor<2xf32>", "needs the operand 'x'"),
        ("%0 = §demo.mark(%x) {cuont = 1} : tensor<2xf32>", "has no attribute 'cuont'"),
        ('%0 = §demo.mark(%x) {count = "1"} : tensor<2xf32>', "count must be an integer"),
        ("%0 = demo.mark(%x) {count = 1, §count = 2} : tensor<2xf32>", "given twice"),
        ("%0 = demo.mark(%x) {count = §9223372036854775808} : tensor<2xf32>", "64 bits"),
        ("%0 = demo.mark(%x) {label = §edge} : tensor<2xf32>", "double quotes"),
        ('%0 = demo.mark(%x) {label = §"edge} : tensor<2xf32>', "not closed"),
        ("%0 = demo.mark(%x) : tensor§<2xf32", "expected a '>'"),
        ("%0 = demo.mark(%x) : tensor<2x§float>", "type"),
        ('%0 = demo.mark(%x) : tensor<?xf32, #pycomp.dims<§"a b">>', "single quotes"),
        ('%0 = demo.mark(%x) : §tensor<?x?xf32, #pycomp.dims<"n">>', "for each '?'"),
        ("%0 = §demo.repeat(%x) : tensor<2xf32>", "needs these regions, in order: body"),
        ('%0 = "demo.mark"(§%x) : (tensor<2xi8>) -> tensor<2xf32>', "not tensor<2xi8>"),
        ("§demo.yield()", "must be the last op"),
        (data("tensor<2xi8>, §[1, 2, 3]"), "has 2 elements"),
        (data("tensor<2xi8>, §[1, 200]"), "200 is not a value of int8"),
        (data("tensor<2xi8>, §[1, 2.5]"), "2.5 is not a value of int8"),
        (data("tensor<2xf16>, §[1, 1.0e9]"), "is not a value of float16"),
        (data('tensor<2xi8>, §"0x01"'), "4 hexadecimal digits"),
        (data("§tensor<?xi8>, [1, 2]"), "fixed sizes"),
        (data("tensor<2xi8>, §slice[0, 1, 3](<tensor<2xi8>, 1>)"), "must lie inside"),
    ],
)
def test_a_mistake_is_shown_by_line_column_and_caret(line, words):
    message = refusal(PROGRAM.format(line.replace("§", "")))
    assert message.startswith(f"a.mlir:2:{line.index('§') + 3}: ")
    assert words in message
    excerpt, caret = message.splitlines()[1:3]
    assert excerpt[caret.index("^") :].startswith(line.partition("§")[2][:5])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "must hold one func.func"),
        (PROGRAM.format("")[:-1], "but the text ends"),
        (PROGRAM.format("") * 2, "a program is one func.func"),
        ("func.func @main() {}", "must end in func.return"),
        (PROGRAM.format("").replace('"x"', "3"), "needs a string for pycomp.name"),
        (PROGRAM.format("").replace("-> tensor<2", "-> tensor<3"), "the types that the function"),
        ("module attributes {pycomp.version = 2} { what.ever() }", "has format 2"),
        (PROGRAM.format("demo.yield() {a = " + "[" * 5000 + "]" * 5000 + "}"), "too deeply"),
        (PROGRAM.format("demo.repeat() body {" * 99 + "}" * 99), "more than 64 deep"),
    ],
    ids=range(9),
)
def test_what_is_no_program_is_refused(text, words):
    assert words in refusal(text)


@pytest.mark.parametrize("generic", [False, True])
def test_damaged_text_is_refused_or_is_a_program(generic):
    recipe = "transpose[1, 0](<tensor<2x1xi8>, pad[1, 0](<tensor<1xi8>, [3]>)>)"
    sized = '%s2 = demo.mark(%x) {sizes = #pycomp.dims<"2*n", 3>} : tensor<2xf32>'
    text = NESTED.replace("%r:2", f"{data(f'tensor<2xi8>, {recipe}')}\n{sized}\n%r:2")
    if generic:
        Printer(stream := StringIO(), print_generic_format=True).print_op(demo.parse(text))
        text = stream.getvalue()
    refused = 0
    for variant in damaged(text, 1000):
        try:
            printed = print_module(demo.parse(variant))
        except CompileError:
            refused += 1
        else:
            assert print_module(demo.parse(printed)) == printed
    assert 500 < refused < 1000
