"""If. Where the condition is known at compile time, the taken branch is inlined."""

from collections.abc import Sequence
from itertools import chain, permutations

from xdsl.ir import Region

from pycomp.compiler.formats.onnx import graphs
from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.node import Imported, OnnxNode
from pycomp.compiler.formats.onnx.regions import (
    are_single,
    held_back,
    import_region,
    require_tensors,
    reshape_result,
    warn_of_ranks,
)
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Diagnostic,
    Sym,
    Unsupported,
    Value,
    describe,
    is_static,
    producer,
    rank,
    scalar,
    shape,
    warn,
)
from pycomp.dialects.onnx.constants import sizes_behind
from pycomp.dialects.onnx.control import name_results, yielded

_BRANCHES = ("then_branch", "else_branch")


@converts("If")
def branch(node: OnnxNode, emit: onnx.Builder) -> Sequence[Imported]:
    condition = emit.reshape(node.input(0), ())
    if (holds := scalar(condition)) is not None:
        node.ignore(*_BRANCHES)
        return node.inline(_BRANCHES[not holds])

    branches, faults = zip(*(_branch(node, name) for name in _BRANCHES), strict=True)
    try:
        if (viable := _only_viable(node, faults)) is not None:
            return node.inline(viable)
        node.scope.session.faults.extend(chain(*faults))
        for each in branches:
            require_tensors(each)
        if sizes_behind(condition) and (squeezed := _squeezed_axis(branches)):
            return [node.squeeze_if_one(*squeezed)]
        _match_ranks(node, *branches)
        name_results(op := onnx.If(condition, *branches), node.proto.output)
        return emit.results(op)
    except Unsupported as why:
        sizes = sizes_behind(condition)
        decided_by = f"; its condition depends on {', '.join(sorted(sizes))}" if sizes else ""
        raise Unsupported(f"{why}{decided_by}", why.open_sizes | sizes) from None
    finally:
        for each in branches:
            if each.parent is None or each.parent.parent is None:  # not in the program
                each.drop_all_references()


def _branch(node: OnnxNode, name: str) -> tuple[Region, list[Diagnostic]]:
    with held_back(node.scope) as faults:
        return import_region(node.scope, [], lambda scope, _: scope.inline(node[name], [])), faults


def _squeezed_axis(branches: Sequence[Region]) -> tuple[Value, list[int]] | None:
    """The value and the open axis of PyTorch's `x.squeeze(axis)`, which only one branch drops."""
    results = [value for each in branches for value in yielded(each)]
    for x, y in permutations(results) if len(results) == 2 else ():
        if (reshape := producer(y, onnx.Reshape)) and reshape.data is x:
            for axis, dim in enumerate(dims := shape(x)):
                if isinstance(dim, Sym) and dims[:axis] + dims[axis + 1 :] == shape(y):
                    return x, [axis]
    return None


def _match_ranks(node: OnnxNode, then: Region, otherwise: Region) -> None:
    """Make the branches agree on ranks. Only one-element results may differ, as `[]` and `[1]`."""
    pairs = zip(node.proto.output, yielded(then), yielded(otherwise), strict=False)
    for index, (name, a, b) in enumerate(pairs):
        if are_single(a, b):
            low, high, region = (a, b, otherwise) if rank(a) < rank(b) else (b, a, then)
            warn_of_ranks(graphs.label(node.proto), name, low, high)
            reshape_result(region, index, shape(low))
        elif rank(a) != rank(b):
            raise Unsupported(
                f"{name!r} is {describe(a)} in one branch and {describe(b)} in the other, "
                "but a value has one rank"
            )


def _only_viable(node: OnnxNode, faults: Sequence[list[Diagnostic]]) -> str | None:
    """The branch to take if the sizes that the user gave rule the other out.

    A model for two sample rates, say, has a branch for each, and each needs its own input length.
    """
    broken = [own for own in faults if own]
    if len(broken) != 1 or {fault.code for fault in broken[0]} != {"type"} or not _is_bound(node):
        return None
    viable = _BRANCHES[bool(faults[0])]
    message = f"always takes its {viable}, since the other cannot run at the given sizes"
    warn(Diagnostic(message, graphs.label(node.proto), str(broken[0][0]), "branch"))
    return viable


def _is_bound(node: OnnxNode) -> bool:
    """Whether an input has fixed sizes that the model leaves open."""
    return any(
        isinstance(value := node.scope.names.get(info.name), Value)
        and is_static(value)
        and any(dim.dim_value <= 0 for dim in info.type.tensor_type.shape.dim)
        for info in node.scope.model.proto.graph.input
    )
