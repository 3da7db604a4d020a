"""A whole target: a Python function that calls numpy, with its weights in an .npz file.

pycomp model.onnx --plugin numpy_target.py --pipeline onnx-to-script -o out
"""

from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute
from xdsl.passes import ModulePass

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    FLOAT32,
    ConstantOp,
    Constants,
    Interface,
    Op,
    Output,
    Target,
    Value,
    broadcast,
    make_dialect,
    program,
    rank,
    shape,
    supported,
    tensor,
)
from pycomp.passes.lowering import Lower, LoweringPass
from pycomp.passes.materialize_constants import MaterializeConstants
from pycomp.passes.optimize import Optimize
from pycomp.passes.rewrite import Pipeline, Rules

# The dialect


class Weight(ConstantOp):
    name = "script.weight"


class Ufunc(Op):
    name = "script.ufunc"
    a: Value
    b: Value
    function: str

    def infer(self) -> Attribute:
        return tensor(FLOAT32, broadcast(shape(self.a), shape(self.b)))


class Dot(Op):
    name = "script.dot"
    a: Value
    b: Value

    def infer(self) -> Attribute:
        supported(rank(self.a) == rank(self.b) == 2, "the script multiplies matrices only")
        return tensor(FLOAT32, [shape(self.a)[0], shape(self.b)[1]])


class Script(Target):
    def write(self, module: ModuleOp, output: Output) -> Interface:
        block, weights = program.body(module), {}
        names = {value: f"x{index}" for index, value in enumerate(block.args)}
        inputs, lines = list(names.values()), []
        for index, op in enumerate(list(block.ops)[:-1]):
            name = names[op.results[0]] = f"v{index}"
            if isinstance(op, Weight):
                weights[name] = op.value.array()
                lines.append(f"{name} = weights[{name!r}]")
            else:
                function = op.function if isinstance(op, Ufunc) else "dot"
                lines.append(f"{name} = np.{function}({', '.join(names[v] for v in op.operands)})")
        outputs = [names[value] for value in program.returned(block)]
        lines.append(f"return [{', '.join(outputs)}]")
        header = f"import numpy as np\n\n\ndef run({', '.join(['weights', *inputs])}):"
        output.open(".py").write(("\n    ".join([header, *lines]) + "\n").encode())
        np.savez(output.open(".npz"), allow_pickle=False, **weights)
        return program.describe_ports(module, inputs, outputs)


DIALECT = make_dialect("script", globals().values(), Constants(Weight), Script())

# The lowering. ONNX ops without a rule are decomposed, and refused by name if that does not help.

lower = Rules()
UFUNCS = {onnx.Add: "add", onnx.Sub: "subtract", onnx.Mul: "multiply", onnx.Max: "maximum"}


class Builder(Lower):
    target = "script"
    element_types: ClassVar = {FLOAT32: FLOAT32}


@lower
def binary(op: onnx.Add | onnx.Sub | onnx.Mul | onnx.Max, emit: Builder) -> Value:
    return emit(Ufunc(emit[op.a], emit[op.b], UFUNCS[type(op)]))


@lower
def relu(op: onnx.Relu, emit: Builder) -> Value:
    return emit(Ufunc(emit[op.input], emit.constant(0, FLOAT32), "maximum"))


@lower
def matmul(op: onnx.MatMul, emit: Builder) -> Value:
    return emit(Dot(emit[op.a], emit[op.b]))


class LowerToScript(LoweringPass):
    name = "lower-to-script"
    rules = lower
    builder = Builder


class OnnxToScript(Pipeline):
    name = "onnx-to-script"

    def passes(self) -> list[ModulePass]:
        return [Optimize(), LowerToScript(), MaterializeConstants()]
