"""Building small models, and checking what pycomp makes of them against onnxruntime.

conv = model("y = Conv<strides=[2, 2]>(x, w)", x="float[1,3,h,8]", w=random(4, 3, 3, 3))
assert_matches(conv, "ncnn", sizes=[{"h": 5}, {"h": 8}])
assert_matches(node("Softmax", "float[2,5]", axis=0), "webnn")
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper, numpy_helper

from pycomp.compiler import api
from pycomp.compiler.backend import Unavailable
from pycomp.compiler.check.compare import difference
from pycomp.compiler.formats.onnx import graphs
from pycomp.compiler.run import runtimes
from pycomp.dialects.core import CompileError, program
from pycomp.dialects.core.errors import collect_warnings
from tests import chromium

OPSET = 21
BACKENDS = ("webnn", "ngraph", "ncnn")
TARGETS = ("numpy", "onnx", *BACKENDS)

Inputs = Mapping[str, np.ndarray] | Sequence[np.ndarray] | None


def random(*shape: int, dtype=np.float32, seed: int = 0) -> np.ndarray:
    """Seeded values: normal floats, small integers, or fair booleans."""
    generator, kind = np.random.default_rng([seed, *shape]), np.dtype(dtype).kind
    if kind in "biu":
        low, high = {"b": (0, 2), "i": (-9, 10), "u": (0, 20)}[kind]
        return np.asarray(generator.integers(low, high, shape)).astype(dtype)
    return np.asarray(generator.standard_normal(shape)).astype(dtype)


def model(body: str, /, *, opset: int = OPSET, outputs: Sequence[str] = (), **values):
    """A model whose nodes are given in ONNX's text syntax.

    A string among `values` is the type of an input, and anything else is an initializer: an array,
    a TensorProto, or Python numbers (int64 or float32). Unless `outputs` names them, the outputs
    are the values that no node reads.
    """
    return assemble(
        onnx.parser.parse_graph(f"test () => () {{ {body} }}").node, values, outputs, opset
    )


def node(op_type: str, /, *operands, opset: int = OPSET, outputs: int = 1, **attributes):
    """A model of one node. Its operands, named x0, x1 ..., are as for `model`, or None."""
    domain, _, op_type = op_type.rpartition(".")
    values = {f"x{index}": each for index, each in enumerate(operands) if each is not None}
    names = ["" if each is None else f"x{index}" for index, each in enumerate(operands)]
    results = [f"y{index}" for index in range(outputs)]
    attributes = {
        name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for name, value in attributes.items()
    }
    only = helper.make_node(op_type, names, results, domain=domain, **attributes)
    return assemble([only], values, results, opset)


def assemble(nodes, values: Mapping, outputs: Sequence[str], opset: int) -> onnx.ModelProto:
    typed = {name: value for name, value in values.items() if isinstance(value, str)}
    ports = ", ".join(f"{type} {name}" for name, type in typed.items())
    graph = onnx.parser.parse_graph(f"test ({ports}) => () {{}}")
    graph.node.extend(nodes)
    graph.initializer.extend(tensor(name, values[name]) for name in values if name not in typed)
    read = {name for each in graph.node for name in graphs.reads(each)}
    unread = [name for each in graph.node for name in each.output if name and name not in read]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs or unread)
    standard = [helper.make_opsetid("", opset)]
    others = [helper.make_opsetid(name, 1) for name in sorted({n.domain for n in nodes} - {""})]
    version = max(helper.find_min_ir_version_for(standard), 8)
    proto = helper.make_model(graph, opset_imports=standard + others, ir_version=version)
    inferred = onnx.shape_inference.infer_shapes(proto, data_prop=True).graph
    types = {
        info.name: info.type for info in (*inferred.output, *inferred.value_info, *graph.input)
    }
    for info in proto.graph.output:
        if types[info.name].WhichOneof("value"):
            info.type.CopyFrom(types[info.name])
    return proto


def tensor(name: str, value) -> onnx.TensorProto:
    if not isinstance(value, onnx.TensorProto):
        array = np.asarray(value)
        plain_floats = array.dtype == np.float64 and not hasattr(value, "dtype")
        value = numpy_helper.from_array(array.astype(np.float32) if plain_floats else array)
    named = onnx.TensorProto()
    named.CopyFrom(value)
    named.name = name
    return named


def feeds(proto: onnx.ModelProto, inputs: Inputs = None, sizes: Mapping[str, int] | None = None):
    """An array for each input: the given one, or a random one at these sizes."""
    infos = graphs.real_inputs(proto.graph)
    if not isinstance(inputs, Mapping):
        inputs = dict(zip((info.name for info in infos), inputs or (), strict=False))
    arrays = {}
    for seed, info in enumerate(infos, 1):
        dtype = helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
        if inputs.get(info.name) is not None:
            arrays[info.name] = np.asarray(inputs[info.name], dtype)
        else:
            dims = info.type.tensor_type.shape.dim
            shape = [(sizes or {})[d.dim_param] if d.dim_param else d.dim_value for d in dims]
            arrays[info.name] = random(*shape, dtype=dtype, seed=seed)
    return arrays


@contextmanager
def needs(target: str) -> Iterator[None]:
    """Skip the test if the target's runtime is missing, or fail it in CI."""
    try:
        runtimes.require_runtime(target)
        if target == "webnn":
            chromium.provide()
        yield
    except (runtimes.MissingRuntime, Unavailable, subprocess.CalledProcessError) as why:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(why))


def reference(proto: onnx.ModelProto, inputs: Inputs = None) -> list[np.ndarray]:
    """What onnxruntime computes."""
    with needs("onnx"):
        return runtimes.run_onnx(proto.SerializeToString(), feeds(proto, inputs)).outputs


def compiled(proto, pipeline: str = "", *, input_shapes=None, dims=None, plugins=(), **options):
    """The IR after a pipeline. Warnings are dropped."""
    plugins = api.load_plugins(plugins)
    with collect_warnings():
        module = api.load(proto, input_shapes=input_shapes, dims=dims, plugins=plugins)
        if pipeline:
            api.run_passes(module, pipeline, plugins=plugins, **options)
    return module


def op_names(module) -> list[str]:
    """The program's ops in order, without those that take no operand, such as constants."""
    ops = list(program.operations(program.body(module)))[:-1]
    return [op.name for op in ops if op.operands]


def run(module, inputs: Mapping[str, np.ndarray], target: str, setting=None) -> list[np.ndarray]:
    """Run IR in the interpreter ("numpy"), or write its files and run those on their runtime."""
    if target == "numpy":
        from pycomp.dialects.onnx.interpreter import interpret

        return interpret(module, [inputs[port.name] for port in program.inputs(module)])
    with tempfile.TemporaryDirectory() as folder, needs(target), collect_warnings():
        api.write(module, Path(folder), stem="model")
        return runtimes.run_files(target, Path(folder), "model", inputs, setting=setting).outputs


def assert_close(actual, expected, tolerance: float | None = None) -> None:
    """Lists of arrays agree in shape, type and values. `tolerance` is of the largest value."""
    assert len(actual) == len(expected)
    for index, (got, want) in enumerate(zip(actual, map(np.asarray, expected), strict=True)):
        assert got.dtype == want.dtype, f"output {index} is {got.dtype}, not {want.dtype}"
        if fault := difference(got, want, tolerance).fault:
            raise AssertionError(f"output {index} {fault}")


def assert_matches(
    proto: onnx.ModelProto,
    target: str,
    inputs: Inputs = None,
    *,
    sizes: Sequence[Mapping[str, int]] = ({},),
    pipeline: str | None = None,
    tolerance: float | None = None,
    expected: Sequence[np.ndarray] | None = None,
    **options,
):
    """The target computes what onnxruntime does (or `expected`). Gives the compiled IR.

    Inputs that are not given are random. Symbolic sizes stay open, and the same IR runs at each of
    `sizes`. `options` are those of `compiled`.
    """
    __tracebackhide__ = True
    if pipeline is None:
        pipeline = "" if target == "numpy" else f"onnx-to-{target}"
    module = compiled(proto, pipeline, **options)
    for each in sizes:
        arrays = feeds(proto, inputs, each)
        wanted = reference(proto, arrays) if expected is None else expected
        assert_close(run(module, arrays, target), wanted, tolerance)
    return module


def refusal(proto: onnx.ModelProto, target: str, **options) -> str:
    """The words with which compiling for a target is refused."""
    with tempfile.TemporaryDirectory() as folder, pytest.raises(CompileError) as caught:
        api.write(compiled(proto, f"onnx-to-{target}", **options), Path(folder), stem="model")
    return str(caught.value)
