"""Which function turns which ONNX node into ops. Converters live in `ops`, by family."""

import importlib
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

from pycomp.compiler.formats.onnx.node import Imported, OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import Value

Outputs: TypeAlias = Imported | Sequence[Imported | None] | None
"""The node's outputs (None for one that it does not have), or None to use its function body."""
Converter: TypeAlias = Callable[[OnnxNode, onnx.Builder], Outputs]
ConverterT = TypeVar("ConverterT", bound=Converter)

_COMMON_FAMILIES = (
    "basic",
    "shapes",
    "convolution",
    "pooling",
    "normalization",
    "resize",
    "quantization",
)
_FAMILIES = "pycomp.compiler.formats.onnx.ops"
"""The package whose modules register converters here as they are imported."""
_converters: dict[tuple[str, str], Converter] = {}


def converts(*op_types: str, domain: str = "") -> Callable[[ConverterT], ConverterT]:
    """Register a converter. It gives every opset's nodes the newest opset's meaning."""

    def register(converter: ConverterT) -> ConverterT:
        _converters.update({(domain, op_type): converter for op_type in op_types})
        return converter

    return register


def directly(*kinds: type[onnx.OnnxOp]) -> None:
    """Register ops whose nodes have the same inputs and attributes as their class, in any opset."""
    for kind in kinds:
        converts(kind.name.partition(".")[2], domain=kind.domain)(direct(kind))


def direct(kind: type[onnx.OnnxOp]) -> Converter:
    def convert(node: OnnxNode, emit: onnx.Builder) -> Sequence[Value]:
        return emit.results(kind(**node.operands_of(kind), **node.settings_of(kind)))

    return convert


def find(domain: str, op_type: str) -> Converter | None:
    """Imports converter modules, the common ones first, only until one has the op."""
    if (domain, op_type) not in _converters:
        for family in _families():
            importlib.import_module(f"{_FAMILIES}.{family}")
            if (domain, op_type) in _converters:
                break
    return _converters.get((domain, op_type))


def _families() -> Iterator[str]:
    yield from _COMMON_FAMILIES
    folders = importlib.import_module(_FAMILIES).__path__
    yield from (module.name for module in pkgutil.iter_modules(folders))
