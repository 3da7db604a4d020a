"""What every op of the `onnx` dialect has: a type rule and a meaning in numpy."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar, TypeVar

import numpy as np
from xdsl.interfaces import HasFolderInterface
from xdsl.ir import Attribute, OpResult, OpTraits, SSAValues
from xdsl.traits import Pure

from pycomp.dialects.core import (
    Array,
    CompileError,
    Diagnostic,
    Op,
    TensorData,
    Terminator,
    Value,
    dtype,
    program,
)
from pycomp.dialects.core.dtypes import convert

__all__ = ["OnnxOp", "Opaque", "Yield"]

T = TypeVar("T")
SPELLINGS = "pycomp.spellings"
"""On a plugin's op: the ONNX names of attributes whose fields are spelled differently."""


class OnnxOp(Op, HasFolderInterface):
    """An ONNX operator, as the newest opset has it: https://onnx.ai/onnx/operators/"""

    traits: ClassVar[OpTraits] = OpTraits(lambda: (Pure(), *HasFolderInterface.traits))
    domain: ClassVar[str] = ""
    """A plugin's op names its ONNX domain here, and its op type after the dot in `name`."""
    only_selects: ClassVar[bool] = False
    """Whether its results are elements of its operands, or indices: it does no arithmetic."""
    dequantizes: ClassVar[bool] = False
    """Whether folding it would undo quantization."""
    folder: ClassVar[Callable[[Any], Sequence[Value | Attribute] | None]]
    """What xDSL's passes fold with. It needs the ops, so the dialect sets it once they exist."""

    @classmethod
    def states_domain(cls) -> bool:
        """Whether a plugin's op has an ONNX domain.

        If not, only rules create it, never the importer.
        """
        return any("domain" in vars(base) for base in cls.__mro__ if base is not OnnxOp)

    @classmethod
    def has_evaluate(cls) -> bool:
        return cls.evaluate is not OnnxOp.evaluate

    def evaluate(self, *arrays: Any, **run: Any) -> Array | Sequence[Array]:
        """The op's meaning, given an array (or None) for each operand.

        Floats narrower than float32 arrive as float32 unless the op `only_selects`, and results
        are converted to their declared type. An op with regions also gets `run(region, *arrays)`.
        """
        message = f"{self.name} cannot be run: it has no `evaluate`, and no decomposition takes it"
        raise CompileError(Diagnostic(message, program.node_of(self), code="unsupported"))

    def evaluate_sizes(self, *arrays: Any, **_: Any) -> Array | Sequence[Array] | None:
        """As `evaluate` on object arrays of symbolic sizes; None where that cannot be done."""
        return None

    def defer(self, *data: Any, **_: Any) -> TensorData | Sequence[TensorData] | None:
        """As `evaluate` on weights, without reading them; None where that cannot be done."""
        return None

    def unchanged_operand(self) -> Value | None:
        """The operand that the op returns unchanged, if it is an identity."""
        return None

    def compute(self, arrays: Sequence[Array], **run: Any) -> list[Array]:
        """The results for these operands, each of its declared type."""
        if not self.only_selects and not self.regions:
            arrays = [
                array.astype(np.float32) if dtype(value).is_float and array.itemsize < 4 else array
                for array, value in zip(arrays, self.operands, strict=True)
            ]
        with np.errstate(all="ignore"):
            results = self.evaluate(*self.by_slot(arrays), **run)
        return [
            convert(np.asarray(array), dtype(result))
            for array, result in zip(listed(results), self.results, strict=True)
        ]

    def by_slot(self, per_operand: Sequence[T]) -> list[T | None]:
        """Spread one item per operand over the declared operands, with None for absent ones."""
        items = iter(per_operand)
        spread = [None if slot is None else next(items) for slot in self.slots]
        fixed = sum(field.role == "operand" for field in self.operand_fields)
        return spread + [None] * (fixed - len(spread))

    def fold(self) -> Sequence[Value | Attribute] | None:
        return OnnxOp.folder(self)


class Yield(Terminator):
    """Gives the outputs of a subgraph."""

    name = "onnx.Yield"


class Opaque(OnnxOp):
    """A node that pycomp has no meaning for. It can be written back as ONNX, but not lowered."""

    name = "onnx.Opaque"
    repeatable = False
    inputs: Sequence[Value]
    _: KW_ONLY
    op_type: str
    op_domain: str = ""
    opset: int
    node: TensorData
    """The bytes of its NodeProto, which hold its attributes."""
    captured: tuple[str, ...] = ()
    """The names by which its subgraphs read the last operands."""
    reason: str
    open_sizes: tuple[str, ...] = ()

    def infer(self) -> Sequence[Attribute]:
        return self.result_types

    def giving(self, types: Sequence[Attribute]) -> "Opaque":
        self.results = SSAValues(OpResult(type, self, index) for index, type in enumerate(types))
        return self

    def refusal(self) -> Diagnostic:
        sizes = frozenset(self.open_sizes)
        return Diagnostic(self.reason, program.node_of(self), code="unsupported", open_sizes=sizes)


def listed(results: Array | Sequence[Array]) -> Sequence[Array]:
    """What `evaluate` gave, as one array for each result."""
    return results if isinstance(results, Sequence) else [results]
