"""What pycomp adds to xDSL's types. The text of sizes is in `syntax_dims`, which loads on use."""

from __future__ import annotations

from typing import TYPE_CHECKING

from xdsl.ir import Data, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition

from pycomp.dialects.core.dims import Dim

if TYPE_CHECKING:
    from xdsl.parser import AttrParser
    from xdsl.printer import Printer


class DimsAttr(Data[tuple[Dim, ...]]):
    """Symbolic sizes. As a tensor type's encoding it has one for each `?`."""

    name = "pycomp.dims"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Dim, ...]:
        from pycomp.dialects.core import syntax_dims

        return syntax_dims.parse_dims(parser)

    def print_parameter(self, printer: Printer) -> None:
        from pycomp.dialects.core import syntax_dims

        syntax_dims.print_dims(self.data, printer)


@irdl_attr_definition
class StringType(ParametrizedAttribute, TypeAttribute):
    name = "pycomp.string"


class OpaqueType(Data[str], TypeAttribute):
    """Not a tensor: `seq(tensor(float))` and the like in ONNX's words, or `unknown`."""

    name = "pycomp.opaque"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return parser.parse_str_literal()

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string_literal(self.data)
