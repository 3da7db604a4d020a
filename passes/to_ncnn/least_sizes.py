"""Finding the smallest dynamic sizes at which no blob is empty: ncnn crashes or gives garbage."""

import itertools
from collections.abc import Iterator
from contextlib import suppress

from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects import ncnn
from pycomp.dialects.core import CompileError, Diagnostic, Dim, Sym, program, shape, warn
from pycomp.dialects.core.dims import period_of, substitute, symbols
from pycomp.dialects.core.least_sizes import LeastSizes, is_positive, needed_for
from pycomp.dialects.core.locations import about
from pycomp.dialects.ncnn import graph

_NEVER_EMPTIER = (ncnn.BinaryOp, ncnn.Concat, ncnn.MatMul, ncnn.Reshape)
"""Layers whose new sizes are positive if their operands' are."""
_STEPS = (0, 1, 2, 3, 4, 5, 6, 7, 11, 15, 31, 63, 1023, 65535)
_MAX_TRIALS = 256
_MAX_PERIOD = 4096
_USUAL_PERIOD = 512
"""For a size whose period is not known, as with a `max` inside a division."""


def require_no_empty_blob(module: ModuleOp, of_the_model: LeastSizes) -> None:
    """Record the least sizes, and warn where they are more than the model itself needs."""
    least, seen = dict(of_the_model), set[Dim]()
    blamed: dict[str, ncnn.Layer] = {}
    unbounded: list[tuple[ncnn.Layer, Sym]] = []
    for layer in graph.layers(module):
        for dim in _open_sizes(layer):
            if dim not in seen and not isinstance(layer, _NEVER_EMPTIER):
                if (needed := needed_for(dim, least)) is None:
                    unbounded.append((layer, dim))
                elif not isinstance(layer, ncnn.Input):
                    blamed |= dict.fromkeys(needed, layer)
                least |= needed or {}
            seen.add(dim)
    program.require_sizes(module, least)
    caches = (pair for pair in _caches(module, least) if not of_the_model.get(pair[0]))
    for name, layer in (dict(caches) | blamed).items():
        _warn(layer, f"so the files need {name!r} to be at least {least[name]}")
    for layer, dim in unbounded:
        if (example := _emptying(dim, least)) is not None:
            if len(dim.names) == 1 and example:  # no least size keeps the files from failing
                message = f"ncnn has no empty tensors, and this node gives one{example}"
                raise CompileError(about(layer, message, "unsupported", open_sizes=dim.names))
            _warn(layer, f"so the files fail where this node gives one{example}")
            break  # the later ones tend to follow from it


def _open_sizes(layer: ncnn.Layer) -> Iterator[Sym]:
    values = layer.operands if isinstance(layer, ncnn.Input) else layer.results
    return (dim for value in values for dim in shape(value) if isinstance(dim, Sym))


def _caches(module: ModuleOp, least: LeastSizes) -> Iterator[tuple[str, ncnn.Layer]]:
    """The sizes that users expect to start at 0, as a cache's: a Concat extends them."""
    outputs = {dim for port in program.outputs(module) for dim in shape(port.onnx_type)}
    joins = (layer for layer in graph.layers(module) if isinstance(layer, ncnn.Concat))
    lengths = {shape(part)[join.axis]: join for join in joins for part in join.parts}
    for length, join in lengths.items():
        if isinstance(length, Sym) and isinstance(name := length.factor, str) and name in least:
            without = {**least, name: 0}
            if all(is_positive(dim, without) for dim in outputs if name in symbols([dim])):
                yield name, join


def _emptying(dim: Sym, least: LeastSizes) -> str | None:
    """ ", as at n=3" if `dim` is 0 there, "" if it may be 0, and None if it seems never to be."""
    if not dim.names <= least.keys():  # there is no telling
        return ""
    for sizes in _trials(dim, {name: least[name] for name in sorted(dim.names)}):
        with suppress(ZeroDivisionError):
            if int(substitute(dim, sizes)) == 0:
                return ", as at " + ", ".join(f"{name}={size}" for name, size in sizes.items())
    return "" if period_of(dim) > _MAX_PERIOD else None


def _trials(dim: Sym, least: LeastSizes) -> Iterator[LeastSizes]:
    """Some small and large sizes, and then each remainder that the divisions in `dim` can leave."""
    for steps in itertools.islice(itertools.product(_STEPS, repeat=len(least)), _MAX_TRIALS):
        yield {name: least[name] + step for name, step in zip(least, steps, strict=True)}
    for name in least:
        for step in range(min(period_of(dim) or _USUAL_PERIOD, _MAX_PERIOD)):
            yield {**least, name: least[name] + step}


def _warn(layer: ncnn.Layer, consequence: str) -> None:
    hint = "To run the model there, compile it with those sizes bound."
    message = f"ncnn has no empty tensors, {consequence}"
    warn(Diagnostic(message, program.node_of(layer), hint, "least-size"))
