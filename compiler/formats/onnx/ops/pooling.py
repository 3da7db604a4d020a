"""Pools."""

from functools import reduce
from typing import Any

from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.compiler.formats.onnx.ops.convolution import geometry, read_windows
from pycomp.dialects import onnx
from pycomp.dialects.core import Value, dtype, product, rank, require, shape, size
from pycomp.dialects.onnx.windows import make_windows
from pycomp.passes.decompose.precision import widened
from pycomp.passes.decompose.windows import pad_windows, tap_slices


def _settings(node: OnnxNode) -> dict[str, Any]:
    """A pool's attributes, with `ceil_mode` only where it may change the windows."""
    x, kernel = node.input(0), node["kernel_shape"]
    settings = geometry(node, x, kernel)
    if node.get("ceil_mode") and "pads" in settings:
        windows = make_windows(shape(x)[2:], kernel, **settings)
        settings["ceil_mode"] = any(window.ceiled() != window for window in windows)
    return settings | {"kernel_shape": kernel}


def _mean_of_whole_kernel(node: OnnxNode, emit: onnx.Builder, x: Value) -> Value:
    """An average in which padding counts, and ceil mode's overhang too."""
    settings = _settings(node)
    if settings.pop("ceil_mode", False):
        pads, steps = settings["pads"], (settings["strides"], settings["dilations"])
        windows = make_windows(shape(x)[2:], settings["kernel_shape"], *steps, pads)
        x, settings["pads"] = pad_windows(emit, x, [w.ceiled() for w in windows]), (0,) * len(pads)
    return emit(onnx.AveragePool(x, count_include_pad=True, **settings))


@converts("MaxPool")
def max_pool(node: OnnxNode, emit: onnx.Builder) -> list[Value]:
    x, by_columns = node.input(0), node.get("storage_order", 0)
    pool = onnx.MaxPool(x, **_settings(node))
    windows, lowest = pool.windows(), pool.lowest
    y = emit(pool)
    if not node.has_output(1):
        return [y]
    planes, sizes = shape(x)[:2], shape(x)[2:]
    area, ones = product(sizes), [1] * len(sizes)
    places = pad_windows(emit, emit.reshape(emit.arange(area), [1, 1, *sizes]), windows, area - 1)
    taps = zip(
        tap_slices(emit, pad_windows(emit, x, windows, lowest), windows),
        tap_slices(emit, places, windows),
        strict=True,
    )
    first = reduce(emit.min, (emit.where(emit.equal(seen, y), at, area - 1) for seen, at in taps))
    if by_columns:
        order = emit.transpose(
            emit.reshape(emit.arange(area), sizes[::-1]), range(len(sizes))[::-1]
        )
        first = emit.gather(emit.reshape(order, [area]), first)
    starts = emit.reshape(emit.mul(emit.arange(product(planes)), area), [*planes, *ones])
    return [y, emit.add(first, starts)]


@converts("MaxUnpool")
def max_unpool(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, windows = node.input(0), read_windows(node, shape(node.input(0))[2:], node["kernel_shape"])
    if (given := node.optional(2)) is not None:
        dims = onnx.known_sizes(given, "output sizes")
    else:
        dims = (*shape(x)[:2], *(w.reach(w.size) - w.before - w.after for w in windows))
    zeros = emit.full([product(dims)], 0, dtype(x))
    indices, values = (emit.reshape(each, [size(x)]) for each in (node.input(1), x))
    return emit.reshape(emit(onnx.ScatterElements(zeros, indices, values)), dims)


@converts("AveragePool")
def average_pool(node: OnnxNode, emit: onnx.Builder) -> Value:
    """Whether `count_include_pad` counts ceil mode's overhang too is disputed.

    PyTorch and onnxruntime leave it out, and exported models rely on that. For dilated pools, which
    PyTorch lacks, ONNX's own tests count it.
    """
    counts_pads = bool(node.get("count_include_pad"))
    if counts_pads and any(dilation != 1 for dilation in node.get("dilations", ())):
        return _mean_of_whole_kernel(node, emit, node.input(0))
    settings = _settings(node)
    counts_pads &= any(settings.get("pads", [True]))
    return emit(onnx.AveragePool(node.input(0), count_include_pad=counts_pads, **settings))


@converts("GlobalAveragePool", "GlobalMaxPool")
def global_pool(node: OnnxNode, emit: onnx.Builder) -> Value:
    kind = onnx.ReduceMax if node.op_type == "GlobalMaxPool" else onnx.ReduceMean
    return emit(kind(node.input(0), axes=tuple(range(2, rank(node.input(0))))))


@converts("LpPool", "GlobalLpPool")
def lp_pool(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, p = widened(emit, node.input(0)), node.get("p", 2)
    require(p > 0, f"p must be positive, not {p}")
    powers = emit.mul(x, x) if p == 2 else emit.pow(emit(onnx.Abs(x)), p)
    if node.op_type == "GlobalLpPool":
        total = emit.sum(powers, range(2, rank(x)))
    else:
        total = emit.mul(_mean_of_whole_kernel(node, emit, powers), product(node["kernel_shape"]))
    root = emit(onnx.Sqrt(total)) if p == 2 else emit.pow(total, 1 / p)
    return emit.cast(root, dtype(node.input(0)))
