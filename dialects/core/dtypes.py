"""Element types, and what each can hold."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    """An element type. There is one object per type, so compare with `is`."""

    name: str
    """numpy's name, or that of ml_dtypes."""
    spelling: str
    """MLIR's name."""
    code: int
    """ONNX's number."""
    kind: Literal["bool", "int", "uint", "float", "complex", "string"]
    bits: int

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name.upper()

    @cached_property
    def is_float(self) -> bool:
        return self.kind == "float"

    @cached_property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """The type of arrays of such elements. Integers below 8 bits take a byte each."""
        if self.is_integer:
            return np.dtype(f"{self.kind}{max(self.bits, 8)}")
        if self.is_float and self.name not in ("float16", "float32", "float64"):
            import ml_dtypes  # slow to load, and few models need it

            return np.dtype(getattr(ml_dtypes, self.name))
        return np.dtype(object if self is STRING else self.name)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest finite value."""
        if self.is_float:
            return float(self._info.min), float(self._info.max)
        if self.kind == "int":
            return -(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1
        return 0, 1 if self is BOOL else 2**self.bits - 1

    @cached_property
    def exact_integers(self) -> tuple[float, float]:
        """The range in which every integer is a value of this type."""
        low, high = self.bounds
        if not self.is_float:
            return low, high
        reach = min(2 ** (self._info.nmant + 1), int(high))
        return (-reach if low < 0 else 1), reach

    @cache  # noqa: B019 (the types live for ever anyway)
    def holds(self, other: "DType") -> bool:
        """Whether every value of `other` is also one of this type."""
        if self is other or {self.kind, other.kind} & {"complex", "string"}:
            return self is other
        if not other.is_float:
            low, high = self.exact_integers
            return low <= other.bounds[0] and other.bounds[1] <= high
        if not self.is_float or self.bits <= other.bits:
            return False
        if other.bits >= 16:
            return True
        every = np.arange(2**other.bits, dtype=np.uint8).view(other.numpy).astype(np.float64)
        back = convert(every, self).astype(np.float64)
        same = (back == every) & (np.signbit(back) == np.signbit(every))
        return bool(np.where(np.isnan(every), np.isnan(back), same).all())

    def byte_length(self, count: int) -> int:
        return -(-count * self.bits // 8)

    @property
    def _info(self) -> Any:
        if self.numpy.isbuiltin == 1:
            return np.finfo(self.numpy)
        import ml_dtypes

        return ml_dtypes.finfo(self.numpy)


FLOAT32 = DType("float32", "f32", 1, "float", 32)
UINT8 = DType("uint8", "ui8", 2, "uint", 8)
INT8 = DType("int8", "i8", 3, "int", 8)
UINT16 = DType("uint16", "ui16", 4, "uint", 16)
INT16 = DType("int16", "i16", 5, "int", 16)
INT32 = DType("int32", "i32", 6, "int", 32)
INT64 = DType("int64", "i64", 7, "int", 64)
STRING = DType("string", "!pycomp.string", 8, "string", 0)
BOOL = DType("bool", "i1", 9, "bool", 8)
FLOAT16 = DType("float16", "f16", 10, "float", 16)
FLOAT64 = DType("float64", "f64", 11, "float", 64)
UINT32 = DType("uint32", "ui32", 12, "uint", 32)
UINT64 = DType("uint64", "ui64", 13, "uint", 64)
COMPLEX64 = DType("complex64", "complex<f32>", 14, "complex", 64)
COMPLEX128 = DType("complex128", "complex<f64>", 15, "complex", 128)
BFLOAT16 = DType("bfloat16", "bf16", 16, "float", 16)
FLOAT8_E4M3FN = DType("float8_e4m3fn", "f8E4M3FN", 17, "float", 8)
FLOAT8_E4M3FNUZ = DType("float8_e4m3fnuz", "f8E4M3FNUZ", 18, "float", 8)
FLOAT8_E5M2 = DType("float8_e5m2", "f8E5M2", 19, "float", 8)
FLOAT8_E5M2FNUZ = DType("float8_e5m2fnuz", "f8E5M2FNUZ", 20, "float", 8)
UINT4 = DType("uint4", "ui4", 21, "uint", 4)
INT4 = DType("int4", "i4", 22, "int", 4)
FLOAT4_E2M1FN = DType("float4_e2m1fn", "f4E2M1FN", 23, "float", 4)
FLOAT8_E8M0FNU = DType("float8_e8m0fnu", "f8E8M0FNU", 24, "float", 8)
UINT2 = DType("uint2", "ui2", 25, "uint", 2)
INT2 = DType("int2", "i2", 26, "int", 2)
FLOAT6_E2M3FN = DType("float6_e2m3fn", "f6E2M3FN", 27, "float", 6)
FLOAT6_E3M2FN = DType("float6_e3m2fn", "f6E3M2FN", 28, "float", 6)

DTYPES = tuple(value for value in list(globals().values()) if isinstance(value, DType))
BY_NAME = {dtype.name: dtype for dtype in DTYPES}
BY_CODE = {dtype.code: dtype for dtype in DTYPES}


def convert(array: Array, to: DType) -> Array:
    """Cast as C does: floats round to nearest or truncate to integers, and integers wrap."""
    if array.dtype == to.numpy and to.bits >= 8:
        return array
    with np.errstate(all="ignore"):
        if array.dtype.isbuiltin == 2 and array.dtype != to.numpy:  # ml_dtypes lacks some pairs
            array = array.astype(np.float32)
        converted = array.astype(to.numpy, copy=False)
    if to.is_integer and (spare := 8 - to.bits) > 0:
        return np.asarray(converted << spare >> spare)
    return converted
