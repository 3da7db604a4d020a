"""Telling honest rounding from a miscompile.

Each value has two *shaken* copies, which carry rounding errors of opposite signs. A node is kept
only if it gives about the same for all three, so a division by nearly nothing, or a comparison on
a tie, never passes for a fault. An element that is exact in IEEE arithmetic carries no error: a
step after it has one right answer.
"""

import numpy as np

ROUNDING = 2e-6
STABLE = 3e-5
LARGEST = 2000
NEVER_ROUND = {
    *("Abs", "Cast", "Ceil", "Clip", "Concat", "Expand", "Flatten", "Floor", "Gather"),
    *("GatherElements", "GlobalMaxPool", "Identity", "Max", "MaxPool", "Min", "Neg", "Pad"),
    *("ReduceMax", "ReduceMin", "Relu", "Reshape", "Round", "Sign", "Slice", "Split", "Squeeze"),
    *("Tile", "TopK", "Transpose", "Unsqueeze", "Where"),
}
ARITHMETIC = {
    *("Add", "Sub", "Mul", "Div", "Sqrt", "Reciprocal", "Pow", "MatMul", "Gemm", "CumSum"),
    *("Conv", "ConvTranspose", "AveragePool", "GlobalAveragePool", "ReduceSum", "ReduceMean"),
    *("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceProd"),
}


def error(op_type: str, operands: list[np.ndarray], result: np.ndarray, rng) -> np.ndarray:
    """A rounding error that a device might add to each element of a float result."""
    if op_type in NEVER_ROUND:
        return np.zeros_like(result)
    noise = rng.choice([-ROUNDING, ROUNDING], result.shape) * _largest(result)
    if op_type in ARITHMETIC and all(_is_short(each).all() for each in operands):
        return np.where(_is_short(result), 0, noise)
    return noise


def is_stable(array: np.ndarray, shaken: list[np.ndarray]) -> bool:
    largest = _largest(array)
    room = STABLE * largest if array.dtype.kind == "f" else 0
    return (largest == 0 or 1e-2 <= largest <= LARGEST) and all(
        each.shape == array.shape and np.allclose(each, array, 0, room, equal_nan=True)
        for each in shaken
    )


def _is_short(array: np.ndarray) -> np.ndarray:
    """Which elements have so few bits that no rounded result is likely to be one of them."""
    with np.errstate(invalid="ignore"):
        return (np.frexp(array)[0] * 2.0**11 % 1 == 0) & (array * 64.0 % 1 == 0)


def _largest(array: np.ndarray) -> float:
    return abs(array[np.isfinite(array)].astype(np.float64)).max(initial=0)
