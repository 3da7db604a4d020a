import pytest
from xdsl.pattern_rewriter import PatternRewriteWalker

from pycomp import CompileError
from pycomp.dialects import onnx
from pycomp.dialects.core import program, supported
from pycomp.dialects.core.errors import Node
from pycomp.passes.rewrite import Rule, Rules, sweep
from pycomp.passes.rewrite.rules import RuleError
from tests.support import compiled, model, op_names, random, refusal


def negation():
    return compiled(model("y = Neg(x)", x="float[2,3]"))


def negate_by_product(op: onnx.Neg, emit: onnx.Builder):
    return emit.mul(op.input, -1)


def rules_of(*functions):
    rules = Rules()
    for function in functions:
        rules(function)
    return rules


def test_a_rule_is_a_pattern_that_xdsls_walker_runs():
    PatternRewriteWalker(Rule(negate_by_product)).rewrite_module(module := negation())
    assert op_names(module) == ["onnx.Mul"]


def test_new_ops_are_revisited_and_remember_their_node():
    def divide(op: onnx.Mul, emit: onnx.Builder):
        return emit.div(op.a, op.b)

    sweep(rules_of(divide, negate_by_product), module := negation())
    assert op_names(module) == ["onnx.Div"]
    assert program.node_of(program.outputs(module)[0].value.op) == Node("y", "Neg")


def test_a_rule_that_declines_late_leaves_nothing_behind():
    def hesitant(op: onnx.Neg, emit: onnx.Builder):
        emit(onnx.Abs(op.input))
        supported(False, "not today")

    assert not sweep(rules_of(hesitant), module := negation())
    assert op_names(module) == ["onnx.Neg"]


def test_a_rule_that_changes_a_type_fails_by_name():
    def flatten(op: onnx.Neg, emit: onnx.Builder):
        return emit.reshape(op.input, [6])

    with pytest.raises(RuleError, match=r"flatten gave float32\[6\] for float32\[2, 3\]"):
        sweep(rules_of(flatten), negation())


def test_a_rule_that_never_ends_is_stopped_by_name():
    def again(op: onnx.Neg, emit: onnx.Builder):
        return emit(onnx.Neg(op.input))

    with pytest.raises(CompileError, match="last by the rule again"):
        sweep(rules_of(again), negation())


def test_equal_ops_merge_whatever_their_nodes():
    proto = model("a = Relu(x) b = Relu(x) y = Mul(a, b)", x="float[2]")
    assert op_names(compiled(proto, "merge-equal-ops")) == ["onnx.Relu", "onnx.Mul"]


def test_random_nodes_do_not_merge():
    proto = model("a = RandomNormalLike(x) b = RandomNormalLike(x)", x="float[2]")
    assert op_names(compiled(proto, "merge-equal-ops")).count("onnx.RandomNormalLike") == 2


def test_weights_fold():
    proto = model(
        "t = Transpose(w) s = Mul(t, k) y = Add(x, s)", x="float[64,64]", w=random(64, 64), k=2.0
    )
    assert op_names(compiled(proto, "fold-constants")) == ["onnx.Add"]


def test_folding_does_not_blow_a_constant_up():
    proto = model("y = Expand(k, sizes)", k=2.0, sizes=[1000, 1000])
    assert op_names(compiled(proto, "fold-constants")) == ["onnx.Expand"]


@pytest.mark.parametrize("target", ["webnn", "ngraph", "ncnn"])
def test_a_lowering_reports_every_unsupported_node_and_not_those_that_follow(target):
    proto = model("a = acme.Foo(x) b = acme.Bar(x) y = Add(a, b)", x="float[2]")
    words = refusal(proto, target)
    assert "Foo node 'a'" in words
    assert "Bar node 'b'" in words
    assert "Add" not in words
