"""Writes the generated part of docs/pipelines.md: `python -m tests.plugins.pipelines`."""

from pathlib import Path

from pycomp.compiler.plugins.built_in import BACKENDS
from pycomp.passes.optimize import Optimize
from tests.support import compiled, model, op_names, random

PAGE = Path(__file__).parents[2] / "docs" / "pipelines.md"
MARK = "<!-- The rest is written by `python -m tests.plugins.pipelines`. -->\n"
CONSTANTS = {"zero": 0.0, "half": 0.5, "one": 1.0, "two": 2.0, "three": 3.0, "six": 6.0}
CONSTANTS |= {"root2": 2**0.5, "eps": 1e-5, "last": [-1], "flat": [4, -1], "cube": [4, 2, 32]}
CONSTANTS |= {"w": random(4, 4, 3, 3), "c": random(4, 1, 1), "pads": [0, 0, 1, 1] * 2}
CONSTANTS |= {"point": random(4, 4, 1, 1), "twice": [1.0, 1.0, 2.0, 2.0]}
PATTERNS = {
    "`x * 1`, `x + 0`": "a = Mul(x, one)  y = Add(a, zero)",
    "`Pow(x, 2)`": "y = Pow(x, two)",
    "`Pow(x, 0.5)`": "y = Pow(x, half)",
    "`x / 2`, for any power of two": "y = Div(x, two)",
    "Reshape after Reshape": "a = Reshape(x, flat)  y = Reshape(a, cube)",
    "Transpose after Transpose": "a = Transpose(x)  y = Transpose<perm=[1,0,2,3]>(a)",
    "`x * Sigmoid(x)`": "s = Sigmoid(x)  y = Mul(x, s)",
    "`x * Tanh(Softplus(x))`": "s = Softplus(x)  t = Tanh(s)  y = Mul(x, t)",
    "`x * Clip(x + 3, 0, 6) / 6`": """a = Add(x, three)  g = Clip(a, zero, six)  m = Mul(x, g)
        y = Div(m, six)""",
    "`x * (1 + Erf(x / √2)) * 0.5`": """d = Div(x, root2)  e = Erf(d)  a = Add(e, one)
        m = Mul(x, a)  y = Mul(m, half)""",
    "`(x - mean) / Sqrt(variance + ε)`": """m = ReduceMean(x, last)  d = Sub(x, m)  s = Mul(d, d)
        v = ReduceMean(s, last)  e = Add(v, eps)  r = Sqrt(e)  y = Div(d, r)""",
    "`MatMul(Softmax(MatMul(q, k)), v)`": """k = Transpose<perm=[0,1,3,2]>(x)  s = MatMul(x, k)
        p = Softmax(s)  y = MatMul(p, x)""",
    "A scale or shift of each channel after Conv": "a = Conv(x, w)  b = Mul(a, c)  y = Add(b, c)",
    "Pad with zeros before Conv": "a = Pad(x, pads)  y = Conv(a, w)",
    "AveragePool after a 1x1 Conv": """a = Conv(x, point)
        y = AveragePool<kernel_shape=[2,2], strides=[2,2]>(a)""",
    "An activation after a Resize that repeats pixels": "a = Resize(x, , twice)  y = Relu(a)",
}


def optimized(graph: str) -> str:
    proto = model(graph, x="float[1,4,8,8]", **CONSTANTS)
    before, after = (op_names(compiled(proto, pipeline)) for pipeline in ("", "optimize"))
    assert before != after, f"optimize no longer changes {graph}"
    return ", ".join(name.removeprefix("onnx.") for name in after) or "nothing"


def page() -> str:
    """The page as it should be."""
    lines = ["| Pattern | Becomes |", "| --- | --- |"]
    lines += [f"| {pattern} | {optimized(graph)} |" for pattern, graph in PATTERNS.items()]
    lines += ["", "## The passes in order", ""]
    lines += ["These run with the default options. Others, such as `--weights`, add or swap some."]
    lines += ["", "| Pipeline | Passes |", "| --- | --- |"]
    for pipeline in (Optimize, *(backend.load_pipeline() for backend in BACKENDS.values())):
        names = ", ".join(f"`{each.name}`" for each in pipeline().passes())
        lines.append(f"| `{pipeline.name}` | {names} |")
    return PAGE.read_text("utf-8").partition(MARK)[0] + MARK + "\n" + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
