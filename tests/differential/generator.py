"""A random graph for each seed."""

import numpy as np

from tests.differential import idioms, operators  # noqa: F401 (they fill PROPOSALS)
from tests.differential.graph import Graph
from tests.differential.grower import Grower
from tests.differential.proposals import PROPOSALS, f32

SIZES = [1, 2, 3, 4, 4, 5, 8]


def generate(seed: int) -> Graph:
    """A graph of 2 to about 30 nodes. Two in five have open sizes, and three feeds."""
    g = Grower(seed, feeds=3 if seed % 5 < 2 else 1)
    # In the first feed open sizes are often equal by chance, in the second 1, in the last unequal.
    open_sizes = [
        (g.choice([2, 3, 4, 4]), 1 if g.chance(0.85) else 2, int(last))
        for last in g.rng.permutation([1, 3, 5, 6, 7])[:3]
    ]
    for index in range(g.between(1, 3)):
        axes = [
            g.choice(open_sizes) if g.feeds > 1 and g.chance(0.4) else [g.choice(SIZES)] * g.feeds
            for _ in range(g.choice([0, 1, 2, 3, 3, 4, 4, 4, 5]))
        ]
        shapes = [[sizes[feed] for sizes in axes] for feed in range(g.feeds)]
        g.input(shapes, g.choice([f32, f32, np.int32, np.int64, bool]) if index else f32)
    count = g.between(2, 30)
    while len(g.graph.nodes) < count:
        g.attempt(g.choice(PROPOSALS))
    graph = g.graph
    read = {name for node in graph.nodes for name in node.input}
    made = [name for node in graph.nodes for name in node.output if name in g.live]
    graph.outputs = [name for name in made if name not in read or g.chance(0.1)]
    graph.shares_names = g.chance(0.8)
    return graph
