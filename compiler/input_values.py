"""Converting `--input-value` to a constant. The input stays in the signature, unused."""

import math

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import Attribute

from pycomp.dialects.core import (
    CompileError,
    Diagnostic,
    TensorData,
    describe,
    dtype,
    shape,
)
from pycomp.dialects.core.dtypes import convert
from pycomp.dialects.core.types import is_ranked, is_tensor


def input_data(name: str, type: Attribute, values: ArrayLike) -> TensorData:
    """The values, in row-major order, as a tensor of the input's type."""

    def refusal(why: str, hint: str = "") -> CompileError:
        message = f"the input {name!r} is {describe(type)}, {why}"
        return CompileError(Diagnostic(message, hint=hint, code="option"))

    try:
        given = np.asarray(values)
    except ValueError:
        raise refusal("but its values are not a tensor") from None
    if not is_tensor(type) or dtype(type).kind == "string" or given.dtype.kind in "OSUc":
        raise refusal("and only numbers can be fixed")
    element, typed = dtype(type), convert(given, dtype(type))
    kept = np.isfinite(typed) == np.isfinite(given) if element.is_float else typed == given
    if not np.all(kept):
        raise refusal(f"which cannot hold {given[~kept].flat[0]}")
    dims = shape(type) if is_ranked(type) else given.shape
    fixed = math.prod(dim for dim in dims if isinstance(dim, int))
    open_axes = sum(not isinstance(dim, int) for dim in dims)
    rest = given.size // max(fixed, 1)
    if open_axes > 1 and given.ndim == len(dims):
        sizes = [d if isinstance(d, int) else n for d, n in zip(dims, given.shape, strict=True)]
    elif open_axes > 1 and rest > 1:
        raise refusal("and its values do not tell its sizes", "Give them with --input-shape.")
    else:
        sizes = [dim if isinstance(dim, int) else rest for dim in dims]
    if math.prod(sizes) != given.size:
        raise refusal(f"so it cannot be {given.size} value{'s' * (given.size != 1)}")
    return TensorData.of(typed.reshape(sizes).copy(), element)
