from functools import cache

import pytest

from tests import support
from tests.differential.generator import generate
from tests.differential.judge import REFUSED, verdict

graph_of = cache(generate)


@pytest.mark.parametrize("target", support.TARGETS)
def test_random_graphs_are_right_or_refused(target):
    with support.needs("onnx" if target == "numpy" else target):
        verdicts = {seed: verdict(graph_of(seed), target) for seed in range(60)}
    assert {seed: v for seed, v in verdicts.items() if v not in (None, REFUSED)} == {}
    assert list(verdicts.values()).count(None) >= 45


def test_a_seed_gives_one_graph():
    assert generate(7).model() == generate(7).model()
