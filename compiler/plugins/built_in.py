"""pycomp's own targets. Nothing of one is imported until it is used."""

from pycomp.compiler.backend import Backend, Runner

ONNX = Backend(
    "onnx",
    dialect="pycomp.dialects.onnx:DIALECT",
    pipeline="pycomp.passes.to_onnx:OnnxToOnnx",
    runner=Runner("onnxruntime", "pycomp.compiler.run.onnxruntime:run", "onnxruntime"),
)
"""Where programs start. It is a backend too, since they can be written back."""

TARGETS = (
    Backend(
        "webnn",
        dialect="pycomp.dialects.webnn:DIALECT",
        pipeline="pycomp.passes.to_webnn:OnnxToWebNN",
        passes="pycomp.passes.to_webnn:PASSES",
        raising="pycomp.passes.from_webnn:WebNNToOnnx",
        runner=Runner("the browser", "pycomp.compiler.run.browser:run", "playwright"),
    ),
    Backend(
        "ngraph",
        dialect="pycomp.dialects.ngraph:DIALECT",
        pipeline="pycomp.passes.to_ngraph:OnnxToNGraph",
        passes="pycomp.passes.to_ngraph:PASSES",
        runner=Runner(
            "OpenVINO",
            "pycomp.compiler.run.openvino:run",
            "openvino",
            ("with one thread", "with the THROUGHPUT hint"),
        ),
    ),
    Backend(
        "ncnn",
        dialect="pycomp.dialects.ncnn:DIALECT",
        pipeline="pycomp.passes.to_ncnn:OnnxToNcnn",
        passes="pycomp.passes.to_ncnn:PASSES",
        runner=Runner("ncnn", "pycomp.compiler.run.ncnn:run", "ncnn"),
    ),
)

BACKENDS = {backend.name: backend for backend in (ONNX, *TARGETS)}
