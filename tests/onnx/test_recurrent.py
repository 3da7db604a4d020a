from random import Random

import numpy as np
import pytest

from pycomp.passes.decompose.recurrent import MAX_STEPS
from tests.onnx.nn_support import assert_right, floats, integers, layers
from tests.support import BACKENDS, assert_matches, compiled, node, random, reference, refusal

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FUNCTIONS = {"RNN": 1, "GRU": 2, "LSTM": 3}


def random_layer(seed: int, op_type: str):
    rng, is_lstm = Random(seed), op_type == "LSTM"
    steps, batch, features, hidden = integers(rng, 1, 4, 4)
    direction = rng.choice(["forward", "reverse", "bidirectional"])
    count, rows = 1 + (direction == "bidirectional"), GATES[op_type] * hidden
    settings = {"hidden_size": hidden, "direction": direction}
    if rng.random() < 0.3:
        settings["clip"] = 0.8
    if rng.random() < 0.3:
        names = rng.choices(["Relu", "Tanh", "Sigmoid", "Softsign"], k=count * FUNCTIONS[op_type])
        settings["activations"] = names
    if op_type != "RNN":
        settings["input_forget" if is_lstm else "linear_before_reset"] = rng.random() < 0.4
    state, lengths = floats(count, batch, hidden), np.int32(integers(rng, 1, steps, batch))
    optional = [
        random(count, 2 * rows),
        lengths,
        state,
        *[state, random(count, 3 * hidden)] * is_lstm,
    ]
    return node(
        op_type,
        floats(steps, batch, features),
        random(count, rows, features) / 2,
        random(count, rows, hidden, seed=1) / 2,
        *(each if rng.random() < 0.5 else None for each in optional),
        outputs=2 + is_lstm,
        **settings,
    )


@pytest.mark.parametrize("op_type", GATES)
@pytest.mark.parametrize("seed", range(12))
def test_random_layers(op_type, seed):
    assert_right(random_layer(seed, op_type))


@pytest.mark.parametrize("target", BACKENDS)
@pytest.mark.parametrize("op_type", GATES)
@pytest.mark.parametrize("seed", range(2))
def test_random_layers_on_targets(target, op_type, seed):
    assert_matches(random_layer(seed, op_type), target)


def test_only_activations_that_take_parameters_use_them_up():
    settings = {
        "activations": ["HardSigmoid", "Tanh", "ScaledTanh"],
        "activation_alpha": [0.3, 1.5],
        "activation_beta": [0.4, 0.7],
    }
    proto = node(
        "LSTM", "float[3,n,2]", random(1, 8, 2), random(1, 8, 2, seed=1), hidden_size=2, **settings
    )
    assert_right(proto, sizes=[{"n": 1}, {"n": 3}])


def test_a_sequence_of_no_steps_ends_in_zeros():
    operands = random(1, 6, 2), random(1, 6, 2, seed=1), None, "int32[2]", "float[1,2,2]"
    assert_right(node("GRU", "float[3,2,2]", *operands, hidden_size=2, outputs=2), [None, [0, 2]])


def test_batch_first_layout():
    weights = random(1, 3, 2), random(1, 3, 3)
    time_first = node("RNN", "float[4,2,2]", *weights, hidden_size=3, outputs=2)

    def expected(x):
        y, last = reference(time_first, [x.swapaxes(0, 1)])
        return [y.transpose(2, 0, 1, 3), last.swapaxes(0, 1)]

    assert_right(
        node("RNN", "float[2,4,2]", *weights, hidden_size=3, outputs=2, layout=1), expected=expected
    )


def test_operands_that_change_nothing_are_dropped():
    zeros, weight = np.zeros((1, 2, 1), np.float32), random(1, 4, 1)
    proto = node(
        "LSTM", "float[3,2,1]", weight, weight, None, np.int32([3, 3]), zeros, zeros, hidden_size=1
    )
    assert len(layers(compiled(proto))[0].operands) == 3


def test_unrolling_has_a_limit():
    proto = node(
        "RNN", floats(MAX_STEPS + 1, 1, 1), random(1, 1, 1), random(1, 1, 1), hidden_size=1
    )
    assert f"the limit is {MAX_STEPS}" in refusal(proto, "webnn")
