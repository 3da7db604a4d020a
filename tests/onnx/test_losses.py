import numpy as np
import pytest

from tests.onnx.nn_support import assert_right
from tests.support import node, random


@pytest.mark.parametrize("weights", [[], [abs(random(4))]])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize(
    ("op_type", "outputs"), [("NegativeLogLikelihoodLoss", 1), ("SoftmaxCrossEntropyLoss", 2)]
)
def test_losses(op_type, outputs, reduction, weights):
    operands = "float[2,4,3]", "int64[2,3]", *weights
    proto = node(op_type, *operands, outputs=outputs, reduction=reduction, ignore_index=1)
    assert_right(proto, [None, [[0, 1, 3], [2, 2, 1]]])


def test_a_tiny_loss_is_not_rounded_to_zero():
    proto = node("SoftmaxCrossEntropyLoss", "float[1,2]", "int64[1]")
    assert_right(proto, [[[20, 0]], [0]], expected=lambda *_: [np.float32(np.exp(-20))])
