"""The reference outputs: onnxruntime's or, if it cannot run the model, the interpreter's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from pycomp.compiler.formats.onnx import graphs
from pycomp.compiler.formats.onnx.reader import Model, pb
from pycomp.compiler.run import runtimes
from pycomp.compiler.run.execution import interpreted
from pycomp.dialects.core import Array, Dim, Sym, Value, dtypes, is_static, program, rank, shape
from pycomp.dialects.core.dims import substitute
from pycomp.dialects.core.types import is_ranked

INTERPRETER = "the interpreter"


@dataclass(frozen=True)
class Expected:
    outputs: list[Array]
    source: str
    remark: str = ""


def expected(model: Model | None, module: ModuleOp, inputs: Mapping[str, Array]) -> Expected:
    """The outputs of `module`, which is `model` as imported, or came from text."""
    remark = ""
    if model:
        try:
            names = [port.name for port in program.outputs(module)]
            outputs = _with_kept_axes(module, inputs, values_of(model, inputs, names))
            return Expected(outputs, "onnxruntime")
        except runtimes.RuntimeFailure as failure:
            remark = str(failure)
        except runtimes.MissingRuntime:
            remark = "onnxruntime would be an independent reference: pip install onnxruntime"
    return Expected(interpreted(module, inputs), INTERPRETER, remark)


def _with_kept_axes(
    module: ModuleOp, inputs: Mapping[str, Array], outputs: Sequence[Array]
) -> list[Array]:
    """Restore the axes that onnxruntime's Squeeze dropped because a dynamic size was 1.

    The compiled model keeps them, and the importer has warned of that.
    """
    sizes: dict[str, Dim] = {}
    for port in program.inputs(module):
        dims = shape(port.value) if is_ranked(port.value) else ()
        pairs = zip(dims, np.shape(inputs.get(port.name, ())), strict=False)
        sizes |= {str(dim.factor): size for dim, size in pairs if isinstance(dim, Sym)}

    def kept(value: Value, array: Array) -> Array:
        if not is_ranked(value) or is_static(value) or array.ndim >= rank(value):
            return array
        dims = [substitute(dim, sizes) for dim in shape(value)]
        fits = [dim for dim in dims if dim != 1] == list(array.squeeze().shape)
        return array.reshape(list(map(int, dims))) if fits else array

    return [kept(p.value, a) for p, a in zip(program.outputs(module), outputs, strict=True)]


def values_of(model: Model, inputs: Mapping[str, Array], names: Sequence[str]) -> list[Array]:
    """Any of the model's values, by onnxruntime. The inputs may be any of its values too."""
    graph = model.proto.graph
    is_whole = inputs.keys() == {info.name for info in graphs.real_inputs(graph)}
    file = None if model.is_text else model.path
    if (
        file
        and is_whole
        and not _accuracy_levels(graph)
        and list(names) == [info.name for info in graph.output]
    ):
        return runtimes.run_onnx(file, inputs, names).outputs
    source = file.read_bytes() if file else model.proto.SerializeToString()
    _cut((part := pb.ModelProto.FromString(source)).graph, inputs, names)
    for level in _accuracy_levels(part.graph):
        level.i = 0
    folder = model.path.parent if model.path else None
    return runtimes.run_onnx(part.SerializeToString(), inputs, names, folder=folder).outputs


def _accuracy_levels(graph: pb.GraphProto) -> list[pb.AttributeProto]:
    """MatMulNBits' `accuracy_level` attributes.

    They quantize activations, so a reference resets them.
    """
    products = (node for node in graph.node if node.op_type == "MatMulNBits")
    return [a for node in products for a in node.attribute if a.name == "accuracy_level" and a.i]


def _cut(graph: pb.GraphProto, inputs: Mapping[str, Array], outputs: Sequence[str]) -> None:
    needed, kept = set(outputs), []
    for node in reversed(graphs.in_order(graph.node)):
        if any(name in needed and name not in inputs for name in node.output):
            needed.update(graphs.reads(node))
            kept.append(copy := pb.NodeProto())
            copy.CopyFrom(node)
            copy.output[:] = [f"{name} (cut)" if name in inputs else name for name in node.output]
    weights = {name for name, _ in graphs.initializers(graph)}
    listed = [info for info in graph.input if info.name in weights]
    for side in (graph.node, graph.input, graph.output, graph.value_info):
        del side[:]
    graph.node.extend(reversed(kept))
    graph.input.extend(listed)
    for name, array in inputs.items():
        declared = graph.input.add(name=name).type.tensor_type
        declared.elem_type = dtypes.BY_NAME[array.dtype.name].code
        declared.shape.SetInParent()
        for size in array.shape:
            declared.shape.dim.add(dim_value=size)
    graph.output.extend(pb.ValueInfoProto(name=name) for name in dict.fromkeys(outputs))
