"""Running written files on their runtime, with arrays as the ONNX model takes and gives them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from pycomp.compiler.backend import UNSATURATED, Feeds, Job, Port, Ran, Runner
from pycomp.compiler.formats.onnx import reader
from pycomp.compiler.plugins import registry
from pycomp.compiler.plugins.extensions import Extensions
from pycomp.compiler.run.child import MissingRuntime, RuntimeFailure, stop_runtimes, submit
from pycomp.compiler.write.interface import read_interface
from pycomp.dialects.core import Array, CompileError, Diagnostic, Interface, dtypes
from pycomp.dialects.core.least_sizes import check_sizes

__all__ = [
    "MissingRuntime",
    "RuntimeFailure",
    "require_runtime",
    "run_files",
    "run_onnx",
    "run_steps",
    "stop_runtimes",
]


def require_runtime(target: str, extensions: Extensions | None = None) -> Runner:
    """The target's runner, if it has one and that is installed."""
    backend = registry.find_backend(target, extensions or Extensions())
    if backend is None or backend.runner is None:
        hint = "A plugin gives its target one with Backend(..., runner=Runner(...))."
        raise MissingRuntime(f"pycomp knows no runtime for the target {target!r}", hint)
    if (package := backend.runner.package) and find_spec(package) is None:
        message = f"running {target} files needs the package {package}"
        raise MissingRuntime(message, f"Install it with: pip install {package}")
    return backend.runner


def run_onnx(
    model: Path | bytes,
    inputs: Mapping[str, Array],
    outputs: Sequence[str] = (),
    *,
    runs: int = 1,
    folder: Path | None = None,
) -> Ran:
    """Run a model on onnxruntime, unoptimized. Gives all outputs unless some are named.

    For a model given as bytes, `folder` is where its external data lies.
    """
    runner = require_runtime("onnx")
    feeds = [({"port": name}, np.asarray(array, order="C")) for name, array in inputs.items()]
    wanted = [{"port": name} for name in outputs]
    setting = UNSATURATED if _has_integer_products(model) else None
    if isinstance(model, Path):
        job = Job(model.absolute().parent, model.name, feeds, wanted, runs, setting=setting)
    else:
        job = Job((folder or Path()).absolute(), "", feeds, wanted, runs, model, setting)
    return submit(runner, job)


_INTEGER_PRODUCTS = {
    *("MatMulInteger", "MatMulIntegerToFloat", "QLinearMatMul", "QLinearConv", "QGemm"),
    *("QAttention", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM"),
}


def _has_integer_products(model: Path | bytes) -> bool:
    read = reader.read(model) if isinstance(model, Path) else reader.from_bytes(model)
    return any(node.op_type in _INTEGER_PRODUCTS for node in read.proto.graph.node)


def run_files(
    target: str,
    folder: Path,
    stem: str,
    inputs: Mapping[str, Array],
    runs: int = 1,
    extensions: Extensions | None = None,
    setting: str | None = None,
) -> Ran:
    """Run what was compiled into `folder`. The outputs come in the graph's order."""
    if target == "onnx":
        return run_onnx(folder / f"{stem}.onnx", inputs, runs=runs)
    return run_steps(target, folder, stem, [inputs], runs, extensions, setting)


def run_steps(
    target: str,
    folder: Path,
    stem: str,
    steps: Sequence[Mapping[str, Array]],
    runs: int = 1,
    extensions: Extensions | None = None,
    setting: str | None = None,
) -> Ran:
    """As `run_files`, for a decoder that keeps its state. The steps' outputs follow each other."""
    runner = require_runtime(target, extensions)
    interface = read_interface(folder, stem, target)
    sizes = [_sizes_of(interface, inputs) for inputs in steps]
    first, *later = (_feeds(interface, *step) for step in zip(steps, sizes, strict=True))
    read = [port for port in interface["outputs"] if port["port"] is not None]
    job = Job(
        folder.absolute(),
        stem,
        first,
        read,
        runs,
        setting=setting,
        sizes=tuple(sizes[0].items()),
        later=later,
        cache=interface.get("cache", ()),
    )
    ran = submit(runner, job)
    if (given := len(ran.outputs)) != (wanted := len(read) * len(steps)):
        raise RuntimeFailure(runner, f"it gives {given} outputs, not {wanted}")
    arrays = iter(ran.outputs)
    outputs = [
        _empty(port, bound) if port["port"] is None else _as_onnx(runner, port, next(arrays), bound)
        for bound in sizes
        for port in interface["outputs"]
    ]
    return ran._replace(outputs=outputs)


def _sizes_of(interface: Interface, inputs: Mapping[str, Array]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for port in interface["inputs"]:
        if port["port"] is not None or port["name"] in inputs:
            _bind(port, inputs[port["name"]], sizes)
    check_sizes(interface.get("least_sizes", {}), sizes)
    return sizes


def _feeds(interface: Interface, inputs: Mapping[str, Array], sizes: Mapping[str, int]) -> Feeds:
    return [
        (port, _as_type(inputs[port["name"]], port["dtype"]).reshape(_sized(port["shape"], sizes)))
        for port in interface["inputs"]
        if port["port"] is not None
    ]


def _empty(port: Port, sizes: Mapping[str, int]) -> Array:
    dims = [max(size, 0) for size in _sized(port["onnx_shape"], sizes)]
    return _as_type(np.zeros(dims), port["onnx_dtype"])


def _bind(port: Port, array: Array, sizes: dict[str, int]) -> None:
    dims = port["onnx_shape"]
    for dim, size in zip(dims, array.shape, strict=False):
        if isinstance(dim, str):
            sizes.setdefault(dim, size)
    if _sized(dims, sizes) != array.shape:
        message = f"the input {port['name']!r} must have the shape {dims}, not {list(array.shape)}"
        raise CompileError(Diagnostic(message, code="shape"))


def _sized(dims: Iterable[int | str], sizes: Mapping[str, int]) -> tuple[int, ...]:
    return tuple(sizes.get(dim, -1) if isinstance(dim, str) else dim for dim in dims)


def _as_type(array: Array, name: str) -> Array:
    return np.array(dtypes.convert(np.asarray(array), dtypes.BY_NAME[name]), order="C")


def _as_onnx(runner: Runner, port: Port, array: Array, sizes: Mapping[str, int]) -> Array:
    found = zip(reversed(port["shape"]), reversed(array.shape), strict=False)
    sizes = {dim: size for dim, size in found if isinstance(dim, str)} | dict(sizes)
    promised, dims = _sized(port["shape"], sizes), _sized(port["onnx_shape"], sizes)
    if dims.count(-1) > 1 and len(dims) == len(promised):  # the runtime knew more of the sizes
        dims = promised
    fits = dims.count(-1) == 1 or (-1 not in dims and math.prod(dims) == array.size)
    if not fits or [n for n in promised if abs(n) != 1] != [n for n in array.shape if n != 1]:
        why = f"the output {port['name']!r} has the shape {list(array.shape)}, not {port['shape']}"
        raise RuntimeFailure(runner, why)
    return _as_type(array, port["onnx_dtype"]).reshape(dims)
