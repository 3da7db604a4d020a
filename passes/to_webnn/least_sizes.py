"""Finding the smallest dynamic sizes at which the graph builds: WebNN has no empty tensors."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from pycomp.dialects.core import Diagnostic, Dim, program, shape, warn
from pycomp.dialects.core.dims import symbols
from pycomp.dialects.core.least_sizes import is_positive, needed_for
from pycomp.dialects.core.types import is_ranked
from pycomp.dialects.webnn.empties import needs_positive


def require_buildable(module: ModuleOp) -> None:
    """Record the least sizes, and warn where one is above both 1 and the model's own."""
    types = (port.onnx_type for port in program.inputs(module) if is_ranked(port.onnx_type))
    names = dict.fromkeys(name for type in types for dim in shape(type) for name in symbols([dim]))
    if not names:
        return
    ops, outputs = program.body(module).ops, [shape(port.value) for port in program.outputs(module)]
    needs: dict[Dim, Operation] = {dim: op for op in reversed(ops) for dim in needs_positive(op)}
    least = dict.fromkeys(names, 1) | (of_the_model := program.least_sizes(module))

    def has_an_output(sizes: dict[str, int]) -> bool:
        return any(all(is_positive(dim, sizes) for dim in dims) for dims in outputs)

    if outputs and ops.last and not has_an_output(least):  # a graph needs one
        needs = dict.fromkeys(outputs[0], ops.last) | needs
    blamed: dict[str, Operation] = {}
    for dim, op in reversed(needs.items()):
        least |= (needed := needed_for(dim, least) or {})
        blamed |= dict.fromkeys(needed, op)

    # Where only a sum must be positive, the later input's size may be 0: it is the cache.
    proven = [dim for dim in needs if is_positive(dim, least)]
    for name in reversed(names):
        lowered = least | {name: 0}
        affected = (dim for dim in proven if name in symbols([dim]))
        if name not in of_the_model and has_an_output(lowered):
            least = lowered if all(is_positive(dim, lowered) for dim in affected) else least
    program.require_sizes(module, least)

    for name, op in blamed.items():
        message = f"WebNN has no empty tensors, so {name!r} must be at least {least[name]}"
        hint = "To run the model below that, compile it with the size bound."
        warn(Diagnostic(message, program.node_of(op), hint, "least-size"))
