import numpy as np
import onnx
import onnx.parser
import pytest

from pycomp.compiler import api
from pycomp.compiler.formats import mlir as text
from pycomp.compiler.run.runtimes import run_onnx
from pycomp.dialects.core import CompileError
from pycomp.dialects.onnx.printer import files
from tests.support import (
    assert_close,
    assert_matches,
    compiled,
    feeds,
    model,
    node,
    random,
    reference,
    run,
)


def written(module, folder) -> onnx.ModelProto:
    api.write(module, folder, stem="model")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    return onnx.load(folder / "model.onnx", load_external_data=False)


LOOP = """y, rows = Loop(n, "", x) <body = g (int64 i, bool go, float[2] h) => (again, next, row) {
    again = Identity(go) next = Mul(h, w) row = Identity(x) }>"""
IF = """y = If(c) <then_branch = a () => (float[2] t) { t = Identity(w) },
                   else_branch = b () => (float[2] e) { e = Add(x, w) }>"""
MODELS = {
    "conv": node(
        "Conv", "float[1,2,5,5]", random(3, 2, 3, 3), auto_pad="SAME_LOWER", strides=[2, 2]
    ),
    "gemm": node("Gemm", "float[3,2]", random(4, 3), transA=1, transB=1, alpha=0.5),
    "axes become an operand": node("ReduceMean", "float[2,3,4]", axes=[-1, 0], opset=11),
    "no axes": node("ReduceSum", "float[2,3]", noop_with_empty_axes=1),
    "slice": node("Slice", "float[4,5]", [-1], [-9], [1], [-2]),
    "a hole among the operands": node("Clip", "float[6]", None, 0.25),
    "quantize": node("QuantizeLinear", "float[6]", 0.1, output_dtype=onnx.TensorProto.INT8),
    "ceil mode": node(
        "MaxPool",
        "float[1,1,5,5]",
        kernel_shape=[2, 2],
        strides=[2, 2],
        pads=[1] * 4,
        ceil_mode=1,
        opset=22,
    ),
    "several results": node("Split", "float[6]", [1, 2, 3], outputs=3),
    "loop": model(LOOP, x="float[2]", n=3, w=random(2)),
    "if": model(IF, x="float[2]", c="bool", w=random(2)),
    "ports that share a value": model(
        "a = Abs(x) b = Identity(a) c = Identity(w)",
        x="float[2]",
        w=[1.0],
        outputs=["a", "b", "c", "x"],
    ),
}


@pytest.mark.parametrize("case", MODELS)
def test_a_model_comes_back_valid_and_computes_the_same(case, tmp_path):
    module = assert_matches(MODELS[case], "onnx", pipeline="")
    names = [info.name for info in written(module, tmp_path).graph.output]
    assert names == [info.name for info in MODELS[case].graph.output]


def test_symbolic_sizes_are_computed_from_the_inputs(tmp_path):
    proto = model(
        "s = Shape(x) t = Sub(s, five) u = Mod(t, three) v = Mul(s, u) y = Max(v, three)",
        x="float[h,w]",
        five=5,
        three=3,
    )
    module = assert_matches(proto, "onnx", pipeline="", sizes=[{"h": 1, "w": 9}, {"h": 7, "w": 3}])
    dims = written(module, tmp_path).graph.input[0].type.tensor_type.shape.dim
    assert [dim.dim_param for dim in dims] == ["h", "w"]


def test_a_size_that_depends_on_data_is_read_off_its_tensor():
    proto = model("i = NonZero(x) s = Shape(i) y = Mul(s, s)", x="float[5]")
    assert_matches(proto, "onnx", [[0, 1, 0, 2, 3]], pipeline="")


def test_operands_that_onnx_insists_on_are_made():
    module = text.parse("""
        func.func @main(%x: tensor<1x2x3x4xf32>, %m: tensor<1x1x1x3xf32>) -> tensor<1x2x3x4xf32> {
          %n = onnx.LayerNormalization(%x) : tensor<1x2x3x4xf32>
          %y = onnx.Attention(%n, %x, %x, %m) {scale = 0.25} : tensor<1x2x3x4xf32>
          func.return %y : tensor<1x2x3x4xf32>
        }""")
    inputs = {"input0": random(1, 2, 3, 4), "input1": random(1, 1, 1, 3)}
    assert_close(run(module, inputs, "onnx"), run(module, inputs, "numpy"))


@pytest.mark.parametrize(
    ("proto", "opset"),
    [
        (node("Relu", "float[2]", opset=25), 21),
        (node("RMSNormalization", "float[2]", [1.0, 2.0], opset=25), 23),
    ],
)
def test_the_opset_is_no_newer_than_the_ops_need(proto, opset, tmp_path):
    assert [each.version for each in written(compiled(proto), tmp_path).opset_import] == [opset]


def test_a_node_of_another_domain_goes_back_as_it_came(tmp_path):
    proto = node("ai.onnx.ml.Binarizer", "float[4]", threshold=0.5)
    (back,) = written(assert_matches(proto, "onnx", pipeline=""), tmp_path).graph.node
    assert (back.domain, back.attribute) == ("ai.onnx.ml", proto.graph.node[0].attribute)


def test_an_opaque_subgraph_is_upgraded_and_still_finds_its_outer_values():
    proto = model(
        """outer = Abs(x)
        r = If(c) <then_branch = a () => (float[1,2] t) { t = Unsqueeze<axes=[0]>(outer) },
                   else_branch = b () => (float[2] e) { e = Neg(outer) }>
        y = ReduceSum<keepdims=0>(r)""",
        x="float[2]",
        c="bool",
        opset=11,
    )
    for condition in (True, False):
        assert_matches(proto, "onnx", {"c": condition}, pipeline="")


def test_sequence_ports_keep_their_type(tmp_path):
    proto = node("SequenceLength", "seq(float[2])")
    declared = written(compiled(proto), tmp_path).graph.input[0].type
    assert declared.sequence_type.elem_type.tensor_type.elem_type == onnx.TensorProto.FLOAT


def test_a_type_that_onnx_lacks_is_refused(tmp_path):
    module = text.parse("""
        func.func @main(%x: tensor<2x2xi8>) -> tensor<2x2xi8> {
          %y = onnx.MatMul(%x, %x) : tensor<2x2xi8>
          func.return %y : tensor<2x2xi8>
        }""")
    with pytest.raises(CompileError, match="MatMul does not take int8"):
        api.write(module, tmp_path, stem="model")


def test_weights_that_protobuf_cannot_hold_go_beside_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10_000)
    proto = model("h = MatMul(x, v) y = Add(h, b)", x="float[1,64]", v=random(64, 64), b=random(64))
    graph = written(compiled(proto), tmp_path).graph
    assert [bool(tensor.external_data) for tensor in graph.initializer] == [True, False]
    assert (tmp_path / "model.onnx.data").read_bytes() == np.asarray(random(64, 64)).tobytes()
    assert_close(run_onnx(tmp_path / "model.onnx", feeds(proto)).outputs, reference(proto))


def test_ops_of_the_newest_opset_are_written_as_older_ones():
    proto = node("SoftmaxCrossEntropyLoss", "float[3,4]", [0, 3, 1], opset=13)
    assert_matches(proto, "onnx")
