"""An op remembers all the ONNX nodes that it stands for."""

import numpy as np
import pytest
from onnx import helper
from xdsl.dialects.builtin import FusedLoc
from xdsl.pattern_rewriter import RewritePattern

import pycomp
from pycomp.dialects import onnx
from pycomp.dialects.core import CompileError, ConstantOp, program
from pycomp.dialects.core.errors import Node
from pycomp.dialects.core.locations import fuse, location_of
from pycomp.passes.rewrite import Rules, sweep
from tests.support import assemble, compiled, model, random

CONV = model(
    "[conv] h = Conv(x, w) [norm] n = BatchNormalization(h, s, s, s, s) [act] y = Relu(n)",
    x="float[1,2,5,5]",
    w=random(2, 2, 3, 3),
    s=np.float32([1, 2]),
)


def names(module):
    """The names of each op's nodes, by the op's name."""
    found = {}
    for op in list(program.body(module).ops)[:-1]:
        if not isinstance(op, ConstantOp):
            found.setdefault(op.name, []).append([node.name for node in program.nodes_of(op)])
    return found


def test_a_layer_has_the_nodes_that_it_took_in_and_keeps_its_name(tmp_path):
    assert names(compiled(CONV, "onnx-to-ncnn"))["ncnn.Convolution"] == [["conv", "norm", "act"]]
    pycomp.write(compiled(CONV, "onnx-to-ncnn"), tmp_path, stem="m")
    layers = (tmp_path / "m.ncnn.param").read_text().splitlines()[2:]
    assert [line.split()[:2] for line in layers] == [["Input", "x"], ["Convolution", "conv"]]


@pytest.mark.parametrize("target", ["ncnn", "ngraph", "webnn", "onnx"])
def test_no_node_of_a_normalisation_is_lost(target):
    body = """m = ReduceMean(x, last) d = Sub(x, m) q = Mul(d, d) v = ReduceMean(q, last)
              e = Add(v, epsilon) r = Sqrt(e) n = Div(d, r) g = Mul(n, w) y = Add(g, w)"""
    proto = model(body, x="float[3,8]", last=np.int64([-1]), epsilon=np.float32(1e-5), w=random(8))
    ops = names(compiled(proto, f"onnx-to-{target}"))
    assert {name for lists in ops.values() for each in lists for name in each} >= set("mdqverngy")


def test_merged_ops_share_their_nodes():
    proto = model("a = Exp(x) b = Exp(x) y = Sub(a, b)", x="float[2]")
    assert names(compiled(proto, "merge-equal-ops"))["onnx.Exp"] == [["a", "b"]]


def test_ops_that_cancel_go_to_the_op_before_them():
    proto = model("e = Exp(x) a = Transpose(e) b = Transpose(a) y = Sin(b)", x="float[2,3]")
    found = names(compiled(proto, "optimize"))
    assert (sorted(found["onnx.Exp"][0]), found["onnx.Sin"]) == (["a", "b", "e"], [["y"]])


def test_a_node_that_the_target_needs_no_op_for_goes_to_a_neighbour():
    proto = model("c = Cast<to=1>(x) y = Exp(c)", x="bool[2]")
    found = names(compiled(proto, "onnx-to-ncnn"))
    assert found == {"ncnn.Input": [["x"]], "ncnn.Exp": [["y", "c"]]}


def test_the_layers_of_a_port_belong_to_it():
    proto = model("e = Exp(x) c = Cast<to=1>(ids) y = Add(e, c)", x="float[2]", ids="int64[2]")
    ops = program.body(compiled(proto, "onnx-to-ncnn")).ops
    ports = [program.nodes_of(op) for op in ops if op.name in ("ncnn.Input", "ncnn.Dequantize")]
    assert ports == [[Node("x", "input")], [Node("ids", "input")], [Node("ids", "input")]]


def test_a_plain_pattern_joins_nodes_too():
    class DropNeg(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            if isinstance(op, onnx.Abs) and isinstance(neg := op.operands[0].owner, onnx.Neg):
                rewriter.replace(op, onnx.Abs(neg.operands[0]))

    module, rules = compiled(model("n = Neg(x) y = Abs(n)", x="float[2]")), Rules()
    rules.add(DropNeg())
    sweep(rules, module)
    assert names(module) == {"onnx.Abs": [["y", "n"]]}


def test_a_refusal_names_all_the_nodes():
    proto = model("a = NonZero(x) b = NonZero(x) y = Add(a, b)", x="float[2]")
    with pytest.raises(CompileError, match=r"NonZero node 'a' \(fused with NonZero 'b'\)") as error:
        compiled(proto, "onnx-to-webnn")
    assert error.value.diagnostics[0].fused == (Node("b", "NonZero"),)


def test_a_long_chain_is_not_copied_at_each_step_and_prints_as_one_list():
    nodes = [
        helper.make_node("Transpose", [f"v{i}"], [f"v{i + 1}"], perm=[1, 2, 0]) for i in range(999)
    ]
    nodes.insert(0, helper.make_node("Exp", ["x"], ["v0"]))
    module = compiled(assemble(nodes, {"x": "float[2,3,4]"}, (), 21), "optimize")
    exp = program.body(module).first_op
    assert isinstance(exp.location, FusedLoc) and len(exp.location.locations) < 100
    assert (len(program.nodes_of(exp)), program.node_of(exp).name) == (1000, "v0")
    text = pycomp.to_text(module)
    assert text.count("fused") == 1
    assert names(pycomp.parse(text)) == names(module)


def test_any_name_survives_the_text():
    nodes = [Node('a"\n\\é]', "Conv"), Node("fused[", "")]
    module = compiled(model("y = Exp(x)", x="float[2]"))
    program.body(module).first_op.location = fuse(map(location_of, nodes))
    assert program.nodes_of(program.body(pycomp.parse(pycomp.to_text(module))).first_op) == nodes


@pytest.mark.parametrize(
    ("place", "found"),
    [
        ("fused[]", []),
        ('fused["f.py":1:2, "a"("Exp"), unknown]', ["a"]),
        ('fused[fused["a", "b"], "a"]', ["a", "b"]),
        ('fused<"why">["a", "b"]', ["a", "b"]),
    ],
)
def test_other_tools_fused_locations_are_read(place, found):
    text = pycomp.to_text(compiled(model("y = Exp(x)", x="float[2]")))
    module = pycomp.parse(text.replace('"y"("Exp")', place))
    assert names(pycomp.parse(pycomp.to_text(module))) == {"onnx.Exp": [found]}
