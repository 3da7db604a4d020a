"""Layers that bring blobs into the graph and hand them to their readers, without computing."""

from collections.abc import Iterator, Sequence

from xdsl.ir import Attribute

from pycomp.dialects.core import (
    FLOAT16,
    FLOAT32,
    INT32,
    ConstantOp,
    Dim,
    Need,
    Sym,
    Value,
    dtype,
    require,
    shape,
    static_shape,
    supported,
)
from pycomp.dialects.core.dims import symbols
from pycomp.dialects.ncnn.base import (
    Layer,
    Params,
    Stored,
    blob,
    blob_shape,
    size_params,
)
from pycomp.dialects.ncnn.releases import OCTOBER_2026

BATCH_AXIS = Need(OCTOBER_2026, "the batch axis")


class Input(Layer):
    """Makes a blob of an argument."""

    name = "ncnn.Input"
    port: Value
    batched: bool = False
    """Whether the port's first axis is fed as the batch."""

    @property
    def batch(self) -> Dim:
        return shape(self.port)[0] if self.batched else 1

    def infer(self) -> Attribute:
        require(dtype(self.port) in (FLOAT32, INT32), "a port must be float32 or int32")
        return blob(shape(self.port)[self.batched :], dtype(self.port))

    def implied_params(self) -> Params:
        return size_params([0 if isinstance(dim, Sym) else dim for dim in shape(self.result)])

    def needs(self) -> Iterator[Need]:
        if self.batched:
            yield BATCH_AXIS._replace(open_sizes=symbols([self.batch]))


class MemoryData(ConstantOp, Layer):
    """A constant. The runtime copies it on every inference, and widens float16 while loading."""

    name = "ncnn.MemoryData"

    def infer(self) -> Attribute:
        element = self.value.dtype
        supported(element in (FLOAT32, FLOAT16, INT32), f"ncnn has no {element} constants")
        return blob(blob_shape(self.value.shape), INT32 if element is INT32 else FLOAT32)

    def implied_params(self) -> Params:
        encoding: Params = {21: 0} if self.value.dtype is FLOAT16 else {}
        return size_params(static_shape(self.result)) | encoding

    def arrays(self) -> list[Stored]:
        return [Stored(self.value, tagged=self.value.dtype is FLOAT16)]


class Split(Layer):
    """Shares a blob, since each may have only one reader."""

    name = "ncnn.Split"
    x: Value
    count: int

    def infer(self) -> Sequence[Attribute]:
        require(self.count > 0, "needs at least one result")
        return [self.x.type] * self.count


class Noop(Layer):
    """Returns its first `count` operands. The others only force an order of evaluation."""

    name = "ncnn.Noop"
    blobs: Sequence[Value]
    count: int = 1

    def infer(self) -> Sequence[Attribute]:
        require(0 < self.count <= len(self.blobs), "needs an operand for each of its results")
        return [each.type for each in self.blobs[: self.count]]
