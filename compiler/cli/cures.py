"""Finding the inputs that `--input-value` could fix to get past a refusal."""

from collections.abc import Iterable, Iterator

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation

from pycomp.compiler.formats.onnx import converters
from pycomp.dialects import onnx
from pycomp.dialects.core import Diagnostic, Value, is_static, program, shape, size
from pycomp.dialects.core.dims import is_unknown, symbols
from pycomp.dialects.core.types import is_ranked

_MAX_VALUES = 8
"""An input with more elements is data, not a setting."""


def may_be_a_setting(type: Attribute) -> bool:
    return is_ranked(type) and is_static(type) and 0 < int(size(type)) <= _MAX_VALUES


def deciding_inputs(module: ModuleOp, diagnostics: Iterable[Diagnostic]) -> list[program.Port]:
    """The small inputs that determine a refused node's parameters or its operands' shapes."""
    ports = program.inputs(module)
    ops = list(program.operations(program.body(module)))
    # For each value computed only from small inputs and shapes, the inputs that it depends on.
    sources = {port.value: {port.value} for port in ports if may_be_a_setting(port.onnx_type)}
    origins: dict[str, Operation] = {}
    for op in ops:
        if not op.regions and not isinstance(op, onnx.Opaque | onnx.Random):
            operands = () if isinstance(op, onnx.Sizes | onnx.Shape) else op.operands
            if all(each in sources for each in operands):
                behind = set[Value]().union(*(sources[each] for each in operands))
                sources.update(dict.fromkeys(op.results, behind))
        for name in _unknown_sizes(op.results):
            origins.setdefault(name, op)

    refused = {node for each in diagnostics for node in each.nodes}
    waiting = [op for op in ops if refused.intersection(program.nodes_of(op))]
    seen, found = set(waiting), set[Value]()
    for op in waiting:
        found.update(*(sources.get(each, ()) for each in _settings(op)))
        for origin in {origins.get(name, op) for name in _unknown_sizes(op.operands)} - seen:
            seen.add(origin)
            waiting.append(origin)
    return [port for port in ports if port.value in found]


def _unknown_sizes(values: Iterable[Value]) -> Iterator[str]:
    dims = (dim for value in values if is_ranked(value) for dim in shape(value))
    return filter(is_unknown, symbols(dims))


def _settings(op: Operation) -> Iterable[Value]:
    """The operands that are parameters, such as Resize's scales, rather than data."""
    match op:
        case onnx.If() | onnx.Range():
            return op.operands
        case onnx.Loop():
            return op.operands[:2]
        case onnx.Opaque():
            return op.operands[1:] if converters.find(op.op_domain, op.op_type) else ()
        case onnx.NonMaxSuppression() | onnx.Binary() | onnx.Concat() | onnx.Where():
            return ()
    return op.operands[1:]
