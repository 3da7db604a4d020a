"""What the random graphs are made of: functions that propose nodes to a `Grower`."""

import numpy as np

f32 = np.float32
PROPOSALS = []


def proposal(weight: int):
    return lambda function: PROPOSALS.extend([function] * weight) or function


def ints(*values) -> np.ndarray:
    return np.array(values, np.int64)


def axis_of(g, x) -> int:
    return g.between(-g[x].ndim, g[x].ndim - 1)


def partner(g, x):
    """Something that broadcasts with x: a value of the graph, a new input or a constant."""
    if g.chance(0.4):
        return g.choice(n for n in g.live if g[n].dtype == g[x].dtype and broadcasts(g[n], g[x]))
    axes = range(g.between(0, g[x].ndim), g[x].ndim)
    kept = [axis for axis in axes if g.chance(0.6)]
    if g.chance(0.2):
        shapes = [[a.shape[axis] if axis in kept else 1 for axis in axes] for a in g.arrays(x)]
        return g.input(shapes, g[x].dtype)
    shape = [(axis in kept and g.fixed_sizes(x)[axis]) or 1 for axis in axes]
    if g.chance(0.15):
        return np.full(shape, g.choice([0, 1, 2]), g[x].dtype)
    return g.array([2, *[1] * g[x].ndim] if g.chance(0.1) else shape, g[x].dtype)


def broadcasts(a, b) -> bool:
    return all(1 in (m, n) or m == n for m, n in zip(a.shape[::-1], b.shape[::-1], strict=False))


def either_order(g, op_type, x, y, **attributes):
    return g.add(op_type, *((x, y) if g.chance() else (y, x)), **attributes)
