"""What a rule's author is told: wrong sizes, each attempt, and rules that never applied."""

import numpy as np
import onnx
import pytest

from pycomp.dialects.core import operand_orders, program, scalar
from tests.support import assert_matches, compiled, model, random

PRELUDE = """
from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import shape, supported
from pycomp.passes import to_ncnn
from pycomp.passes.rewrite import RulePass, Rules
"""
FOR_NCNN = """
rules = Rules(before=to_ncnn.lower)
@rules
def mine(op: onnx.Max, emit: to_ncnn.Lowerer):
    return emit(ncnn.BinaryOp(*{}, kind="max"))
"""
PASS = """
rules = Rules()
@rules
def mine(op: onnx.Relu, emit: onnx.Builder):
    {}
class Mine(RulePass):
    name = "mine"
    rules = rules
"""


def between_convolutions(sizes, other):
    body = "c = Conv(x, w)  g = Max(c, a)  y = Conv(g, w)"
    return model(body, x=f"float[{sizes}]", w=random(4, 4, 1), a=random(*other))


@pytest.mark.parametrize("other", [(1, 4, 1), (4, 1), (1,), (1, 1, 1)], ids=str)
@pytest.mark.parametrize("sizes", ["1,4,t", "n,4,t", "2,4,6"])
def test_aligned_operands_broadcast_rightly(folder, sizes, other):
    plugin = folder("mine.py", PRELUDE + FOR_NCNN.format("emit.aligned(op.a, op.b)"))
    x = random(1 if sizes[0] == "1" else 2, 4, 6)
    assert_matches(between_convolutions(sizes, other), "ncnn", [x], plugins=[plugin])


@pytest.mark.parametrize(
    ("sizes", "operand"), [("1,4,t", "emit[v]"), ("n,4,t", "emit.reshape(emit[v], shape(v))")]
)
def test_a_blob_of_another_open_size_is_refused(folder, command, sizes, operand):
    folder("mine.py", PRELUDE + FOR_NCNN.format(f"({operand} for v in op.operands)"))
    onnx.save(between_convolutions(sizes, (1, 4, 1)), "m.onnx")
    status, said = command("m.onnx", "--plugin=mine.py", "-p", "onnx-to-ncnn")
    assert status == 1
    assert "its size is" in said
    assert "mine.py:" in said


@pytest.mark.parametrize(
    ("result", "status", "words"),
    [
        ("emit.concat([op.input] * 2, 0)", 1, "its size is 2*n, not n"),
        ("emit.sum(op.input, [0])", 1, "its size is 1, not n"),
        (
            "emit.transpose(op.input, [1, 0])",
            0,
            "warning: Relu node 'y': the rule mine gave",
        ),
    ],
)
def test_a_value_of_another_open_size(folder, command, result, status, words):
    folder("mine.py", PRELUDE + PASS.format(f"return {result}"))
    onnx.save(model("y = Relu(x)", x="float[n,m]"), "m.onnx")
    got, said = command("m.onnx", "--plugin=mine.py", "-p", "mine")
    assert words in said
    assert got == status


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            "if shape(op.input) == (2,):\n        return",
            "at mine.py:11: if shape(op.input)",
        ),
        ("supported(False, 'needs an image')", "mine declined: needs an image"),
        ("return emit.max(op.input, 0)", "mine applied"),
    ],
)
def test_print_rules_says_why_on_one_node(folder, command, body, words):
    folder("mine.py", PRELUDE + PASS.format(body))
    onnx.save(model("a = Relu(x)  y = Relu(a)", x="float[2]"), "m.onnx")
    arguments = "m.onnx", "--plugin=mine.py", "-p", "mine,onnx-to-ncnn", "--print-rules"
    said = command(*arguments, "y")[1]
    assert words in said
    assert "mine: onnx.Relu of the Relu node 'y'" in said
    assert "lower-to-ncnn: onnx." in said
    assert "mine: onnx.Relu of the Relu node 'a'" not in said
    assert "mine: onnx.Relu of the Relu node 'a'" in command(*arguments)[1]
    assert "there is no node 'z'" in command(*arguments, "z")[1]


@pytest.mark.parametrize(
    ("graph", "pipeline", "note"),
    [
        ("y = Relu(x)", "mine", "it declined 1 op; --print-rules shows why"),
        ("y = Neg(x)", "mine", "no onnx.Relu reached it"),
        ("y = Neg(x)", "onnx-to-ncnn", "no onnx.Max reached it"),
        ("n = Neg(x)  y = Max(x, n)", "onnx-to-ncnn", None),
        ("y = Neg(x)", "onnx-to-webnn", None),
    ],
)
def test_a_rule_that_could_have_applied_and_did_not_gets_a_note(
    folder, command, graph, pipeline, note
):
    folder("mine.py", PRELUDE + PASS.format("pass") + FOR_NCNN.format("emit.aligned(op.a, op.b)"))
    onnx.save(model(graph, x="float[2]"), "m.onnx")
    said = command("m.onnx", "--plugin=mine.py", "-p", pipeline)[1]
    notes = [line for line in said.splitlines() if "never applied" in line]
    assert notes == ([f"note: the rule mine never applied: {note}"] if note else [])


def last_op(graph, x="float[2]", **constants):
    return program.body(compiled(model(graph, x=x, **constants))).last_op.prev_op


@pytest.mark.parametrize(("name", "kind"), [("float", np.float32), ("float16", np.float16)])
@pytest.mark.parametrize("written", [0.044715, (2 / np.pi) ** 0.5, -1e-3])
def test_a_scalar_equals_what_rounds_to_it(name, kind, written):
    held = kind(written)
    number = scalar(last_op("y = Mul(x, c)", f"{name}[2]", c=np.array(held)).b)
    assert number == written
    assert written == number == float(held) == float(number)
    assert (number != written) is False
    assert number != float(np.nextafter(held, kind(1)))
    assert number not in (None, 0, 1e300, float("nan"))
    assert (np.ones(2, kind) * number).dtype == (kind(1) * number).dtype == kind


def test_zero_infinity_and_integers_are_compared_exactly():
    for held, other in [(0, 1e-60), (np.inf, 1e60), (2**24, 2**24 + 1)]:
        number = scalar(last_op("y = Pow(x, c)", c=np.array(held, np.float32)).b)
        assert number == held
        assert number != other


@pytest.mark.parametrize(("op_type", "count"), [("Mul", 2), ("Max", 2), ("Sub", 1), ("Less", 1)])
def test_only_commutative_ops_have_two_orders(op_type, count):
    op = last_op(f"y = {op_type}(x, c)", c=2.0)
    assert operand_orders(op) == [(op.a, op.b), (op.b, op.a)][:count]
