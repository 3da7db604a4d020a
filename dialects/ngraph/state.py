"""Variables, whose values a request keeps from one inference to the next."""

from xdsl.ir import Attribute, OpTraits
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect

from pycomp.dialects.core import Dim, DType, Value, dtype, require, shape, tensor
from pycomp.dialects.core.types import compatible
from pycomp.dialects.ngraph.base import Layer, element

__all__ = ["Assign", "ReadValue"]


class ReadValue(Layer, opset=6):
    """What the last inference assigned to the variable; at first and after a reset, `initial`."""

    traits = OpTraits(lambda: (MemoryReadEffect(),))
    initial: Value
    variable_id: str
    variable_type: DType
    variable_shape: tuple[Dim, ...]

    def infer(self) -> Attribute:
        held = tensor(element(self.variable_type), self.variable_shape)
        require(compatible(self.initial, held), "the initial value must fit the variable")
        return held


class Assign(Layer, opset=6):
    """Gives the variable its value for the next inference."""

    traits = OpTraits(lambda: (MemoryWriteEffect(),))
    new_value: Value
    variable_id: str

    def infer(self) -> Attribute:
        return tensor(element(dtype(self.new_value)), shape(self.new_value))
