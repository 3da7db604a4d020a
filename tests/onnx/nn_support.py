"""Checking a network layer twice against onnxruntime: as it imports, and decomposed to the end."""

from random import Random

from pycomp.dialects import onnx
from pycomp.dialects.core import program
from pycomp.dialects.core.verify import verify
from pycomp.passes.decompose import decompose
from pycomp.passes.rewrite import Rules, sweep
from tests.support import assert_close, compiled, feeds, reference, run

LAYERS = (
    onnx.Convolution,
    onnx.Pool,
    onnx.Resize,
    onnx.BatchNormalization,
    onnx.InstanceNormalization,
    onnx.GroupNormalization,
    onnx.LayerNormalization,
    onnx.RMSNormalization,
    onnx.LRN,
    onnx.Recurrent,
    onnx.GridSample,
    onnx.BlockShuffle,
    onnx.RoiAlign,
    onnx.DFT,
)


def floats(*shape, element: str = "float") -> str:
    return f"{element}[{','.join(map(str, shape))}]"


def integers(rng: Random, low: int, high: int, count: int) -> list[int]:
    return [rng.randint(low, high) for _ in range(count)]


def layers(module) -> list:
    return [op for op in program.operations(program.body(module)) if isinstance(op, LAYERS)]


def decomposed(proto):
    rules, module = Rules(), compiled(proto)
    for rule in decompose:
        if all(issubclass(kind, LAYERS) for kind in rule.op_types):
            rules.add(rule)
    sweep(rules, module)
    verify(module)
    return module


def assert_right(proto, inputs=None, *, sizes=({},), expected=None, tolerance=None) -> None:
    """`expected` is a function of the inputs, for where onnxruntime cannot be the judge."""
    __tracebackhide__ = True
    whole, parts = compiled(proto), decomposed(proto)
    assert not layers(parts), "a layer was not decomposed"
    for each in sizes:
        arrays = feeds(proto, inputs, each)
        wanted = expected(*arrays.values()) if expected else reference(proto, arrays)
        assert_close(run(whole, arrays, "numpy"), wanted, tolerance)
        assert_close(run(parts, arrays, "numpy"), wanted, tolerance)
