"""The statistics and trial compilations behind `pycomp inspect`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation

from pycomp.compiler import pass_manager
from pycomp.compiler.formats.onnx import graphs
from pycomp.compiler.formats.onnx.reader import pb
from pycomp.compiler.pass_manager import Passes
from pycomp.compiler.plugins import registry
from pycomp.compiler.plugins.blame import blaming_plugins
from pycomp.compiler.plugins.extensions import Extensions
from pycomp.compiler.write.files import target_of
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    CompileError,
    ConstantOp,
    Diagnostic,
    Dim,
    TensorData,
    Terminator,
    product,
    program,
    shape,
    size,
)
from pycomp.dialects.core.dims import symbols
from pycomp.dialects.core.errors import collect_warnings
from pycomp.dialects.core.types import is_ranked
from pycomp.passes.options import Options


@dataclass(frozen=True)
class Prospect:
    """The refusals and warnings that compiling for a target would give."""

    refusals: Sequence[Diagnostic]
    warnings: Sequence[Diagnostic]


def prospects(module: ModuleOp, plugins: Extensions, options: Options) -> dict[str, Prospect]:
    """For each target that the program can still be compiled for."""
    if isinstance(target := module.attributes.get(program.TARGET), StringAttr):
        return {target.data: _prospect(module, (), plugins, options)}
    return {
        target.name: _prospect(module, target.load_pipeline().name, plugins, options)
        for target in registry.targets(plugins)
    }


def _prospect(
    module: ModuleOp, pipeline: Passes, plugins: Extensions, options: Options
) -> Prospect:
    copy = module.clone()
    with collect_warnings() as warnings:
        try:
            with collect_warnings():  # hides "has no effect" warnings about options
                steps = pass_manager.schedule(copy, pipeline, plugins, options)
            pass_manager.run(copy, steps, plugins)
            with blaming_plugins(plugins, "verifying"):
                target_of(copy, plugins)[1].verify(copy)
        except CompileError as refusal:
            return Prospect(refusal.diagnostics, ())
    return Prospect((), warnings)


def symbolic_sizes(module: ModuleOp) -> list[str]:
    ports = (port.value for port in program.inputs(module) if is_ranked(port.value))
    return sorted(symbols(dim for value in ports for dim in shape(value)))


def count_nodes(graph: pb.GraphProto) -> Counter[str]:
    counts: Counter[str] = Counter()
    for node in graph.node:
        counts[".".join(filter(None, [graphs.canonical_domain(node.domain), node.op_type]))] += 1
        for inner in graphs.subgraphs(node):
            counts += count_nodes(inner)
    return counts


def count_ops(module: ModuleOp) -> Counter[str]:
    ops = list(program.operations(program.body(module)))[:-1]
    return Counter(op.name for op in ops if not isinstance(op, ConstantOp | Terminator))


def weights(module: ModuleOp) -> set[TensorData]:
    """The constants that ops compute with. Short integer tensors are shapes and indices."""
    ops = program.operations(program.body(module))
    used = (op.value for op in ops if isinstance(op, ConstantOp) and op.result.uses)
    return set(filter(_is_weight, used))


def _is_weight(data: TensorData) -> bool:
    return (
        data.dtype.is_float or (data.dtype.is_integer and data.dtype.bits < 32) or not data.is_small
    )


def multiply_adds(module: ModuleOp) -> Dim | None:
    """None for a lowered program, whose ops this does not know."""
    if program.TARGET in module.attributes:
        return None
    return sum(map(_multiply_adds, program.operations(program.body(module))))


def _multiply_adds(op: Operation) -> Dim:
    match op:
        case onnx.Conv():
            return size(op.result) * product(shape(op.weight)[1:])
        case onnx.ConvTranspose():
            return size(op.input) * product(shape(op.weight)[1:])
        case onnx.MatMul() | onnx.MatMulInteger():
            return size(op.result) * shape(op.a)[-1]
        case onnx.Gemm():
            return size(op.result) * shape(op.a)[0 if op.trans_a else 1]
        case onnx.Attention():
            return (size(op.q) + size(op.result)) * shape(op.k)[2]
        case onnx.Recurrent():
            return product(shape(op.input)[:2]) * (size(op.weight) + size(op.recurrence))
    return 0
