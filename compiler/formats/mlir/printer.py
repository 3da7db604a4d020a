"""Printing a program so that equal programs give equal text, and saving it with its weights."""

import io
import os
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from pathlib import Path
from typing import BinaryIO

from xdsl.dialects import builtin, func
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue
from xdsl.printer import Printer

from pycomp.compiler.formats.mlir.files import FILES, FORMAT, VERSION, fingerprint
from pycomp.dialects.core import Dim, Op, Output, TensorData, program, symbol
from pycomp.dialects.core.attributes import DimsAttr
from pycomp.dialects.core.data import Recipe, Span
from pycomp.dialects.core.data_attr import DataAttr
from pycomp.dialects.core.dims import is_unknown, substitute, symbols
from pycomp.dialects.core.locations import flattened
from pycomp.dialects.core.stamps import Stamp, unchanged
from pycomp.dialects.core.syntax_data import MAX_LISTED
from pycomp.dialects.core.syntax_literals import spell_string

ALIGNMENT = 64

Placement = Callable[[TensorData], TensorData]
"""Maps a constant to an equal one whose storage the text can refer to."""


def print_module(
    module: builtin.ModuleOp, base: Path | None = None, *, generic: bool = False
) -> str:
    """The text of a program. Weights stay in their files, whose paths are relative to `base`.

    `base` is the current folder by default. If some weights are outside it, their common folder is
    used instead.
    """
    root = _root(program.weight_files(module), base or Path.cwd())
    names: dict[tuple[Path, Stamp | None], Path] = {}

    def place(data: TensorData) -> TensorData:
        source = data.source
        if data.size <= MAX_LISTED:
            source = data.tobytes()
        elif isinstance(source, Span):
            name = Path(os.path.relpath(source.path, root))
            names[source.path, source.stamp] = name
            source = Span(name, source.offset)
        elif isinstance(source, Recipe):
            source = source._replace(operands=tuple(map(place, source.operands)))
        return TensorData(data.dtype, data.shape, source)

    body, fingerprints = _body(module, place, generic), {}
    for (path, stamp), name in sorted(names.items(), key=lambda entry: entry[0][0]):
        with unchanged(path, stamp) as file:
            fingerprints[name.as_posix()] = fingerprint(file)
    return _whole(module, body, fingerprints, generic)


def save(module: builtin.ModuleOp, output: Output, *, generic: bool = False) -> None:
    """Write `STEM.mlir` and, if it has weights, `STEM.mlir.data`: a pair that can be moved."""
    store = _Store(output)
    body = _body(module, store.place, generic)
    fingerprints = {store.name: fingerprint(store.file)} if store.file else {}
    output.open(".mlir").write(_whole(module, body, fingerprints, generic).encode())


class _Store:
    """The data file. Two large constants share a span exactly if they share a source.

    Passes compare large constants by source, not by content. Deduplicating differently would make
    the saved IR compile to different bytes than the model.
    """

    def __init__(self, output: Output) -> None:
        self.name = f"{output.stem}.mlir.data"
        self.file: BinaryIO | None = None
        self._output = output
        self._offsets: dict[Hashable, int] = {}

    def place(self, data: TensorData) -> TensorData:
        if data.size <= MAX_LISTED or not data.nbytes:
            return TensorData(data.dtype, data.shape, data.tobytes())
        flat = data.reshape([data.size])
        if flat not in self._offsets:
            file = self.file = self.file or self._output.open(".mlir.data")
            file.write(bytes(-file.tell() % ALIGNMENT))
            self._offsets[flat] = file.tell()
            file.writelines(data.chunks())
        return TensorData(data.dtype, data.shape, Span(Path(self.name), self._offsets[flat]))


def _root(paths: set[Path], base: Path) -> str:
    # Not `resolve`: in a Hugging Face cache, a model's files are links to a folder elsewhere.
    root, *folders = map(os.path.abspath, [base, *(path.parent for path in paths)])
    if all(Path(folder).is_relative_to(root) for folder in folders):
        return root
    return os.path.commonpath(folders)


def _whole(module: builtin.ModuleOp, body: str, fingerprints: dict[str, str], generic: bool) -> str:
    """Wrap the body in its module. The body is printed first, to learn which files it refers to."""
    attributes = {VERSION: builtin.IntegerAttr(FORMAT, 64), **module.attributes}
    if fingerprints:
        files = {name: builtin.StringAttr(text) for name, text in fingerprints.items()}
        attributes[FILES] = builtin.DictionaryAttr(files)
    dictionary, name = _spelled(builtin.DictionaryAttr(attributes)), module.sym_name
    if generic:
        properties = "" if name is None else f"<{{sym_name = {_spelled(name)}}}> "
        return f'"builtin.module"() {properties}({body}) {dictionary} : () -> ()\n'
    symbol = "" if name is None else f"{_spelled(builtin.SymbolRefAttr(name))} "
    return f"builtin.module {symbol}attributes {dictionary} {body}\n"


def _spelled(attribute: Attribute) -> str:
    printer = _Printer(lambda data: data, generic=False)
    printer.print_attribute(attribute)
    return printer.text.getvalue()


def _body(module: builtin.ModuleOp, place: Placement, generic: bool) -> str:
    printer = _Printer(place, generic)
    printer.print_region(module.body)
    return printer.text.getvalue()


def _result_types(function: func.FuncOp) -> list[Attribute]:
    """The types that it now returns, which may be more exact than those that it declares."""
    if isinstance((block := function.body.block).last_op, func.ReturnOp):
        return [value.type for value in program.returned(block)]
    return list(function.function_type.outputs)


class _Printer(Printer):
    """Numbers values and unknown sizes as they appear, and prints only what `parse` reads."""

    def __init__(self, place: Placement, generic: bool) -> None:
        self.text = io.StringIO()
        super().__init__(self.text, print_generic_format=True)
        self._place = place
        self._generic = generic
        self._results: dict[SSAValue, str] = {}
        self._arguments: dict[SSAValue, str] = {}
        self._unknowns: dict[str, Dim] = {}
        self._renumbered = cache(self._renumber)

    def print_ssa_value(self, value: SSAValue) -> str:
        is_argument = isinstance(value, BlockArgument)
        names, prefix = (self._arguments, "arg") if is_argument else (self._results, "")
        name = names.setdefault(value, f"{prefix}{len(names)}")
        self.print_string(f"%{name}")
        return name

    def print_string_literal(self, string: str) -> None:
        self.print_string(spell_string(string))

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, DataAttr):
            attribute = DataAttr(self._place(attribute.data))
        elif isinstance(attribute, DimsAttr):
            attribute = DimsAttr(tuple(map(self._renumbered, attribute.data)))
        super().print_attribute(attribute)

    def _renumber(self, dim: Dim) -> Dim:
        names = sorted(filter(is_unknown, symbols([dim])), key=lambda name: (len(name), name))
        for name in names:
            self._unknowns.setdefault(name, symbol(f"?{len(self._unknowns) + 1}"))
        return substitute(dim, self._unknowns) if names else dim

    def print_op(self, op: Operation) -> None:
        if isinstance(op, Op | func.ReturnOp) and not self._generic:
            if op.results:
                self.print_list(op.results, self.print_ssa_value)
                self.print_string(" = ")
            self.print_string(op.name)
            op.print(self)
        elif isinstance(op, func.FuncOp) and len(op.body.blocks) == 1:
            (self._print_generic_function if self._generic else self._print_function)(op)
        else:
            super().print_op(op)
        if not isinstance(op.location, builtin.UnknownLoc):
            self.print_string(" ")
            self.print_attribute(flattened(op.location))

    def _print_function(self, op: func.FuncOp) -> None:
        """With a port on each line."""
        self.print_string(f"func.func {op.sym_visibility.data + ' ' if op.sym_visibility else ''}")
        self.print_symbol_name(op.sym_name)
        self._print_ports(op.body.block.args, op.arg_attrs)
        self.print_string(" -> ")
        self._print_ports(_result_types(op), op.res_attrs)
        self.print_op_attributes(op.attributes, print_keyword=True)
        self.print_string(" ")
        self.print_region(op.body, print_entry_block_args=False, print_empty_block=False)

    def _print_generic_function(self, op: func.FuncOp) -> None:
        signature = builtin.FunctionType.from_lists(op.body.block.arg_types, _result_types(op))
        with self.delimited('"func.func"() <', ">"):
            self.print_attr_dict({**op.properties, "function_type": signature})
        self.print_regions(op.regions)
        self.print_op_attributes(op.attributes)
        self.print_string(" : () -> ()")

    def _print_ports(
        self,
        ports: Sequence[BlockArgument | Attribute],
        attributes: builtin.ArrayAttr[builtin.DictionaryAttr] | None,
    ) -> None:
        entries = [each.data for each in attributes or ()]
        with self.in_parens(), self.indented(2):
            for index, port in enumerate(ports):
                self.print_string(",\n" if index else "\n")
                if isinstance(port, BlockArgument):
                    self.print_block_argument(port)
                else:
                    self.print_attribute(port)
                self.print_op_attributes(entries[index] if index < len(entries) else {})
