"""Writing the `onnx` dialect as an ONNX file."""

from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects.core import Output
from pycomp.dialects.onnx.printer.files import write_files
from pycomp.dialects.onnx.printer.graph import build_model

__all__ = ["write"]


def write(module: ModuleOp, output: Output) -> None:
    write_files(*build_model(module), output)
