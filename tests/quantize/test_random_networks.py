"""Runtimes move roundings across the ops between layers. The report must hold all the same."""

import numpy as np
import pytest

from tests.quantize.models import typed
from tests.quantize.trying import INT8, drawn, tried, weights
from tests.support import model

CHANNELS = 32
# Each keeps the shape. $x is the last value, $r an earlier one, and $y the result.
ANYWHERE = [
    "$y = Relu($x)",
    "$y = LeakyRelu($x)",
    "$y = HardSwish($x)",
    "$y = Clip($x, low, high)",
    "$y = Add($x, $r)",
    "$y = Sub(high, $x)",
    "$a = Sigmoid($r) $y = Mul($x, $a)",
]
OF_IMAGES = [
    "$y = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>($x)",
    "$y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>($x)",
    "$y = Mul($x, planes)",
    "$y = Transpose<perm=[0,1,3,2]>($x)",
    "$a = Concat<axis=1>($x, $r) $y = Conv($a, $joining)",
    "$a = Conv<strides=[2,2], pads=[0,0,1,1]>($x, $filters) $y = Resize($a, , twice)",
    "$a = GlobalAveragePool($x) $b = Conv($a, $points, $bias) $y = Add($x, $b)",
    "$y = Conv<pads=[1,1,1,1]>($x, $filters, $bias)",
    "$y = Conv<group=32, pads=[1,1,1,1]>($x, $depthwise, $bias)",
    "$y = Conv($x, $points)",
]
OF_TOKENS = [
    "$y = LayerNormalization($x, gains, $bias)",
    "$y = Gelu($x)",
    "$y = Mul($x, gains)",
    "$a = Concat<axis=2>($x, $r) $y = MatMul($a, $tall)",
    "$a = MatMul($x, $wide) $b, $c = Split<axis=2, num_outputs=2>($a) $y = Mul($b, $c)",
    "$a = MatMul($x, $wide) $b = MatMul($r, $wide) $c = Transpose<perm=[0,2,1]>($b)"
    " $d = MatMul($a, $c) $e = Div($d, high) $f = Softmax($e) $y = MatMul($f, $x)",
    "$a = MatMul($x, $square) $y = Add($a, $bias)",
]
WEIGHTS = {
    "filters": (32, 32, 3, 3),
    "points": (32, 32, 1, 1),
    "joining": (32, 64, 1, 1),
    "depthwise": (32, 1, 3, 3),
    "square": (32, 32),
    "tall": (64, 32),
    "wide": (32, 64),
    "bias": (32,),
}


def network(seed):
    random, is_image = np.random.default_rng(seed), seed % 2
    own = OF_IMAGES if is_image else OF_TOKENS
    steps = [*random.choice([*ANYWHERE, *own, *own], 8), own[-1]]
    gains = np.float32(
        np.exp(random.normal(0, 0.7, CHANNELS)) * random.choice([1, 1, -1], CHANNELS)
    )
    values = {"low": -1.0, "high": 3.0, "twice": [1.0, 1, 2, 2], "gains": gains}
    values["planes"] = gains[:, None, None]
    body, names = "", ["x"]
    for index, step in enumerate(steps):
        step = step.replace("$x", names[-1]).replace("$r", random.choice(names))
        body += step.replace("$", f"n{index}_") + "\n"
        names.append(f"n{index}_y")
        values |= {f"n{index}_{k}": weights(*dims, seed=index) for k, dims in WEIGHTS.items()}
    shape = (1 + seed % 3 // 2, *((CHANNELS, 8, 8) if is_image else (24, CHANNELS)))
    used = {name: value for name, value in values.items() if name in body}
    return model(body, x=typed(shape), **used), drawn(*shape)


@pytest.mark.parametrize("target", ["onnx", "ngraph", "ncnn"])
@pytest.mark.parametrize("seed", range(6))
def test_the_report_holds(seed, target):
    proto, samples = network(seed)
    tried(proto, target, samples, **INT8).assert_honest()
