from dataclasses import KW_ONLY
from typing import Literal

import pytest
from xdsl.ir import Block
from xdsl.utils.exceptions import VerifyException

from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, INT32, Axis, Op, Value, shape, symbol, tensor


class Example(Op):
    name = "test.example"
    input: Value
    low: Value | None = None
    high: Value | None = None
    _: KW_ONLY
    axis: Axis = -1
    mode: Literal["fast", "exact"] = "fast"

    def infer(self):
        return self.input.type


def values(*shapes, dtype=FLOAT32):
    return Block(arg_types=[tensor(dtype, dims) for dims in shapes]).args


def test_an_operand_left_out_before_a_given_one_stays_a_hole():
    x, high = values([2, 3], [])
    for op in Example(x, None, high), Example(x, high=high).clone():
        assert (op.input, op.low, op.high) == (x, None, high)


def test_an_axis_never_reads_negative():
    assert Example(*values([2, 3, 4]), axis=-2).axis == 1


def test_an_attribute_outside_its_literal_is_refused():
    with pytest.raises(VerifyException, match="mode must be one of 'fast', 'exact'"):
        Example(*values([2]), mode="sloppy")


def test_a_field_may_not_hide_a_member_of_every_operation():
    with pytest.raises(TypeError, match="would hide"):
        type("Bad", (Op,), {"name": "test.bad", "__annotations__": {"location": int}})


def test_the_type_rule_also_verifies():
    op = Example.create(operands=values([2]), result_types=[tensor(FLOAT32, [3])])
    with pytest.raises(VerifyException, match=r"gives float32\[2\], but is declared"):
        op.verify_()


def test_concat_sums_sizes_along_a_negative_axis():
    n = symbol("n")
    assert shape(onnx.Concat(values([n, 3, 4], [2, n, 4]), axis=-2).result) == (2, n + 3, 4)


@pytest.mark.parametrize(
    ("operands", "axis", "words"),
    [
        ([*values([2]), *values([2], dtype=INT32)], 0, "one element type"),
        (values([2, 3], [2, 4]), 0, "sizes beside axis 0"),
        (values([2, 3], [2]), 0, "one rank"),
        (values([2, 3]), -3, "out of range"),
    ],
)
def test_concat_refuses_what_does_not_join_and_keeps_no_use(operands, axis, words):
    with pytest.raises(VerifyException, match=words):
        onnx.Concat(operands, axis=axis)
    assert not any(operand.uses for operand in operands)
