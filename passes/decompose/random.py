"""Every distribution from the uniform one."""

import math
from typing import NoReturn

from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, Unsupported, Value, dtype
from pycomp.passes.decompose import decompose


@decompose
def box_muller(op: onnx.RandomNormalLike, emit: onnx.Builder) -> Value:
    template = emit.cast(op.input, FLOAT32)
    uniform = emit(onnx.RandomUniformLike(template, seed=op.seed))
    angle = emit(onnx.RandomUniformLike(template, seed=op.seed, high=2 * math.pi))
    positive = emit.max(uniform, 2.0**-24)  # the logarithm of 0 would be infinite
    radius = emit(onnx.Sqrt(emit.mul(emit(onnx.Log(positive)), -2)))
    normal = emit.mul(radius, emit(onnx.Cos(angle)))
    return emit.cast(emit.add(emit.mul(normal, op.scale), op.mean), dtype(op.result))


@decompose
def no_generator(op: onnx.RandomUniformLike, emit: onnx.Builder) -> NoReturn:
    raise Unsupported("it draws random numbers, which the target cannot; make them an input")
