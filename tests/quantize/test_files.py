"""The files are small, and the layers run on the kernels that the report names."""

import onnx
import pytest

from pycomp.compiler import api
from pycomp.dialects import ncnn
from pycomp.passes.quantize.report import report_of
from tests.quantize.models import CASES, products, tied
from tests.quantize.trying import INT8, WEIGHTS_4, WEIGHTS_8, on_openvino, session, tried
from tests.support import compiled, needs

LAYERS = [
    *("conv", "conv, small filters", "conv, 1-D", "conv, 3-D", "conv, grouped", "conv, auto_pad"),
    *("rank 2", "rank 3", "gemm, transA", "gemm, factors", "gemm, beta", "float16"),
]


def planned_integers(report):
    return sum(layer.form == "int8" for layer in report.layers)


@pytest.mark.parametrize("name", [*LAYERS, "conv, depthwise", "conv, off centre"])
def test_openvino_runs_the_planned_layers_on_integers(name, tmp_path):
    proto, samples = CASES[name]()
    done = api.compile(proto, "onnx-to-ngraph", tmp_path, calibration=samples, **INT8)
    with needs("ngraph"):
        executed = on_openvino(tmp_path).get_runtime_model().get_ops()
    kernels = [
        layer.get_input_element_type(0).is_integral()
        for layer in executed
        if layer.rt_info["layerType"].astype(str) in ("Convolution", "FullyConnected", "MatMul")
    ]
    assert sum(kernels) == planned_integers(done.quantization)
    assert all(kernels) == (name != "float16")


def integer_layers(module):
    return sum(
        isinstance(op, ncnn.BlockGemm)
        or (isinstance(op, ncnn.Gemm) and bool(op.weight_scale))
        or (isinstance(op, ncnn.Convolution) and bool(op.input_scale))
        for op in module.walk()
    )


@pytest.mark.parametrize("name", [*LAYERS, "unreached branch"])
def test_ncnn_gets_an_integer_layer_for_each_that_is_planned(name):
    proto, samples = CASES[name]()
    module = compiled(proto, "onnx-to-ncnn", calibration=samples, **INT8)
    assert integer_layers(module) == planned_integers(report_of(module))
    assert bool(integer_layers(module)) == (name not in ("conv, 3-D", "conv, grouped", "float16"))


@pytest.mark.parametrize(
    ("options", "form"),
    [
        (INT8 | {"profile": "ncnn-20240820"}, "int8 weights"),
        (INT8 | {"profile": "ncnn-20250503"}, "int8"),
        (WEIGHTS_8, "int8 weights"),
        (WEIGHTS_8 | {"int8": True}, "int8"),
    ],
)
def test_the_report_knows_when_ncnn_rounds_a_products_rows(options, form):
    proto, samples = products((9, 64))
    result = tried(proto, "ncnn", samples, **options)
    assert result.forms == [form] * 2
    assert result.files[".param"].count(b" 18=2") == 2 * (form == "int8")
    assert result.files[".param"].count(b" 31=16") == 2 * (form == "int8"), "not on Vulkan"
    assert result.errors[0] == pytest.approx(result.report.errors["y"], rel=0.05)


@pytest.mark.parametrize(("name", "is_direct"), [("conv", False), ("conv, correlated", True)])
def test_ncnn_keeps_winograd_unless_its_sums_may_overflow(name, is_direct):
    proto, samples = CASES[name]()
    module = compiled(proto, "onnx-to-ncnn", calibration=samples, **INT8)
    assert {op.direct for op in module.walk() if isinstance(op, ncnn.Convolution)} == {is_direct}


@pytest.mark.parametrize(
    ("name", "options", "kernel"),
    [("rank 3", INT8, "QGemm"), ("gemm", INT8, "QGemm"), ("rank 3", WEIGHTS_4, "MatMulNBits")],
)
def test_onnxruntime_keeps_the_weights_of_products_as_integers(name, options, kernel, tmp_path):
    proto, samples = CASES[name]()
    api.compile(proto, "onnx-to-onnx", tmp_path, calibration=samples, **options)
    session(tmp_path / "model.onnx", tmp_path / "fused.onnx")
    types = [each.op_type for each in onnx.load(tmp_path / "fused.onnx").graph.node]
    assert kernel in types
    assert "DequantizeLinear" not in types


def test_onnxruntime_dequantizes_only_the_rows_that_it_looks_up():
    graph = onnx.load_from_string(tried(tied()[0], "onnx", tied()[1], **INT8).files[".onnx"]).graph
    stored = {each.name for each in graph.initializer}
    assert {each.input[0] in stored for each in graph.node if each.op_type == "Gather"} == {True}


WEIGHT_FILES = {"onnx": ".onnx", "ngraph": ".bin", "ncnn": ".bin", "webnn": ".weights"}


def share(made, target, folder, **options):
    """The size of the file that holds the weights, over that in float."""
    proto, samples = made
    sizes = []
    for each in options | {"calibration": samples}, {}:
        files = api.compile(proto, f"onnx-to-{target}", folder, **each).files
        sizes += [file.stat().st_size for file in files if file.suffix == WEIGHT_FILES[target]]
    return sizes[0] / sizes[1]


@pytest.mark.parametrize("target", WEIGHT_FILES)
@pytest.mark.parametrize(("options", "most"), [(INT8, 0.35), (WEIGHTS_8, 0.33), (WEIGHTS_4, 0.2)])
def test_sizes(options, most, target, tmp_path):
    most = 0.33 if target == "ncnn" else most
    assert share(products((9, 64)), target, tmp_path, **options) < most


@pytest.mark.parametrize("target", ["onnx", "ngraph", "webnn"])
@pytest.mark.parametrize("name", ["tied table", "shared weights"])
def test_shared_weights_are_stored_once(name, target, tmp_path):
    assert share(CASES[name](), target, tmp_path, **WEIGHTS_8) < 0.3


@pytest.mark.parametrize("options", [{"keep_float32": "head"}, {"max_error": 0.0135}])
def test_a_table_that_one_reader_needs_in_float_is_not_stored_again(options):
    proto, samples = tied()
    result = tried(proto, "ngraph", samples, **WEIGHTS_8, **options)
    assert [each.node for each in result.report.layers if each.form != "float"] == ["inner"]
    assert len(result.files[".bin"]) < 200 * 128 * 4 + 128 * 128 * 1.2
