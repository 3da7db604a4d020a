"""Nodes that a plugin has an op for, or nearly has."""

import numpy as np
import onnx
import pytest
from onnx import helper

import pycomp
from pycomp.testing import assert_same_results
from tests.support import compiled, model, op_names

GAIN = """
from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import Value
from pycomp.passes import to_ncnn
from pycomp.passes.decompose import decompose
from pycomp.passes.rewrite import Rules

class Gain(onnx.OnnxOp):
    name = "acme.Gain"
    domain = "com.acme"
    x: Value
    gain_factor: float = 1.0
    times: int = 1
    def infer(self):
        return self.x.type

rules = Rules(before=decompose)
@rules
def spelled(op: Gain, emit: onnx.Builder):
    return emit.mul(op.x, op.gain_factor * op.times)
"""
TO_NCNN = ["m.onnx", "--plugin=acme.py", "-p", "onnx-to-ncnn", "-o", "out"]


def save(op_type="Gain", domain="com.acme", **attributes):
    x, y = (helper.make_tensor_value_info(name, 1, ["n", 3]) for name in "xy")
    nodes = [helper.make_node(op_type, ["x"], ["y"], "gain", domain=domain, **attributes)]
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid("com.acme", 1)]
    graph = helper.make_graph(nodes, "g", [x], [y])
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), "m.onnx")


def gain():
    (y,) = pycomp.run("m.onnx", [np.ones((2, 3), np.float32)], plugins="acme.py").values()
    return y[0, 0]


@pytest.mark.parametrize("domain", ["", "ai.onnx"])
def test_an_op_of_the_default_domain(folder, command, domain):
    folder("acme.py", GAIN.replace("com.acme", domain))
    save(domain="", gain_factor=3.0)
    assert gain() == 3
    assert pycomp.validate("m.onnx", plugins="acme.py") == []
    assert command("m.onnx", "--plugin=acme.py", "-o", "out")[0] == 0
    (written,) = onnx.load("out/m.onnx").graph.node
    assert (written.domain, written.op_type) == ("", "Gain")


def test_an_op_that_states_no_domain_takes_no_standard_node(folder):
    folder("acme.py", GAIN.replace('domain = "com.acme"', "").replace("acme.Gain", "acme.Relu"))
    module = pycomp.load(model("y = Relu(x)", x="float[2]"), plugins="acme.py")
    assert op_names(module) == ["onnx.Relu"]


@pytest.mark.parametrize("field", ["gain_factor", "gainFactor", "GAIN_FACTOR_"])
@pytest.mark.parametrize("attribute", ["gainFactor", "gain-factor", "Gain.Factor", "gain_factor"])
def test_any_spelling_is_read_and_written_back(folder, command, field, attribute):
    folder("acme.py", GAIN.replace("gain_factor", field))
    save(**{attribute: 3.0})
    assert gain() == 3
    assert command("m.onnx", "--plugin=acme.py", "--emit=mlir", "-o", ".")[0] == 0
    assert command("m.mlir", "--plugin=acme.py", "-p", "onnx-to-onnx", "-o", "out")[0] == 0
    (written,) = onnx.load("out/m.onnx").graph.node
    assert {each.name: each.f for each in written.attribute}[attribute] == 3


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ({"op_type": "gain"}, 'acme.Gain would need name = "acme.gain"'),
        ({"op_type": "Gains"}, 'would need name = "acme.Gains"'),
        ({"domain": ""}, 'would need domain = ""'),
        ({"gain": 2.0}, "no field for the attribute 'gain'; nothing fills its 'gain_factor'"),
        ({"times": 2.5}, "takes an integer for 'times', but the node has 2.5"),
        ({"gain_factor": "2"}, "takes a number for 'gain_factor', but the node has '2'"),
        ({"gain_factor": 2.0, "gainFactor": 3.0}, "no field for the attribute 'gainFactor'"),
        ({"op_type": "Other"}, "a plugin can add it"),
    ],
)
def test_a_near_miss_is_explained(folder, command, node, words):
    folder("acme.py", GAIN)
    save(**node)
    status, said = command(*TO_NCNN)
    assert status == 1
    assert words in said


@pytest.mark.parametrize(("factor", "status"), [("op.gain_factor", 0), ("7", 1)])
def test_check_holds_a_lowering_to_the_decomposition(folder, command, factor, status):
    lowering = f"""
for_ncnn = Rules(before=to_ncnn.lower)
@for_ncnn
def lowered(op: Gain, emit: to_ncnn.Lowerer):
    return emit.mul(emit[op.x], {factor})
"""
    folder("acme.py", GAIN + lowering)
    save(gain_factor=3.0)
    got, said = command(*TO_NCNN, "--check")
    assert got == status, said
    assert ("'gain'" if status else "check  passed") in said
    if not status:
        assert_same_results("m.onnx", "onnx-to-ncnn", plugins="acme.py")


def test_an_op_with_no_meaning_cannot_be_run(folder):
    folder("acme.py", GAIN.replace("return emit.mul", "emit.mul"))
    save()
    with pytest.raises(pycomp.CompileError, match="no `evaluate`, and no decomposition"):
        gain()


@pytest.mark.parametrize(
    ("traits", "left"),
    [("", 1), ("MemoryReadEffect()", 2), ("MemoryWriteEffect()", 3)],
)
def test_effects_decide_what_is_merged_and_erased(folder, traits, left):
    imports = "from xdsl.irdl import traits_def\nfrom xdsl.traits import *\n"
    stated = f"traits = traits_def({traits})\n    x: Value" if traits else "x: Value"
    folder("acme.py", imports + GAIN.replace("x: Value", stated))
    nodes = "".join(f"{name} = com.acme.Gain(x)  " for name in ("a", "b", "unused"))
    proto = model(f"{nodes} y = Add(a, b)", x="float[2]")
    del proto.graph.output[:-1]
    module = compiled(proto, "optimize", plugins="acme.py")
    assert op_names(module).count("acme.Gain") == left
