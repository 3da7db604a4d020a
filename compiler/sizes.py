"""Giving a program's inputs the sizes that the user asks for. No size is ever guessed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import VerifyException

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    CompileError,
    Diagnostic,
    Dim,
    Sym,
    Value,
    describe,
    dtype,
    program,
    shape,
    symbol,
    tensor,
    warn,
)
from pycomp.dialects.core.dims import is_unknown, substitute, symbols
from pycomp.dialects.core.suggestions import unknown_name
from pycomp.dialects.core.types import is_ranked, is_tensor
from pycomp.passes.rewrite import editing

SOLE_INPUT = ""
"""In place of a name, for a model with one input."""
Size = int | str | None
"""A number; a name for a size that stays open; or None, which leaves it as it is."""


@dataclass(frozen=True)
class Binding:
    shapes: Mapping[str, Sequence[Size]] = field(default_factory=dict)
    dims: Mapping[str, int] = field(default_factory=dict)
    defaults: Mapping[str, int] = field(default_factory=dict)
    """Sizes from a file, which may serve several models: others win, and spare names only warn."""

    def __post_init__(self) -> None:
        for name, sizes in (*self.shapes.items(), *((n, [s]) for n, s in self.dims.items())):
            if any(size < 0 for size in sizes if size is not None and not isinstance(size, str)):
                message = f"a size of {name!r} is negative"
                raise CompileError(Diagnostic(message, hint="None leaves one open.", code="shape"))

    def __bool__(self) -> bool:
        return bool(self.shapes or self.dims or self.defaults)

    def without(self, names: Collection[str]) -> "Binding":
        return replace(self, shapes={n: s for n, s in self.shapes.items() if n not in names})

    def apply(self, declared: Mapping[str, Attribute]) -> dict[str, Attribute]:
        """The inputs' types. A name bound through one input is bound in all."""
        names = symbols(dim for type in declared.values() if is_ranked(type) for dim in shape(type))
        shapes = self._by_input(declared)
        if faults := [
            *(unknown_name("input", name, declared) for name in shapes if name not in declared),
            *(unknown_name("dimension", n, sorted(names)) for n in self.dims if n not in names),
        ]:
            raise CompileError(*faults)
        values: dict[str, Dim] = dict(self.dims)
        types = dict(declared)
        for name, sizes in shapes.items():
            types[name] = _shaped(name, declared[name], sizes, values)
        for name in (name for name in self.defaults if name not in names):
            warn(unknown_name("dimension", name, sorted(names)))
        values = {**self.defaults, **values}
        return {
            name: tensor(dtype(type), [substitute(dim, values) for dim in shape(type)])
            if is_ranked(type)
            else type
            for name, type in types.items()
        }

    def for_cut(self, name: str, inferred: Attribute) -> Attribute:
        """The type of an inner value that becomes an input: each open size gets its own name."""
        if is_ranked(inferred):
            dims = [
                dim if _is_number_or_name(dim) else symbol(f"{name}_{axis}")
                for axis, dim in enumerate(shape(inferred))
            ]
            inferred = tensor(dtype(inferred), dims)
        own = {name: self.shapes[name]} if name in self.shapes else {}
        return Binding(own).apply({name: inferred})[name]

    def _by_input(self, declared: Mapping[str, Attribute]) -> dict[str, Sequence[Size]]:
        shapes = dict(self.shapes)
        if SOLE_INPUT in shapes and SOLE_INPUT not in declared:
            if len(declared) != 1:
                message = f"a shape needs an input's name, as the model has {len(declared)} inputs"
                hint = f"Write NAME=SHAPE, with one of: {', '.join(map(repr, declared))}."
                raise CompileError(Diagnostic(message, hint=hint, code="shape"))
            shapes[next(iter(declared))] = shapes.pop(SOLE_INPUT)
        return shapes


def _is_number_or_name(dim: Dim) -> bool:
    return not isinstance(dim, Sym) or (isinstance(dim.factor, str) and not is_unknown(dim.factor))


def _shaped(name: str, type: Attribute, sizes: Sequence[Size], values: dict[str, Dim]) -> Attribute:
    """Check a shape against the input's type, and add the symbols that it binds to `values`."""

    def refusal(why: str) -> CompileError:
        given = ", ".join("?" if size is None else str(size) for size in sizes)
        message = f"the input {name!r} is {describe(type)}, so it cannot be [{given}]: {why}"
        return CompileError(Diagnostic(message, code="shape"))

    if not is_tensor(type):
        raise refusal("it is not a tensor")
    dims = shape(type) if is_ranked(type) else [symbol(f"{name}_{i}") for i in range(len(sizes))]
    if len(dims) != len(sizes):
        raise refusal(f"give {len(dims)} sizes")
    for axis, (dim, size) in enumerate(zip(dims, sizes, strict=True)):
        wanted = symbol(size) if isinstance(size, str) else size
        if not isinstance(dim, Sym):
            if wanted != dim:
                raise refusal(
                    f"the model fixes axis {axis} at {dim}; export it with that axis open"
                )
        elif wanted is not None and values.setdefault(str(dim.factor), wanted) != wanted:
            raise refusal(f"{dim} is also given as {values[str(dim.factor)]}")
    return tensor(dtype(type), dims)


def rebind(module: ModuleOp, binding: Binding) -> None:
    inputs, outputs = program.inputs(module), program.outputs(module)
    types = binding.apply({port.name: port.onnx_type for port in inputs})
    sizes = {
        str(old.factor): new
        for port in inputs
        if is_ranked(port.onnx_type)
        for old, new in zip(shape(port.onnx_type), shape(types[port.name]), strict=True)
        if isinstance(old, Sym) and old != new
    }
    if not sizes or program.TARGET in module.attributes:  # a target's model runs at any size
        return
    block = program.body(module)
    _rebind_block(block, sizes)
    program.set_ports(
        module,
        *(
            [program.Port(port.name, v, v.type) for port, v in zip(ports, values, strict=True)]
            for ports, values in ((inputs, block.args), (outputs, program.returned(block)))
        ),
    )


def _rebind_block(block: Block, sizes: Mapping[str, Dim]) -> None:
    for argument in block.args:
        _retype(argument, sizes)
    for op in block.ops:
        for region in op.regions:
            _rebind_block(region.block, sizes)
        try:
            if isinstance(op, onnx.Sizes):
                values = [substitute(dim, sizes) for dim in op.values]
                editing.replace(op, [onnx.Builder(op).sizes(values, dims=op.dims, to=op.to)])
                continue
            for result in op.results:
                _retype(result, sizes)
            if op.results:
                op.verify_()
        except VerifyException as fault:
            message = f"{op.name} {fault}, at the given sizes"
            raise CompileError(Diagnostic(message, program.node_of(op), code="shape")) from None


def _retype(value: Value, sizes: Mapping[str, Dim]) -> None:
    if is_ranked(value):
        bound = tensor(dtype(value), [substitute(dim, sizes) for dim in shape(value)])
        if bound != value.type:
            Rewriter.replace_value_with_new_type(value, bound)
