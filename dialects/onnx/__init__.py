"""The `onnx` dialect: ONNX's operators, each with one meaning whatever the opset."""

from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects.core import Constants, Output, Target, make_dialect
from pycomp.dialects.onnx.activations import *
from pycomp.dialects.onnx.attention import *
from pycomp.dialects.onnx.base import *
from pycomp.dialects.onnx.base import OnnxOp
from pycomp.dialects.onnx.binary import *
from pycomp.dialects.onnx.builder import END as END
from pycomp.dialects.onnx.builder import Builder as Builder
from pycomp.dialects.onnx.constants import *
from pycomp.dialects.onnx.constants import Constant
from pycomp.dialects.onnx.control import *
from pycomp.dialects.onnx.convolution import *
from pycomp.dialects.onnx.detection import *
from pycomp.dialects.onnx.elementwise import *
from pycomp.dialects.onnx.folding import fold_for_xdsl
from pycomp.dialects.onnx.folding import weights as weights
from pycomp.dialects.onnx.indexing import *
from pycomp.dialects.onnx.linear import *
from pycomp.dialects.onnx.movement import *
from pycomp.dialects.onnx.normalization import *
from pycomp.dialects.onnx.pooling import *
from pycomp.dialects.onnx.quantization import *
from pycomp.dialects.onnx.random import *
from pycomp.dialects.onnx.rare import *
from pycomp.dialects.onnx.recurrent import *
from pycomp.dialects.onnx.reduction import *
from pycomp.dialects.onnx.resize import *
from pycomp.dialects.onnx.sampling import *
from pycomp.dialects.onnx.scans import *
from pycomp.dialects.onnx.signal import *
from pycomp.dialects.onnx.slicing import *
from pycomp.dialects.onnx.unary import *


class _OnnxFile(Target):
    def write(self, module: ModuleOp, output: Output) -> None:
        from pycomp.dialects.onnx.printer import write

        write(module, output)


OnnxOp.folder = fold_for_xdsl
DIALECT = make_dialect("onnx", globals().values(), Constants(Constant), _OnnxFile())
