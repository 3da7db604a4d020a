"""Giving a program's inputs the sizes that the user asks for. No size is ever guessed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute

from pycomp.compiler.input_values import input_data
from pycomp.dialects.core import (
    CompileError,
    Diagnostic,
    Dim,
    Sym,
    TensorData,
    describe,
    dtype,
    program,
    shape,
    symbol,
    tensor,
    warn,
)
from pycomp.dialects.core.dims import is_unknown, substitute, symbols
from pycomp.dialects.core.errors import collect_warnings
from pycomp.dialects.core.least_sizes import check_sizes
from pycomp.dialects.core.suggestions import unknown_name
from pycomp.dialects.core.types import is_ranked, is_tensor
from pycomp.passes.rewrite.rebinding import substitute_sizes

SOLE_INPUT = ""
"""In place of a name, for a model with one input."""
Size = int | str | None
"""A number; a name for a size that stays open; or None, which leaves it as it is."""
_Axis = tuple[Dim, Dim | None]
"""A size as the model declares it, and as the user gives it."""


@dataclass(frozen=True)
class Binding:
    shapes: Mapping[str, Sequence[Size]] = field(default_factory=dict)
    dims: Mapping[str, int] = field(default_factory=dict)
    defaults: Mapping[str, int] = field(default_factory=dict)
    """Sizes from a file that several models may share. Flags win, and unused names only warn."""
    in_order: Sequence[Sequence[Size]] = ()
    """Shapes without names: one for each input."""
    values: Mapping[str, ArrayLike] = field(default_factory=dict)
    """Inputs to turn into constants. The number of values fixes such an input's dynamic size."""

    def __post_init__(self) -> None:
        for name, sizes in (*self.shapes.items(), *((n, [s]) for n, s in self.dims.items())):
            if any(size < 0 for size in sizes if size is not None and not isinstance(size, str)):
                message = f"a size of {name!r} is negative"
                raise CompileError(Diagnostic(message, hint="None leaves one open.", code="shape"))

    def __bool__(self) -> bool:
        return bool(self.shapes or self.dims or self.defaults or self.in_order or self.values)

    @property
    def shaped(self) -> Collection[str]:
        """The inputs that are given a shape. `SOLE_INPUT` stands for all."""
        return [SOLE_INPUT] if self.in_order else self.shapes

    def without(self, names: Collection[str]) -> "Binding":
        return replace(
            self,
            shapes={name: sizes for name, sizes in self.shapes.items() if name not in names},
            values={name: values for name, values in self.values.items() if name not in names},
        )

    def constants(self, types: Mapping[str, Attribute]) -> dict[str, TensorData]:
        """What those inputs become that are given values."""
        given = (name for name in types if name in self.values)
        return {name: input_data(name, types[name], self.values[name]) for name in given}

    def apply(
        self, declared: Mapping[str, Attribute], placeholders: Mapping[str, str] | None = None
    ) -> dict[str, Attribute]:
        """The inputs' types. A named size that one input's shape fixes is fixed in the others too.

        An input with a shape of its own keeps it. `placeholders` maps generated names to the
        model's word, such as "dynamic", which binds them all.
        """
        if unknown := [name for name in self.values if name not in declared]:
            raise CompileError(*(unknown_name("input", name, declared) for name in unknown))
        shapes = self._by_input(declared)
        if self.values:
            with collect_warnings():  # they come again below
                types = self._bound(declared, placeholders or {}, shapes)
            shapes |= {name: data.shape for name, data in self.constants(types).items()}
        return self._bound(declared, placeholders or {}, shapes)

    def _bound(
        self,
        declared: Mapping[str, Attribute],
        placeholders: Mapping[str, str],
        shapes: Mapping[str, Sequence[Size]],
    ) -> dict[str, Attribute]:
        own = symbols(dim for type in declared.values() if is_ranked(type) for dim in shape(type))
        names = sorted({*own, *placeholders.values()})
        if faults := [
            *(unknown_name("input", name, declared) for name in shapes if name not in declared),
            *(unknown_name("dimension", name, names) for name in self.dims if name not in names),
        ]:
            raise CompileError(*faults)
        for name in (name for name in self.defaults if name not in names):
            warn(unknown_name("dimension", name, names))
        given = {name: _axes(name, declared[name], sizes) for name, sizes in shapes.items()}
        values: dict[str, Dim] = {}
        for sizes in (self.defaults, self.dims):
            values |= {name: sizes[word] for name, word in placeholders.items() if word in sizes}
            values |= sizes
        for name, found in self._sizes_by_name(given).items():
            if len(found) > 1:
                warn(_disagreement(name, found))
            else:
                (values[name],) = found

        def bound(name: str, type: Attribute) -> Attribute:
            if name not in given and not is_ranked(type):
                return type
            axes = given[name] if name in given else [(dim, None) for dim in shape(type)]
            return tensor(dtype(type), [substitute(d, values) if n is None else n for d, n in axes])

        return {name: bound(name, type) for name, type in declared.items()}

    def _sizes_by_name(self, given: Mapping[str, Sequence[_Axis]]) -> dict[str, dict[Dim, str]]:
        """For each name, the sizes that it is given, with where each first is."""
        found: dict[str, dict[Dim, str]] = {n: {s: "by its name"} for n, s in self.dims.items()}
        for port, axes in given.items():
            for axis, (dim, size) in enumerate(axes):
                if isinstance(dim, Sym) and size is not None:
                    places = found.setdefault(str(dim.factor), {})
                    places.setdefault(size, f"at axis {axis} of {port!r}")
        return found

    def for_cut(self, name: str, inferred: Attribute) -> Attribute:
        """The type of a `--start-at` value. Each size that is a formula gets a fresh name."""
        if is_ranked(inferred):
            dims = [
                dim if _is_number_or_name(dim) else symbol(f"{name}_{axis}")
                for axis, dim in enumerate(shape(inferred))
            ]
            inferred = tensor(dtype(inferred), dims)
        own = {name: self.shapes[name]} if name in self.shapes else {}
        values = {name: self.values[name]} if name in self.values else {}
        return Binding(own, values=values).apply({name: inferred})[name]

    def _by_input(self, declared: Mapping[str, Attribute]) -> dict[str, Sequence[Size]]:
        shapes = dict(self.shapes)
        is_sole = SOLE_INPUT in shapes and SOLE_INPUT not in declared
        if not (unnamed := [shapes.pop(SOLE_INPUT)] if is_sole else self.in_order):
            return shapes
        if len(unnamed) != len(declared):
            message = (
                f"shapes without names must be one for each input, but there are {len(unnamed)} "
                f"for {len(declared)}"
            )
            hint = f"Write NAME=SHAPE, with one of: {', '.join(map(repr, declared))}."
            raise CompileError(Diagnostic(message, hint=hint, code="shape"))
        for name, sizes in zip(declared, unnamed, strict=True):
            if [*shapes.setdefault(name, sizes)] != [*sizes]:
                raise CompileError(Diagnostic(f"{name!r} is given two shapes", code="shape"))
        return shapes


def _is_number_or_name(dim: Dim) -> bool:
    return not isinstance(dim, Sym) or (isinstance(dim.factor, str) and not is_unknown(dim.factor))


def _disagreement(name: str, places: Mapping[Dim, str]) -> Diagnostic:
    listed = " and ".join(f"as {size} {place}" for size, place in places.items())
    hint = "Each input gets the shape that it is given."
    return Diagnostic(f"the size {name!r} is given {listed}", hint=hint, code="shape")


def _axes(name: str, type: Attribute, sizes: Sequence[Size]) -> list[_Axis]:
    """Pair a shape with the input's type, which it must fit."""

    def refusal(why: str) -> CompileError:
        given = ", ".join("?" if size is None else str(size) for size in sizes)
        message = f"the input {name!r} is {describe(type)}, so it cannot be [{given}]: {why}"
        return CompileError(Diagnostic(message, code="shape"))

    if not is_tensor(type):
        raise refusal("it is not a tensor")
    dims = shape(type) if is_ranked(type) else [symbol(f"{name}_{i}") for i in range(len(sizes))]
    if len(dims) != len(sizes):
        raise refusal(f"give {len(dims)} sizes")
    wanted = (symbol(size) if isinstance(size, str) else size for size in sizes)
    axes = list(zip(dims, wanted, strict=True))
    for axis, (dim, size) in enumerate(axes):
        if not isinstance(dim, Sym) and size != dim:
            raise refusal(f"the model fixes axis {axis} at {dim}; export it with that axis open")
    return axes


def rebind(module: ModuleOp, binding: Binding) -> None:
    """Bind the sizes of a program that is IR already."""
    inputs = program.inputs(module)
    with collect_warnings() as warnings:
        types = binding.apply({port.name: port.onnx_type for port in inputs})
    if clashes := [each for each in warnings if each.code == "shape"]:
        hint = "The IR relies on one size for each name. Give these shapes to the .onnx file."
        raise CompileError(*(replace(each, hint=hint) for each in clashes))
    for warning in warnings:
        warn(warning)
    sizes = {
        str(old.factor): new
        for port in inputs
        if is_ranked(port.onnx_type)
        for old, new in zip(shape(port.onnx_type), shape(types[port.name]), strict=True)
        if isinstance(old, Sym) and old != new
    }
    check_sizes(program.least_sizes(module), sizes)
    if not sizes or program.TARGET in module.attributes:  # a target's model needs no binding
        return
    substitute_sizes(module, sizes)
