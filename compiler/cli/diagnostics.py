"""A refusal as one report: nodes grouped by op, then the flags that get past it."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute

from pycomp.compiler import read
from pycomp.compiler.formats.onnx.cuts import values_before
from pycomp.compiler.formats.onnx.reader import pb
from pycomp.dialects.core import CompileError, Diagnostic, Sym, shape, size
from pycomp.dialects.core.dims import is_abbreviation, is_unknown, symbols
from pycomp.dialects.core.errors import collect_warnings
from pycomp.dialects.core.types import is_ranked, is_tensor

_NAMES_SHOWN = 4
_RANDOM = frozenset(
    {"Bernoulli", "Multinomial"}
    | {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
)


def report(
    diagnostics: Sequence[Diagnostic],
    model: str,
    inputs: Mapping[str, Attribute],
    load_again: Callable[[], ModuleOp] | None = None,
) -> str:
    """`inputs` are the program's, as it was loaded from the file `model`."""
    grouped = [each for each in diagnostics if each.code == "unsupported" and each.node]
    about = f"{model}: " if model and model != "-" else ""
    lines, counts = [], Counter[str]()
    for each in (each for each in diagnostics if each.code != "unsupported" or not each.node):
        counts[each.code] += 1
        # one missing file would give an error per tensor
        if each.code != "tensor" or counts["tensor"] <= _NAMES_SHOWN:
            lines.append(f"error: {'' if Path(model).name in each.message else about}{each}")
    if (more := counts["tensor"] - _NAMES_SHOWN) > 0:
        lines.append(f"error: {about}{more} more tensors have faults; `pycomp validate` lists them")
    if grouped:
        count = len({node for each in grouped for node in each.nodes})
        lines += [
            f"error: {about}{count} node{'s' * (count > 1)} cannot be compiled",
            *_by_op(grouped),
        ]
    noise = noise_flags(grouped, model)
    rest = [each for each in grouped if not (noise and _is_random(each))]
    cures = {
        "Fix the open sizes, with a number in place of each name:": size_flags(diagnostics, inputs),
        "To feed the random numbers yourself, add:": noise,
        "If these inputs are always the same, make them constants, with a value for each V:": (
            value_flags(rest, inputs, load_again) if rest and load_again else ""
        ),
        "To compile the model up to these nodes and do the rest yourself, add:": cut_flags(
            [each for each in rest if not size_flags([each], inputs)], model
        ),
    }
    lines += (f"{advice}\n  {flags}" for advice, flags in cures.items() if flags)
    return "\n".join(lines)


def size_flags(diagnostics: Iterable[Diagnostic], inputs: Mapping[str, Attribute]) -> str:
    """The options that bind the sizes which these diagnostics blame."""
    named = {name for each in diagnostics for name in each.open_sizes}
    blamed = {name for name in named if not is_unknown(name)}
    if any(map(is_abbreviation, named)):  # its formula is gone, so blame every dynamic size
        blamed |= symbols(dim for t in inputs.values() if is_ranked(t) for dim in shape(t))
    flags = [
        f"--input-shape={name}=SIZES"
        for name, t in inputs.items()
        if is_tensor(t) and not is_ranked(t)
    ]
    for name, type in inputs.items():
        dims = shape(type) if is_ranked(type) else ()
        if any(isinstance(dim, Sym) and dim.factor in blamed for dim in dims):
            sizes = ",".join(str(getattr(dim, "factor", dim)) for dim in dims)
            flags.append(f"--input-shape={name}={sizes}")
    return _spell(flags)


def value_flags(
    diagnostics: Sequence[Diagnostic],
    inputs: Mapping[str, Attribute],
    load_again: Callable[[], ModuleOp],
) -> str:
    """The options that fix the inputs which decide these nodes' settings."""
    from pycomp.compiler.cli.cures import deciding_inputs, may_be_a_setting

    if not any(map(may_be_a_setting, inputs.values())):
        return ""
    try:
        with collect_warnings():  # the user has seen them
            ports = deciding_inputs(load_again(), diagnostics)
    except CompileError:
        return ""
    return _spell(f"--input-value={p.name}={','.join('V' * int(size(p.value)))}" for p in ports)


def noise_flags(diagnostics: Sequence[Diagnostic], model: str) -> str:
    """The options that make the results of all random nodes inputs, if one is refused."""
    nodes = _graph_of(model).node if any(map(_is_random, diagnostics)) else ()
    return _spell(f"--start-at={node.output[0]}" for node in nodes if node.op_type in _RANDOM)


def _is_random(diagnostic: Diagnostic) -> bool:
    return any(node.op_type in _RANDOM for node in diagnostic.nodes)


def cut_flags(diagnostics: Sequence[Diagnostic], model: str) -> str:
    """The options that end the model just before the nodes of these diagnostics."""
    refused = {node for each in diagnostics for node in each.nodes}
    before = values_before(_graph_of(model), refused) if refused else ()
    return _spell(f"--stop-at={name}" for name in before)


def _graph_of(model: str) -> pb.GraphProto:
    """An empty one, unless the file is an ONNX model."""
    if model != "-" and read.is_onnx_file(Path(model)):
        with suppress(CompileError):
            return read.read_model(model).proto.graph
    return pb.GraphProto()


def _spell(flags: Iterable[str]) -> str:
    """Only a value that looks like an option needs the `=`."""
    parts = (flag.partition("=") for flag in flags)
    return " ".join(f"{f}{'=' if v[:1] == '-' else ' '}{shlex.quote(v)}" for f, _, v in parts)


def _by_op(diagnostics: Sequence[Diagnostic]) -> Iterator[str]:
    ops: dict[str, dict[str, list[str]]] = {}
    for each in diagnostics:
        assert each.node
        names = ops.setdefault(each.node.op_type, {}).setdefault(each.message, [])
        names.append(f"{each.node.name!r}{each.fusion}")
    for op_type, reasons in ops.items():
        yield f"  {op_type}"
        for reason, names in reasons.items():
            more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
            yield f"    {', '.join(names[:_NAMES_SHOWN])}{more}: {reason}"
