"""Passes obey the effect traits of xDSL."""

import numpy as np
import pytest
from xdsl.ir import Block, OpTraits, Region
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect

import pycomp
from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import BOOL, Emit, Op, Value, program, supported
from pycomp.passes import to_ngraph
from pycomp.passes.rewrite import Rules, sweep
from tests.support import compiled, model, op_names


class Store(onnx.OnnxOp):
    name = "state.Store"
    traits = OpTraits(lambda: (MemoryWriteEffect(),))
    x: Value

    def infer(self):
        return self.x.type

    def evaluate(self, x):
        return x


class Load(Store):
    name = "state.Load"
    traits = OpTraits(lambda: (MemoryReadEffect(),))


class Assign(Op):
    name = "ngraph.TestAssign"
    traits = Store.traits
    x: Value

    def infer(self):
        return self.x.type


def program_with(build):
    """`y = x + x`, after the ops that `build` emits. It may give other operands for the sum."""
    module = compiled(model("y = Add(x, x)", x="float[2]"))
    block = program.body(module)
    total = block.first_op
    total.operands = build(Emit(total), block.args[0]) or total.operands
    return module


def stores(emit, x):
    emit(Store(emit(onnx.Neg(x))))
    emit(Store(emit(onnx.Neg(x))))


def test_writes_are_neither_erased_nor_merged():
    pycomp.run_passes(module := program_with(stores), "optimize")
    assert op_names(module) == ["onnx.Neg", "state.Store", "state.Store", "onnx.Add"]


def test_a_write_of_a_constant_is_not_folded():
    def build(emit, x):
        return x, emit(Store(emit.constant(np.ones(2, np.float32))))

    pycomp.run_passes(module := program_with(build), "optimize")
    assert "state.Store" in op_names(module)


def test_reads_are_erased_if_unused_but_never_merged():
    def build(emit, x):
        first, _, _, second = (emit(kind(x)) for kind in (Load, Load, Store, Load))
        return first, second

    pycomp.run_passes(module := program_with(build), "optimize")
    assert op_names(module) == ["state.Load", "state.Store", "state.Load", "onnx.Add"]


def in_a_branch(emit, x):
    store = Store(x)
    branches = Block([store, onnx.Yield([store.result])]), Block([onnx.Yield([x])])
    condition = emit(onnx.Cast(emit(onnx.ReduceSum(x, axes=(0,), keepdims=False)), to=BOOL))
    emit(onnx.If(condition, *map(Region, branches)))


def test_a_branch_has_the_effects_of_its_ops():
    pycomp.run_passes(module := program_with(in_a_branch), "optimize")
    assert "state.Store" in op_names(module)


def test_a_rule_can_replace_a_write_and_leaves_none_behind_when_it_declines():
    rules = Rules()

    @rules
    def declines(op: onnx.Add, emit: Emit):
        emit(Store(op.a))

    @rules
    def drops(op: Store, emit: Emit):
        return op.x

    sweep(rules, module := program_with(stores))
    assert op_names(module) == ["onnx.Add"]


def test_a_write_is_lowered_once():
    own = Rules()

    @own
    def gives_up(op: Store, emit: to_ngraph.Lowerer):
        emit(Assign(emit[op.x]))
        supported(False, "it has changed its mind")

    @own
    def assign(op: Store, emit: to_ngraph.Lowerer):
        return emit(Assign(emit[op.x]))

    class Lowering(to_ngraph.LowerToNGraph):
        rules = own + to_ngraph.lower

    pycomp.run_passes(module := program_with(stores), Lowering())
    assert op_names(module) == [ngraph.Negative.name, Assign.name] * 2 + [ngraph.Add.name]


@pytest.mark.parametrize(("build", "target"), [(stores, "ngraph"), (in_a_branch, "ncnn")])
def test_a_write_that_a_target_lacks_is_refused_though_nothing_reads_it(build, target):
    with pytest.raises(pycomp.CompileError, match="has no equivalent of"):
        pycomp.run_passes(program_with(build), f"onnx-to-{target}")
