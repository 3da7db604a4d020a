"""Constant folding."""

from xdsl.utils.exceptions import VerifyException

from pycomp.dialects import onnx
from pycomp.dialects.core import CompileError, Diagnostic, Value, program
from pycomp.passes.rewrite import RulePass, Rules

fold = Rules()


@fold
def known_results(op: onnx.OnnxOp, emit: onnx.Builder) -> list[Value] | None:
    try:
        return emit.folded(op)
    except VerifyException as fault:
        raise CompileError(Diagnostic(str(fault), program.node_of(op), code="type")) from None


class FoldConstants(RulePass):
    """Replace ops on constants with their results, and drop ops that do nothing."""

    name = "fold-constants"
    rules = fold
