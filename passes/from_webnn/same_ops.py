"""The ops that ONNX and WebNN both have, read in one direction to lower and the other to raise."""

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import Op

ELEMENTWISE: dict[type[Op], type[Op]] = {
    onnx.Abs: webnn.Abs,
    onnx.Add: webnn.Add,
    onnx.And: webnn.LogicalAnd,
    onnx.Ceil: webnn.Ceil,
    onnx.Cos: webnn.Cos,
    onnx.Div: webnn.Div,
    onnx.Elu: webnn.Elu,
    onnx.Equal: webnn.Equal,
    onnx.Erf: webnn.Erf,
    onnx.Exp: webnn.Exp,
    onnx.Floor: webnn.Floor,
    onnx.Greater: webnn.Greater,
    onnx.GreaterOrEqual: webnn.GreaterOrEqual,
    onnx.HardSigmoid: webnn.HardSigmoid,
    onnx.HardSwish: webnn.HardSwish,
    onnx.IsNaN: webnn.IsNaN,
    onnx.LeakyRelu: webnn.LeakyRelu,
    onnx.Less: webnn.Lesser,
    onnx.LessOrEqual: webnn.LesserOrEqual,
    onnx.Log: webnn.Log,
    onnx.Max: webnn.Max,
    onnx.Min: webnn.Min,
    onnx.Mul: webnn.Mul,
    onnx.Neg: webnn.Neg,
    onnx.Not: webnn.LogicalNot,
    onnx.Or: webnn.LogicalOr,
    onnx.PRelu: webnn.Prelu,
    onnx.Reciprocal: webnn.Reciprocal,
    onnx.Relu: webnn.Relu,
    onnx.Round: webnn.RoundEven,
    onnx.Sigmoid: webnn.Sigmoid,
    onnx.Sign: webnn.Sign,
    onnx.Sin: webnn.Sin,
    onnx.Softplus: webnn.Softplus,
    onnx.Softsign: webnn.Softsign,
    onnx.Sqrt: webnn.Sqrt,
    onnx.Sub: webnn.Sub,
    onnx.Tan: webnn.Tan,
    onnx.Tanh: webnn.Tanh,
    onnx.Where: webnn.Where,
    onnx.Xor: webnn.LogicalXor,
}
"""Their operands and attributes are the same too."""

REDUCTIONS: dict[type[onnx.Reduce], type[webnn.Reduction]] = {
    onnx.ReduceL1: webnn.ReduceL1,
    onnx.ReduceL2: webnn.ReduceL2,
    onnx.ReduceLogSum: webnn.ReduceLogSum,
    onnx.ReduceLogSumExp: webnn.ReduceLogSumExp,
    onnx.ReduceMax: webnn.ReduceMax,
    onnx.ReduceMean: webnn.ReduceMean,
    onnx.ReduceMin: webnn.ReduceMin,
    onnx.ReduceProd: webnn.ReduceProduct,
    onnx.ReduceSum: webnn.ReduceSum,
    onnx.ReduceSumSquare: webnn.ReduceSumSquare,
}

DIRECTIONS = {"forward": "forward", "reverse": "backward", "bidirectional": "both"}
"""Those of recurrent layers."""
