"""ONNX as exporters write it."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import pycomp
from pycomp.compiler.formats.onnx import importer
from pycomp.dialects.core import describe, program
from tests.support import assert_matches, compiled, model, node, op_names, random, reference

WEIGHT = random(64, 64)


def linear():
    return model("y = MatMul(x, w)", x="float[2,64]", w=WEIGHT)


def assert_file_matches(path, proto):
    x = random(2, 64)
    np.testing.assert_allclose(pycomp.run(path, [x])["y"], reference(proto, [x])[0], atol=1e-5)


def test_the_newest_opset_is_that_of_the_onnx_package():
    assert onnx.defs.onnx_opset_version() == importer.NEWEST_OPSET


@pytest.mark.parametrize("external", [False, True])
def test_weights_stay_in_their_file(tmp_path, external):
    onnx.save(linear(), tmp_path / "m.onnx", save_as_external_data=external, location="m.data")
    module = pycomp.load(tmp_path / "m.onnx")
    assert program.weight_files(module) == {tmp_path / ("m.data" if external else "m.onnx")}
    assert_file_matches(tmp_path / "m.onnx", linear())


def test_a_model_that_once_had_external_data_loads(tmp_path):
    onnx.save(linear(), tmp_path / "first.onnx", save_as_external_data=True)
    onnx.save(onnx.load(tmp_path / "first.onnx"), tmp_path / "m.onnx")
    assert_file_matches(tmp_path / "m.onnx", linear())


def test_a_model_whose_files_are_links_into_a_cache_loads(tmp_path):
    (blobs := tmp_path / "blobs").mkdir()
    (snapshot := tmp_path / "snapshot").mkdir()
    onnx.save(linear(), blobs / "m.onnx", save_as_external_data=True, location="m.data")
    for index, name in enumerate(["m.onnx", "m.data"]):
        (snapshot / name).symlink_to((blobs / name).rename(blobs / str(index)))
    assert_file_matches(snapshot / "m.onnx", linear())


@pytest.mark.parametrize("location", ["../m.data", "{root}/m.data", "a/../../m.data", "..\\m.data"])
def test_external_data_outside_the_models_folder_is_refused(tmp_path, location):
    onnx.save(proto := linear(), tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    proto.graph.initializer[0].external_data[0].value = location.format(root=tmp_path)
    (inner := tmp_path / "inner").mkdir()
    (inner / "m.onnx").write_bytes(proto.SerializeToString())
    with pytest.raises(pycomp.CompileError, match="outside the model's folder"):
        pycomp.load(inner / "m.onnx")


@pytest.mark.parametrize(
    "name", ["FLOAT", "DOUBLE", "FLOAT16", "INT8", "UINT16", "INT64", "UINT32", "BOOL"]
)
def test_typed_data_fields(name):
    values = np.array([1, 0, 100]).astype(
        helper.tensor_dtype_to_np_dtype(code := getattr(TensorProto, name))
    )
    assert_matches(node("Cast", helper.make_tensor("", code, [3], values), to=1), "numpy")


@pytest.mark.parametrize(
    "form",
    [{"value_float": 1.5}, {"value_floats": [1e-5, 2.0]}, {"value_int": 3}, {"value_ints": [1, 2]}],
)
def test_every_form_of_constant(form):
    assert_matches(node("Constant", **form), "numpy")


@pytest.mark.parametrize("indices", [[1, 4], [[0, 1], [1, 1]]])
def test_sparse_initializers(indices):
    proto = model("y = Add(x, w)", x="float[2,3]", w=random(2, 3))
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 3])
    proto.graph.sparse_initializer.append(sparse)
    del proto.graph.initializer[:]
    assert_matches(proto, "numpy")


def test_an_initializer_listed_as_an_input_is_no_port():
    proto = linear()
    proto.graph.input.insert(0, helper.make_tensor_value_info("w", 1, [64, 64]))
    assert [port.name for port in program.inputs(pycomp.load(proto))] == ["x"]


def test_local_functions_take_attributes_and_defaults():
    proto = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 18, "local" : 1]>
        g (float[4] x) => (float[4] y) { t = local.Leak<slope=0.5>(x)  y = local.Leak(t) }
        <domain: "local", opset_import: ["" : 18]>
        Leak<slope: float=0.25>(x) => (y) { t = Neg(x)  y = LeakyRelu<alpha: float=@slope>(t) }""")
    assert_matches(proto, "numpy")


def test_a_function_that_calls_itself_is_refused_at_the_limit():
    proto = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 18, "local" : 1]>
        g (float[4] x) => (float[4] y) { y = local.Again(x) }
        <domain: "local", opset_import: ["local" : 1]>
        Again(x) => (y) { y = local.Again(x) }""")
    with pytest.raises(pycomp.CompileError, match=r"nest|itself"):
        pycomp.load(proto)


def test_each_unnamed_size_is_a_symbol_of_its_own():
    proto = node("Relu", "float[1,3,1,1]")
    dims = proto.graph.input[0].type.tensor_type.shape.dim
    dims[0].dim_value, dims[2].dim_param, dims[3].dim_param = -1, "?", "?"
    (output,) = program.outputs(pycomp.load(proto))
    assert describe(output.value) == "float32[x0_0, 3, x0_2, x0_3]"


def test_a_chain_from_shape_vanishes_though_sizes_stay_open():
    proto = model(
        "s = Shape(x) n = Gather(s, one) u = Unsqueeze(n, zero) t = Concat<axis=0>(u, rest)"
        "y = Reshape(x, t)",
        x="float[b,n,6]",
        one=1,
        zero=[0],
        rest=[-1, 2],
    )
    module = assert_matches(proto, "numpy", sizes=[{"b": 1, "n": 2}, {"b": 4, "n": 3}])
    assert op_names(module) == ["onnx.Reshape"]
    assert describe(program.outputs(module)[0].value) == "float32[n, 3*b, 2]"


@pytest.mark.parametrize("start", [-9, -2, 0, 1, 2**63 - 1])
@pytest.mark.parametrize("end", [-(2**63), -1, 2, 9])
@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_the_symbolic_size_of_a_slice_is_right_at_every_size(start, end, step):
    proto = model(
        "t = Slice(x, a, b, axes, c) y = Shape(t)",
        x="float[n]",
        a=[start],
        b=[end],
        axes=[0],
        c=[step],
    )
    assert_matches(proto, "numpy", sizes=[{"n": n} for n in (0, 1, 2, 5, 12)])


@pytest.mark.parametrize(
    "proto",
    [
        node("Softmax", "float[2,3,4]", opset=11),
        node("Clip", "float[5]", opset=9, min=-0.5),
        node("Slice", "float[4,5]", opset=9, starts=[1], ends=[-1], axes=[1]),
        node("Pad", "float[2,3]", opset=9, pads=[0, 1, 1, 0], value=2.0),
        node("Split", "float[2,5]", opset=11, outputs=2, split=[2, 3], axis=-1),
        node("ReduceSum", "float[2,3]", opset=11, axes=[-1], keepdims=0),
        node("Squeeze", "float[1,3,1]", opset=7),
        node("Sum", "float[2,3]", "float[3]", "float[1]", opset=8),
    ],
    ids=lambda proto: proto.graph.node[0].op_type,
)
def test_old_opsets_keep_their_meaning(proto):
    assert_matches(proto, "numpy")


def test_an_attribute_that_no_converter_reads_is_not_dropped():
    proto = node("Add", "float[2]", "float[2]")
    proto.graph.node[0].attribute.append(helper.make_attribute("axis", 0))
    with pytest.raises(pycomp.CompileError, match="attribute 'axis'"):
        compiled(proto, "onnx-to-webnn")
