"""MLIR's own spelling of a constant, `dense<[1.0, 2.0]> : tensor<2xf32>`. It is only read."""

import numpy as np
from xdsl.parser import AttrParser
from xdsl.utils.exceptions import VerifyException

from pycomp.dialects.core.data import TensorData
from pycomp.dialects.core.dtypes import BOOL, convert
from pycomp.dialects.core.packing import pack
from pycomp.dialects.core.syntax_data import (
    from_elements,
    from_hex,
    parse_constant_type,
    parse_elements,
    splat,
)
from pycomp.dialects.core.syntax_literals import parse_optional_string


def parse_optional_dense(parser: AttrParser) -> TensorData | None:
    start = parser.pos
    if not parser.parse_optional_keyword("dense"):
        return None
    parser.parse_punctuation("<")
    digits, elements = None, []
    if not parser.parse_optional_punctuation(">"):
        if (digits := parse_optional_string(parser)) is None:
            elements = parse_elements(parser)
        parser.parse_punctuation(">")
    parser.parse_punctuation(":")
    try:
        like = parse_constant_type(parser)
        source = from_elements(elements, like) if digits is None else _from_buffer(digits, like)
    except VerifyException as error:
        parser.raise_error(str(error), start)
    return TensorData(like.dtype, like.shape, source)


def _from_buffer(digits: str, like: TensorData) -> bytes:
    """MLIR packs truth values into bits, gives all else whole bytes, and repeats a lone element."""
    element, given = like.dtype, len(digits) // 2 - 1
    if element is BOOL and digits.lower() in ("0x00", "0xff"):
        return splat(np.array([digits != "0x00"]), like)
    if element is BOOL:
        bits = np.frombuffer(from_hex(digits, -(-like.size // 8)), np.uint8)
        return np.unpackbits(bits, count=like.size, bitorder="little").tobytes()
    width = element.numpy.itemsize
    raw = from_hex(digits, width if given == width else width * like.size)
    elements = convert(np.frombuffer(raw, element.numpy), element)
    return splat(elements, like) if given == width else bytes(pack(elements, element))
