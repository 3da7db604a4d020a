"""The attribute that holds a constant. Its text is in `syntax_data`, which only printing loads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from xdsl.ir import Data

from pycomp.dialects.core.data import TensorData

if TYPE_CHECKING:
    from xdsl.parser import AttrParser
    from xdsl.printer import Printer


class DataAttr(Data[TensorData]):
    """The value of a constant."""

    name = "pycomp.data"

    def __init__(self, data: TensorData) -> None:
        # skips xDSL's slow verification, which has nothing to check
        object.__setattr__(self, "data", data)

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> TensorData:
        from pycomp.dialects.core import syntax_data

        return syntax_data.parse_data(parser)

    def print_parameter(self, printer: Printer) -> None:
        from pycomp.dialects.core import syntax_data

        syntax_data.print_data(self.data, printer)
