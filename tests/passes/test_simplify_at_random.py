"""Simplifying seeded random graphs changes none of their results."""

import numpy as np
import pytest

from tests.support import assert_close, compiled, feeds, model, random, run


class Graph:
    """Grows by one node at a time, mostly from the latest value."""

    def __init__(self, seed: int) -> None:
        self.generator = np.random.default_rng(seed)
        self.shapes = {"x": (4, 1, 6)}
        self.lines: list[str] = []
        self.constants: dict[str, np.ndarray] = {}

    def pick(self, options):
        return options[self.generator.integers(len(options))]

    def constant(self, values) -> str:
        self.constants[name := f"c{len(self.constants)}"] = np.asarray(values)
        return name

    def partner(self, shape) -> str:
        """A value or a constant that broadcasts to the shape."""
        dims = [self.pick([1, dim]) for dim in shape[self.pick([0, 1, -1]) :]]
        fixed = self.pick([random(*dims), np.ones(dims, np.float32), np.zeros(dims, np.float32)])
        return self.pick(
            [name for name in self.shapes if self.shapes[name] == shape] + [self.constant(fixed)]
        )

    def grow(self) -> None:
        x = self.pick([*list(self.shapes)[-3:], *list(self.shapes)[-1:] * 6])
        shape, c = self.shapes[x], self.constant
        array, axis = np.empty(shape), self.pick(range(len(shape)))
        perm = self.generator.permutation(len(shape)).tolist()
        views = [each for each in self.shapes.values() if np.prod(each) == array.size]
        view = self.pick([*views, (1, *shape)[-4:] if len(shape) < 4 else shape, (-1, shape[-1])])
        start, step = self.pick(range(shape[axis])), self.pick([1, 2, -1])
        kept = range(shape[axis])[start::step]
        wide = (self.pick([1, 2]), *(dim if dim > 1 else 3 for dim in shape))[len(shape) > 3 :]
        text, result = self.pick(
            [
                (f"Tanh({x})", array),
                *[(f"{self.pick(['Add', 'Mul', 'Sub'])}({x}, {self.partner(shape)})", array)] * 3,
                (f"Softmax<axis={axis}>({x})", array),
                *[(f"Transpose<perm={perm}>({x})", array.transpose(perm))] * 3,
                *[(f"Reshape({x}, {c(view)})", array.reshape(view))] * 3,
                (f"Expand({x}, {c(wide)})", np.empty(wide)),
                (f"ReduceMax({x}, {c([axis])})", np.empty_like(array.take([0], axis))),
                (f"MatMul({x}, {c(random(shape[-1], 2))})", np.empty((*shape[:-1], 2))),
                (f"Gather<axis={axis}>({x}, {c([start])})", array.take([start], axis)),
                (
                    f"Slice({x}, {c([start])}, {c([999 * step])}, {c([axis])}, {c([step])})",
                    array.take(kept, axis),
                ),
            ]
        )
        self.shapes[name := f"v{len(self.lines)}"] = result.shape
        self.lines.append(f"{name} = {text}")


@pytest.mark.parametrize("seed", range(100))
def test_results_stay_the_same(seed):
    graph = Graph(seed)
    for _ in range(12):
        graph.grow()
    proto = model(" ".join(graph.lines), outputs=["v11"], x="float[4,1,6]", **graph.constants)
    plain, simplified = (run(compiled(proto, p), feeds(proto), "numpy") for p in ("", "simplify"))
    assert_close(simplified, plain)
