"""The declared types of a graph's inputs and outputs.

Runtimes do not enforce dimension names, so two axes with one name may differ in size.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute

from pycomp.compiler.formats.onnx import graphs
from pycomp.compiler.formats.onnx.reader import pb
from pycomp.compiler.formats.onnx.tensors import declared_type
from pycomp.dialects.core import Diagnostic, Dim, describe, dtype, program, shape, symbol
from pycomp.dialects.core.dims import is_unknown, symbols
from pycomp.dialects.core.least_sizes import is_positive
from pycomp.dialects.core.types import is_ranked

_PLACEHOLDERS = frozenset(
    {
        *("none", "null", "nil", "nan", "na", "n/a", "undefined", "unspecified", "unk", "unknown"),
        *("dyn", "dynamic", "dynamic_axis", "dynamic_axes", "dynamic_dim", "dynamicdimension"),
        *("any", "auto", "free", "var", "variable", "*", "-", ""),
    }
)
"""Words for "any size". With a number, as in tf2onnx's `unk__12`, they are real names."""


def declared_inputs(graph: pb.GraphProto) -> tuple[dict[str, Attribute], dict[str, str]]:
    """The inputs' types, and for each generated dimension name the placeholder that it replaces."""
    infos = graphs.real_inputs(graph)
    taken = Counter(dim.dim_param for info in infos for dim in info.type.tensor_type.shape.dim)
    placeholders: dict[str, str] = {}

    def open_size(port: str, axis: int, given: str) -> Dim:
        if not _is_no_name(given) and (taken[given] == 1 or not _is_placeholder(given)):
            return symbol(given)
        name = f"{port}_{axis}"
        while name in taken or is_unknown(name):
            name = f"_{name}"
        taken[name] = 1
        if given:
            placeholders[name] = given
        return symbol(name)

    types = {info.name: declared_type(info.type, partial(open_size, info.name)) for info in infos}
    return types, placeholders


def _is_no_name(text: str) -> bool:
    return not text or is_unknown(text) or text.lstrip("-").isdecimal()


def _is_placeholder(text: str) -> bool:
    return _is_no_name(text) or text.strip(" _<>").lower() in _PLACEHOLDERS


def named_sizes(graph: pb.GraphProto, types: Mapping[str, Attribute]) -> dict[str, Dim]:
    """The size of each declared dimension name in `types`, if all of its uses agree."""
    found: dict[str, set[Dim]] = {}
    for info in graphs.real_inputs(graph):
        dims = shape(types[info.name]) if is_ranked(types[info.name]) else ()
        for declared, dim in zip(info.type.tensor_type.shape.dim, dims, strict=False):
            if not _is_placeholder(declared.dim_param):
                found.setdefault(declared.dim_param, set()).add(dim)
    return {name: dims.pop() for name, dims in found.items() if len(dims) == 1}


def misdeclared_outputs(
    graph: pb.GraphProto, module: ModuleOp, names: Mapping[str, Dim]
) -> Iterator[Diagnostic]:
    """The outputs that cannot be as declared. A name that is not in `names` fits any size."""
    for info, port in zip(graph.output, program.outputs(module), strict=True):
        declared = declared_type(info.type, lambda _, name: symbol(name or "?"))
        if not is_ranked(declared) or not is_ranked(port.value):
            continue
        said, found = shape(declared), shape(port.value)
        if (dtype(declared), len(said)) != (dtype(port.value), len(found)) or any(
            _contradicts(*pair, names) for pair in zip(said, found, strict=True)
        ):
            message = f"is declared as {describe(declared)}, but is {describe(port.value)}"
            yield Diagnostic(f"the output {info.name!r} {message}", code="output-type")


def _contradicts(said: Dim, found: Dim, names: Mapping[str, Dim]) -> bool:
    if isinstance(said, int):
        return isinstance(found, int) and said != found
    gap = names.get(str(said.factor), found) - found
    ones = dict.fromkeys(symbols([gap]), 1)
    return is_positive(gap, ones) or is_positive(-gap, ones)
