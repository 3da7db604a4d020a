"""Which ops stay in float32. tests/devices runs the results on devices that have 16 bits."""

import re

import numpy as np
import pytest

import pycomp
from pycomp.dialects.core import CompileError, Emit, program
from tests.devices.hazards import HAZARDS, LEAST, between_products
from tests.support import assert_matches, compiled, feeds, model, needs, op_names, random

DECIDE = "optimize,keep-ngraph-float32"
LARGE = model(
    "[up] h = MatMul(x, a) [relu] r = Relu(h) [down] d = MatMul(r, b) [last] y = Tanh(d)",
    x="float[4,8]",
    a=random(8, 8) * 30000,
    b=random(8, 8, seed=1) / 30000,
)


def marked(module):
    ops = list(program.operations(program.body(module)))[:-1]
    return [op for op in ops if op.full_precision]


def marked_kinds(proto, pipeline=DECIDE):
    return [op.name.partition(".")[2] for op in marked(compiled(proto, pipeline))]


def marked_nodes(target, **options):
    module = compiled(LARGE, f"onnx-to-{target}", **options)
    return {node.name for op in marked(module) for node in program.nodes_of(op)}


@pytest.mark.parametrize("target", ["ncnn", "ngraph"])
@pytest.mark.parametrize("title", HAZARDS)
def test_float32_results_stay_the_same(title, target):
    proto, inputs = HAZARDS[title]
    assert_matches(proto, target, inputs, tolerance=1e-3)


@pytest.mark.parametrize("least", [LEAST, -1e9, -1e5, -1e4])
def test_a_levelled_mask_gives_what_the_mask_did(least):
    body = """
        f = Cast<to=1>(mask) bias = Mul(f, least) t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(q, t)
        a = Add(s, bias) p = Softmax(a) y = MatMul(p, v)
    """
    ports = dict.fromkeys("qkv", "float[1,2,3,8]") | {"mask": "int64[1,1,3,3]"}
    mask = [[[[1, 1, 1], [1, 0, 0], [0, 0, 0]]]]
    proto = model(body, **ports, least=least)
    module = assert_matches(proto, "numpy", {"mask": mask}, pipeline=DECIDE, tolerance=5e-3)
    (attention,) = (op for op in program.body(module).ops if op.name == "onnx.Attention")
    assert not attention.full_precision
    assert attention.mask.owner.name == "onnx.Sub"


@pytest.mark.parametrize(
    ("title", "kinds"),
    [
        ("rotary angles", ["Cast", "MatMul", "Cos"]),
        ("time step", ["Mul", "Sin"]),
        ("logarithm of a small probability", ["Softmax", "Log"]),
        ("large offset", ["Sub"]),
        ("tiny weights on large inputs", ["Conv"]),
    ],
)
def test_only_the_hazard_is_marked(title, kinds):
    assert marked_kinds(HAZARDS[title][0]) == kinds


@pytest.mark.parametrize(
    "body",
    [
        "u = MatMul(x, w) s = Sigmoid(u) m = Mul(u, s) g = Mul(m, h)",
        "r = Relu(h) g = Mul(r, r)",
        "a = Mul(h, x) b = Add(a, x) g = Relu(b)",
        "s = Sin(h) g = Add(h, s)",
        "g = Clip(h, zero, most)",
        "g = Add(h, tiny)",
    ],
)
def test_what_networks_do_between_layers_keeps_its_speed(body):
    constants = {"w": random(12, 12), "zero": 0.0, "most": -LEAST, "tiny": random(12) * 1e-8}
    assert marked_kinds(between_products(body, **constants)[0]) == []


@pytest.mark.parametrize("target", ["ncnn", "ngraph"])
def test_marks_survive_textual_ir(target):
    proto = HAZARDS["sum of squares"][0]
    module = pycomp.parse(pycomp.to_text(compiled(proto, f"optimize,keep-{target}-float32")))
    pycomp.run_passes(module, f"lower-to-{target}")
    again = pycomp.parse(pycomp.to_text(module))
    kinds = [op.name for op in marked(again)]
    assert kinds == [op.name for op in marked(module)]
    assert len(kinds) >= 3
    assert not any("Gemm" in kind or "MatMul" in kind for kind in kinds)


def test_a_mark_survives_merging_and_fusion():
    body = "a = Tanh(x) b = Tanh(x) s = Sigmoid(a) y = Mul(b, s)"
    for index, kind in (1, "onnx.Tanh"), (2, "onnx.Swish"):
        module = compiled(model(body, x="float[4]"))
        list(program.body(module).ops)[index].keep_full_precision()
        pycomp.run_passes(module, "optimize")
        assert [op.name for op in marked(module)] == [kind]


def test_openvino_reads_the_marks(tmp_path):
    with needs("ngraph"):
        import openvino
    pycomp.compile(HAZARDS["time step"][0], "onnx-to-ngraph", tmp_path)
    ops = openvino.Core().read_model(tmp_path / "model.xml").get_ordered_ops()
    kept = [op for op in ops if any("precis" in key.lower() for key in op.get_rt_info())]
    assert [op.get_type_name() for op in kept] == ["Constant", "Multiply", "Sin"]


@pytest.mark.parametrize("target", ["ncnn", "ngraph"])
def test_samples_and_names_add_marks(target):
    assert marked_nodes(target) == set()
    assert marked_nodes(target, calibration={"x": random(3, 4, 8) / 100}) == set()
    assert marked_nodes(target, calibration={"x": random(3, 4, 8)}) == {"up", "relu", "down"}
    assert marked_nodes(target, keep_float32="last") == {"last"}
    with pytest.raises(CompileError, match=r"(?s)'lost'.*'last'"):
        marked_nodes(target, keep_float32=["last", "lost"])


def test_check_names_the_node_that_overflows(pycomp_command, tmp_path):
    def check(*flags):
        with needs("onnx"), needs("ncnn"):
            return pycomp_command(LARGE, "-p", "onnx-to-ncnn", "-o", "out", "--check", *flags)[::2]

    np.savez(tmp_path / "in.npz", x=random(4, 8))
    np.savez(tmp_path / "samples.npz", x=random(3, 4, 8))
    status, said = check("--inputs", "in.npz")
    assert status == 0
    assert "warning: MatMul node 'up': overflows" in said
    assert check("--inputs", "in.npz", "--strict")[0] == 1
    names = [f"--keep-float32={name}" for name in ("up", "relu", "down")]
    for flags in names, ["--calibration", "samples.npz"]:
        status, said = check("--inputs", "in.npz", "--strict", *flags)
        assert (status, "in float16, simulated: ok" in said) == (0, True)


def test_check_names_the_node_that_drifts_in_bfloat16(pycomp_command, tmp_path):
    proto = model("[gap] d = Sub(a, b) y = Tanh(d)", a="float[64]", b="float[64]")
    np.savez(tmp_path / "in.npz", a=50 + random(64) / 2, b=50 + random(64, seed=1) / 2)
    with needs("onnx"), needs("ngraph"):
        flags = "-p", "onnx-to-ngraph", "-o", "out", "--check", "--inputs", "in.npz"
        status, _, said = pycomp_command(proto, *flags)
    assert status == 0
    assert "in bfloat16, simulated: OFF" in said
    assert re.search(r"warning: Sub node 'gap': drifts by \d+% .* in bfloat16", said)


@pytest.mark.parametrize("title", HAZARDS)
def test_hazards_pass_both_simulations(title, pycomp_command, tmp_path):
    proto, inputs = HAZARDS[title]
    np.savez(tmp_path / "in.npz", **feeds(proto, inputs))
    with needs("onnx"), needs("ngraph"):
        flags = "-p", "onnx-to-ngraph", "-o", "out", "--check", "--inputs", "in.npz"
        said = pycomp_command(proto, *flags)[2]
    assert "in float16, simulated: ok\ncheck  in bfloat16, simulated: ok" in said


def test_a_kept_node_keeps_its_weights_too():
    weights = {"a": random(64, 64), "b": random(64, 64, seed=1)}
    proto = model("[one] h = MatMul(x, a) r = Relu(h) y = MatMul(r, b)", x="float[2,64]", **weights)
    for kept, halved in ((), 2), ("one", 1):
        module = compiled(proto, f"{DECIDE},half-weights", keep_float32=kept)
        assert op_names(module).count("onnx.Cast") == halved


@pytest.mark.parametrize("target", ["ngraph", "ncnn"])
def test_a_builder_hands_on_the_mark_however_the_target_spells_it(target):
    module = compiled(model("y = Relu(x)", x="float[2,3]"), f"onnx-to-{target}")
    layer = program.returned(program.body(module))[0].owner
    layer.keep_full_precision()
    assert Emit(layer)(type(layer)(*layer.operands)).owner.full_precision
