"""A dialect with one op for each thing that text must carry."""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects import builtin, func
from xdsl.ir import Block, Region
from xdsl.parser import Parser

from pycomp.compiler.formats import mlir as text
from pycomp.dialects.core import (
    Dim,
    DType,
    Op,
    TensorData,
    Terminator,
    Value,
    constant,
    make_dialect,
    program,
)
from pycomp.dialects.core.dialect import CORE
from pycomp.dialects.core.interfaces import Constant


class Mark(Op):
    name = "demo.mark"
    x: Value
    low: Value | None = None
    high: Value | None = None
    number: float | None = None
    numbers: tuple[float, ...] = ()
    count: int | None = None
    flag: bool = False
    label: str | None = None
    to: DType | None = None
    sizes: tuple[Dim, ...] = ()

    def infer(self):
        return self.x.type


class Yield(Terminator):
    name = "demo.yield"


class Repeat(Op):
    name = "demo.repeat"
    inputs: Sequence[Value]
    body: Region

    def infer(self):
        return [value.type for value in program.returned(self.body.block)]


DIALECT = make_dialect("demo", globals().values())


def context() -> Context:
    ctx = Context()
    for dialect in builtin.Builtin, func.Func, CORE, DIALECT:
        ctx.load_dialect(dialect)
    return ctx


def parse(source: str, **options) -> builtin.ModuleOp:
    return text.parse(source, ctx=context(), **options)


def parse_with_xdsl(source: str) -> builtin.ModuleOp:
    return Parser(context(), source).parse_module()


def returning(*values: TensorData) -> builtin.ModuleOp:
    ops = [Constant(value=value) for value in values]
    block = Block([*ops, func.ReturnOp(*ops)])
    return program.make_program(block, [], [f"c{index}" for index in range(len(ops))])


def constants(module: builtin.ModuleOp) -> list[TensorData]:
    return [constant(port.value) for port in program.outputs(module)]


def marked(type, **attributes) -> builtin.ModuleOp:
    block = Block(arg_types=[type])
    mark = Mark(block.args[0], **attributes)
    block.add_ops([mark, func.ReturnOp(mark)])
    return program.make_program(block, ["x"], ["y"])
