"""Seeded properties: what is printed reads back as it was, by our parser and by xDSL's."""

import io
import math
import random
import struct

import numpy as np
import pytest
from xdsl.printer import Printer

from pycomp.compiler.formats.mlir import print_module
from pycomp.dialects.core import FLOAT32, TensorData, dims, program, shape, symbol, tensor
from pycomp.dialects.core.dtypes import DTYPES, STRING
from pycomp.dialects.core.errors import Node
from pycomp.dialects.core.locations import location_of
from pycomp.dialects.core.steps import STEPS
from pycomp.dialects.core.syntax_data import REBUILDERS
from tests.text import demo

both_parsers = pytest.mark.parametrize("parse", [demo.parse, demo.parse_with_xdsl])
NAMES = ["", " ", "a b", "x\ny", 'say "hi"', "back\\slash", "</script>", "__proto__", "a>b", "//"]
NAMES += ["%0", "none", "lambda", "min", "it's", "\0", "\x7f", "\u2028", "名前", 'é"\\', "😀", "?"]


def again(module, parse=demo.parse):
    printed = print_module(module)
    parsed = parse(printed)
    if parse is demo.parse:
        assert print_module(parsed) == printed
    return parsed


def first_op(module):
    return program.body(module).first_op


@both_parsers
@pytest.mark.parametrize("element", [each for each in DTYPES if each is not STRING], ids=str)
def test_constants_keep_every_bit(element, parse):
    rng = random.Random(element.code)
    shapes = [(), (0,), (2, 0, 3), (16,), (17,), (5, 300), *[(3,), (2, 4)] * 10]
    values = [
        TensorData(element, s, rng.randbytes(element.byte_length(math.prod(s)))) for s in shapes
    ]
    found = demo.constants(again(demo.returning(*values), parse))
    assert [(d.dtype, d.shape, d.tobytes()) for d in found] == [
        (d.dtype, d.shape, d.tobytes()) for d in values
    ]


@pytest.mark.parametrize("element", [each for each in DTYPES if each.is_float], ids=str)
def test_the_ends_of_a_float_type_read_back(element):
    ends = TensorData.of([*element.bounds, np.inf, -np.inf, np.nan, -0.0], element)
    assert demo.constants(again(demo.returning(ends))) == [ends]


def test_short_constants_are_readable():
    data = TensorData.of([0.1, -0.0, 1e-5, np.inf, np.nan], FLOAT32)
    assert "[0.1, -0.0, 1.0e-05, inf, nan]" in print_module(demo.returning(data))


@both_parsers
def test_attributes_keep_their_values(parse):
    rng = random.Random(0)
    numbers = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(200)]
    numbers += [0.0, -0.0, math.inf, -math.inf, math.nan, 1e22, 5e-324, 3.0]
    settings = {"count": -(2**63), "flag": True, "to": STRING, "sizes": (symbol("n") + 1, -1)}
    module = demo.marked(tensor(FLOAT32, [2]), numbers=tuple(numbers), **settings)
    op = first_op(again(module, parse))
    assert [number.hex() for number in op.numbers] == [number.hex() for number in numbers]
    assert settings.items() <= op.settings().items()


@pytest.mark.parametrize("name", NAMES)
def test_names_of_any_spelling_survive(name):
    module = demo.marked(tensor(FLOAT32, [symbol(name + "n")]), label=name)
    first_op(module).location = location_of(Node(name, "Op"))
    ports = [port._replace(name=name) for port in program.inputs(module)]
    program.set_ports(module, ports, program.outputs(module))
    parsed = again(module)
    op = first_op(parsed)
    assert (op.label, program.node_of(op)) == (name, Node(name, "Op"))
    assert program.inputs(parsed)[0].name == name
    assert name.startswith("?") or shape(op.result) == (symbol(name + "n"),)


def random_size(rng, depth):
    if depth == 0:
        return rng.choice([rng.randint(1, 9), symbol(rng.choice(["n", "h", "a b", "class"]))])
    a, b = random_size(rng, depth - 1), random_size(rng, rng.randrange(depth))
    divisor = rng.choice([2, 3, symbol("h")])
    return rng.choice([a + b, a - b, a * b, a // divisor, dims.minimum(a, b), dims.maximum(a, b)])


@both_parsers
def test_symbolic_sizes_stay_the_same_expressions(parse):
    rng = random.Random(1)
    sizes = tuple(random_size(rng, 3) for _ in range(300))
    assert first_op(again(demo.marked(tensor(FLOAT32, []), sizes=sizes), parse)).sizes == sizes


def test_text_does_not_depend_on_the_serial_numbers_of_unknown_sizes():
    def printed(a, b):
        return print_module(demo.marked(tensor(FLOAT32, [symbol(a), symbol(b) + symbol(a)])))

    assert printed("?9", "?10") == printed("?31", "?7") == printed("?1", "?2")


def test_sizes_without_names_are_all_different():
    module = demo.parse("""
        func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>,
                        %c: tensor<?xf32, #pycomp.dims<"'?123456'">>) { return }""")
    assert len({shape(port.value) for port in program.inputs(again(module))}) == 3


W = TensorData.of(np.random.default_rng(0).normal(size=(40, 50)), FLOAT32)
RECIPES = {
    "cast": W.astype(next(each for each in DTYPES if each.name == "float64")),
    "add": W + np.arange(50),
    "subtract": W - 1,
    "multiply": (W * W).reshape([2000]),
    "divide": W / 3,
    "clip": W.clip(-1, 1),
    "transpose": W.transpose([1, 0]),
    "slice": W.slice(1, 3, 45),
    "take": W.take(np.arange(30)[::-1], 0),
    "repeat": W.repeat(2, 1),
    "concat": TensorData.concat([W, W.slice(1, 0, 2)], 1),
    "pad": W.pad([(1, 0), (2, 3)]),
    "matmul": W @ W.transpose([1, 0]),
}


def test_every_deferred_step_can_be_read():
    assert REBUILDERS.keys() == STEPS.keys()


@both_parsers
@pytest.mark.parametrize("step", RECIPES)
def test_deferred_constants_stay_deferred(step, parse):
    (found,) = demo.constants(again(demo.returning(RECIPES[step]), parse))
    assert found.source.step == step
    np.testing.assert_array_equal(found.array(), RECIPES[step].array(), strict=True)


NESTED = """
func.func @main(%x: tensor<2xf32>, %s: !pycomp.opaque<"seq(tensor(float))">, %u: tensor<*xi1>)
    -> tensor<2xf32> {
  %r:2 = demo.repeat(%x) attributes {a.b = [1 : i8, {deep}]} : tensor<2xf32>, tensor<2xf32> body {
  ^bb0(%carried: tensor<2xf32>):
    %m = demo.mark(%carried, none, %x) {number = 1 : f32} : tensor<2xf32> loc("m"("Mark"))
    demo.yield(%m, %x)
  } loc("file.py":3:4)
  func.return %r#1 : tensor<2xf32>
}"""


@both_parsers
@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("ours_first", [False, True])
def test_xdsl_and_pycomp_read_what_the_other_prints(parse, generic, ours_first):
    module = (demo.parse if ours_first else demo.parse_with_xdsl)(NESTED)
    stream = io.StringIO()
    Printer(stream, print_generic_format=generic, print_debuginfo=True).print_op(module)
    assert print_module(parse(stream.getvalue())) == print_module(demo.parse(NESTED))


def test_an_operand_left_out_keeps_its_place():
    mark = next(op for op in again(demo.parse(NESTED)).walk() if isinstance(op, demo.Mark))
    assert mark.low is None
    assert mark.high is not None


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", ' // "a <comment\n'),
        lambda text: text.replace("\n", " "),
        lambda text: text.replace(",", "\t,\n").replace("<", " < ").replace("(%", " ( %"),
        lambda text: f"module {{{text.replace('func.return', 'return')}}}",
        lambda text: "!t = tensor<2xf32>" + text.replace("tensor<2xf32>", "!t"),
    ],
)
def test_free_spelling_means_the_same(retype):
    assert print_module(demo.parse(retype(NESTED))) == print_module(demo.parse(NESTED))
