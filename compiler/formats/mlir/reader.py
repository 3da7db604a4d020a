"""Reading textual IR: from lark's syntax tree to a verified program."""

import difflib
from collections import ChainMap
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from lark import Token
from xdsl.context import Context
from xdsl.dialects import builtin, func
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.irdl import IRDLOperation

from pycomp.compiler.formats.mlir.attributes import AttributeReader, children
from pycomp.compiler.formats.mlir.checks import ignored_attributes, program_faults
from pycomp.compiler.formats.mlir.files import FILES, FORMAT, VERSION
from pycomp.compiler.formats.mlir.locations import LocationReader
from pycomp.compiler.formats.mlir.source import Grammar, Source, Syntax, string
from pycomp.dialects.core import CompileError, Op, Unsupported, Value, warn
from pycomp.dialects.core.fields import ABSENT
from pycomp.dialects.core.syntax import assemble, codecs_of
from pycomp.dialects.core.types import compatible

GRAMMAR = Grammar(
    Path(__file__).with_name("mlir.lark"),
    dict.fromkeys(["MODULE", "FUNC", "RETURN", "OP_NAME"], "an op's name")
    | {
        "NAME": "a name",
        "DIALECT_NAME": "a name",
        "VALUE": "a %value",
        "RESULT_INDEX": "a result's #number",
        "BLOCK": "a ^block",
        "SYMBOL": "an @name",
        "NUMBER": "a number",
        "STRING": "a string",
        "SHALLOW_BODY": "'<'",
    },
)
MAX_NESTING = 64
"""How deep regions may lie in one another."""


def read(source: Source, ctx: Context, folder: Path) -> builtin.ModuleOp:
    reader = _Reader(AttributeReader(source, ctx, folder))
    try:
        module = reader.program(source.parse(GRAMMAR))
        faults = [
            source.diagnostic(reader.positions.get(op, 0), f"{op.name} {why}", code="invalid-ir")
            for op, why in program_faults(module)
        ]
    except RecursionError:
        raise CompileError(f"{source.filename}: brackets are nested too deeply") from None
    if faults:
        raise CompileError(*faults)
    for op, message, hint in ignored_attributes(module):
        warn(source.diagnostic(reader.positions.get(op, 0), message, hint, "unknown-name"))
    return module


class _Reader:
    def __init__(self, attributes: AttributeReader) -> None:
        self.read = attributes
        self.locations = LocationReader(attributes.source)
        self.error = attributes.source.error
        self.values: ChainMap[str, Sequence[Value]] = ChainMap()
        self.positions: dict[Operation, int] = {}

    def program(self, tree: Syntax) -> builtin.ModuleOp:
        for alias in _subtrees(tree, "location_alias"):
            self.locations.define(*alias.children)
        ops = []
        for item in tree.children:
            if item.data == "op":
                ops.append(self._op(item))
            elif item.data == "alias":
                self.read.define(*item.children)
        if len(ops) == 1 and isinstance(ops[0], builtin.ModuleOp):
            return ops[0]
        return builtin.ModuleOp(ops)

    def _op(self, tree: Syntax) -> Operation:
        results, form, location = tree.children
        name = form.children[0]
        op: Operation = getattr(self, f"_{form.data}")(*form.children)
        self.positions[op] = name.start_pos
        if location is not None:
            op.location = self.locations.location(location)
        start = 0
        for value, count in (result.children for result in children(results)):
            if count and not (count.isdecimal() and len(count) < 10):
                raise self.error(count, "expected the number of results")
            self._define(value, op.results[start : (start := start + int(count or 1))])
        if results is not None and start != len(op.results):
            hint = "" if op.results else "Write them after the op, as in `: tensor<2x3xf32>`."
            message = f"expected a type for each result: there are {len(op.results)} for {start}"
            raise self.error(name, message, hint)
        return op

    def _module(
        self, keyword: Token, symbol: Token | None, dictionary: Syntax | None, region: Syntax
    ) -> Operation:
        attributes = self._take_header(keyword, self.read.dictionary(dictionary))
        name = builtin.StringAttr(string(symbol.update(value=symbol[1:]))) if symbol else None
        return builtin.ModuleOp(self._region(keyword, region), attributes, name)

    def _take_header(self, at: Token, attributes: dict[str, Attribute]) -> dict[str, Attribute]:
        """A module's attributes, without those that are about the text and not the program."""
        version = attributes.pop(VERSION, builtin.IntegerAttr(1, 64))  # hand-written IR may omit it
        if version != builtin.IntegerAttr(FORMAT, 64):
            message = f"this text has format {str(version).split()[0]}, and pycomp reads {FORMAT}"
            raise self.error(at, message, "Print it again from its model.")
        files = attributes.pop(FILES, builtin.DictionaryAttr({}))
        entries = files.data if isinstance(files, builtin.DictionaryAttr) else {"": files}
        found = {n: v.data for n, v in entries.items() if n and isinstance(v, builtin.StringAttr)}
        if len(found) < len(entries):
            raise self.error(at, f"{FILES} must give a string for each file's name")
        self.read.folder.fingerprints = found
        return attributes

    def _function(
        self,
        keyword: Token,
        visibility: Token | None,
        symbol: Token,
        arguments: Syntax,
        outputs: Syntax,
        dictionary: Syntax | None,
        region: Syntax,
    ) -> Operation:
        body = self._region(keyword, region, arguments)
        function = func.FuncOp(
            string(symbol.update(value=symbol[1:])),
            (body.block.arg_types, [self.read.type(o.children[0]) for o in outputs.children]),
            body,
            str(visibility) if visibility else None,
            arg_attrs=self._port_attributes(arguments),
            res_attrs=self._port_attributes(outputs),
        )
        function.attributes |= self.read.dictionary(dictionary)
        return function

    def _port_attributes(self, ports: Syntax) -> builtin.ArrayAttr[builtin.DictionaryAttr] | None:
        trees = (next(_subtrees(port, "dictionary"), None) for port in ports.children)
        entries = [self.read.dictionary(tree) for tree in trees]
        return builtin.ArrayAttr(map(builtin.DictionaryAttr, entries)) if any(entries) else None

    def _return(self, keyword: Token, uses: Syntax | None, types: Syntax | None) -> Operation:
        return func.ReturnOp(*self._typed_operands(keyword, uses, self.read.types(types)))

    def _custom(
        self,
        name: Token,
        slots: Syntax,
        properties: Syntax | None,
        attributes: Syntax | None,
        types: Syntax | None,
        regions: Syntax,
    ) -> Operation:
        kind = self._kind(name)
        if not issubclass(kind, Op):
            hint = f'Write it as `"{name}"(%a, %b) : (TYPE, TYPE) -> TYPE`.'
            raise self.error(name, f"{name} is read in MLIR's generic form only", hint)
        labels, expected = regions.children[::2], [field.name for field in kind.region_fields]
        if labels != expected:
            message = f"{name} needs these regions, in order: {', '.join(expected) or 'none'}"
            raise self.error(labels[0] if labels else name, message)
        return assemble(
            kind,
            [None if slot.data == "absent" else self._use(slot) for slot in slots.children],
            self.read.dictionary(properties, codecs_of(kind)),
            self.read.dictionary(attributes),
            self.read.types(types),
            [self._region(name, region) for region in regions.children[1::2]],
        )

    def _generic(
        self,
        name: Token,
        uses: Syntax | None,
        properties: Syntax | None,
        regions: Syntax | None,
        dictionary: Syntax | None,
        signature: Syntax,
    ) -> Operation:
        kind, types = self._kind(name), self.read.function_type(signature)
        codecs = codecs_of(kind) if issubclass(kind, Op) else None
        inherent, attributes = (self.read.dictionary(d, codecs) for d in (properties, dictionary))
        if kind is builtin.ModuleOp:
            attributes = self._take_header(name, attributes)
        for key in [key for key in attributes if key in _property_names(kind)]:
            if key in inherent:
                raise self.error(name, f"{key} is given twice")
            inherent[key] = attributes.pop(key)  # MLIR takes them in either place
        return kind.create(
            operands=self._typed_operands(name, uses, types.inputs.data),
            result_types=types.outputs.data,
            properties=inherent,
            attributes=attributes,
            regions=[self._region(name, region) for region in children(regions)],
        )

    def _kind(self, token: Token) -> type[Operation]:
        name, ctx = string(token), self.read.ctx
        if (kind := ctx.get_optional_op(name)) is not None:
            return kind
        dialect = name.partition(".")[0]
        if dialect not in ctx.registered_dialect_names:
            hint = "If a plugin defines it, add --plugin FILE."
            raise self.error(token, f"there is no dialect {dialect!r}", hint)
        known = {op.name.lower(): op.name for op in ctx.loaded_ops}
        close = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.8)
        hint = f"Did you mean {known[close[0]]}?" if close else "`pycomp list` shows the ops."
        raise self.error(token, f"there is no op {name!r}", hint)

    def _region(self, owner: Token, tree: Syntax, arguments: Syntax | None = None) -> Region:
        header, *ops = tree.children
        if header is not None and arguments is not None:
            raise self.error(header.children[0], "the function's arguments are its block's")
        if len(self.values.maps) > MAX_NESTING:
            raise self.error(owner, f"regions are nested more than {MAX_NESTING} deep")
        self.values = self.values.new_child()
        block = Block()
        for argument in children(header.children[1] if header else arguments):
            name, type = argument.children[:2]
            self._define(name, [block.insert_arg(self.read.type(type), len(block.args))])
        for op in ops:
            block.add_op(self._op(op))
        self.values = self.values.parents
        return Region(block)

    def _define(self, name: Token, values: Sequence[Value]) -> None:
        if name.value in self.values:
            raise self.error(name, f"{name} is defined twice")
        self.values[name.value] = values

    def _use(self, tree: Syntax) -> Value:
        name, index = tree.children
        if name.value not in self.values:
            raise self.error(name, f"{name} is not defined above")
        values, position = self.values[name.value], int(index[1:]) if index else 0
        if position >= len(values):
            raise self.error(name, f"{name} has {len(values)} values")
        return values[position]

    def _typed_operands(
        self, at: Token, uses: Syntax | None, types: Sequence[Attribute]
    ) -> list[Value]:
        operands = [self._use(use) for use in children(uses)]
        if len(operands) != len(types):
            message = (
                f"expected a type for each operand: there are {len(types)} for {len(operands)}"
            )
            raise self.error(at, message)
        for use, operand, type in zip(children(uses), operands, types, strict=True):
            if not _fits(operand, type):
                name = use.children[0]
                raise self.error(name, f"{name} is {operand.type}, not {type}")
        return operands


def _fits(value: Value, type: Attribute) -> bool:
    try:
        return compatible(value, type)
    except Unsupported:  # a tensor of elements that ONNX lacks
        return value.type == type


def _property_names(kind: type[Operation]) -> Collection[str]:
    if issubclass(kind, Op):
        return {*kind.attribute_fields, ABSENT.name}
    return kind.get_irdl_definition().properties if issubclass(kind, IRDLOperation) else ()


def _subtrees(tree: Syntax, rule: str) -> Iterator[Syntax]:
    return (child for child in tree.children if getattr(child, "data", None) == rule)
