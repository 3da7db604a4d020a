"""Ops that read an image at other places."""

from pycomp.compiler.frontend.converters import converts, directly
from pycomp.compiler.frontend.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import Value

directly(onnx.DepthToSpace, onnx.SpaceToDepth)


@converts("GridSample")
def grid_sample(node: OnnxNode, emit: onnx.Builder) -> Value:
    settings = node.settings_of(onnx.GridSample)
    settings["mode"] = settings.get("mode", "linear").removeprefix("bi")
    return emit(onnx.GridSample(node.input(0), node.input(1), **settings))
