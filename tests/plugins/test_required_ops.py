"""The ops that docs/targets.md says a target must lower are enough, and all needed."""

import re
from contextlib import suppress
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import UnrealizedConversionCastOp

from pycomp import CompileError
from pycomp.dialects import onnx
from pycomp.dialects.core.dtypes import DTYPES
from pycomp.dialects.core.errors import collect_warnings
from pycomp.passes.lowering import Lower, LoweringPass
from pycomp.passes.rewrite import Rules
from tests.conformance.cases import cases_by_op
from tests.plugins.test_tutorial import DOCS
from tests.support import compiled, op_names

PAGE = (DOCS / "targets.md").read_text("utf-8")
REQUIRED, OPTIONAL = (
    {f"onnx.{name}" for name in re.findall(r"`([A-Z]\w+)`", text)}
    for text in re.search(r"## The ops to lower\n(.*?)\n\nOther(.*?)\n\n", PAGE, re.S).groups()
)


class Anything(Lower):
    target = "least"
    element_types: ClassVar = {each: each for each in DTYPES}


def lowered_with(names, module):
    """The ops that a target with just these uses for the program, or None if it refuses."""
    used, only_these = set(), Rules()

    @only_these
    def stand_in(op: onnx.OnnxOp, emit: Anything):
        if op.name in names:
            used.add(op.name)
            operands = [emit[each] for each in op.operands]
            return emit.results(UnrealizedConversionCastOp.get(operands, op.result_types))
        return None

    class LowerToLeast(LoweringPass):
        name, rules, builder = "lower-to-least", only_these, Anything

    with suppress(CompileError), collect_warnings():
        LowerToLeast().apply(Context(), module.clone())
        return used
    return None


def test_the_listed_ops_are_enough_for_onnxs_node_tests_and_each_is_needed():
    uses, refused = {}, []
    for case in (case for cases in cases_by_op().values() for case in cases):
        with suppress(CompileError):
            module = compiled(case.model)
            if (used := lowered_with(REQUIRED, module)) is not None:
                uses[module] = used
            elif "onnx.Opaque" not in (names := op_names(module)):
                refused.append((case.name, OPTIONAL.intersection(names)))
    assert [name for name, excuses in refused if not excuses] == []
    assert set().union(*(excuses for _, excuses in refused)) == OPTIONAL

    def is_needed(name):
        users = (module for module, used in uses.items() if name in used)
        return any(lowered_with(REQUIRED - {name}, module) is None for module in users)

    assert {name for name in REQUIRED if not is_needed(name)} == set()
