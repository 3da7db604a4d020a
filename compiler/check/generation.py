"""Checking a decoder: the reference generates a few tokens, and the files take the same steps."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from pycomp.compiler.check.inputs import drawn, indexed_size
from pycomp.compiler.check.reference import Expected, expected
from pycomp.compiler.formats.onnx.reader import Model
from pycomp.dialects.core import Array, Sym, dtype, program, shape
from pycomp.dialects.core.dims import substitute, symbols
from pycomp.dialects.core.errors import collect_warnings
from pycomp.passes.decoder.caches import BEAMS, TOKENS, find_caches, logits_among
from pycomp.passes.decoder.growth import GrowCache

PROMPT, GENERATED = 5, 3


class Step(NamedTuple):
    inputs: dict[str, Array]
    """What the compiled decoder is fed."""
    reference: Expected
    """What it should give."""


class Generation:
    """`module` is `model` as imported, with its pasts and presents."""

    def __init__(self, module: ModuleOp, model: Model | None) -> None:
        self.module, self.model, self.grown = module, model, module.clone()
        with collect_warnings():  # compiling has shown them
            GrowCache(batched=True).apply(Context(), self.grown)
        caches = find_caches(self.grown)
        self.batch, _, self.count, _ = shape(caches[0].new)
        self.total = shape(caches[0].present)[TOKENS]
        outputs = program.returned(program.body(self.grown))
        self.presents = {cache.name: outputs.index(cache.present) for cache in caches}
        self.kept = [at for at in range(len(outputs)) if at not in self.presents.values()]
        self.logits = logits_among([outputs[at] for at in self.kept], self.count)

    def steps(self, seed: int) -> list[Step]:
        """A drawn prompt, and then the likeliest token each time."""
        count, steps, done = self.count, list[Step](), 0
        pasts: dict[str, Array] = {}  # the first ones are drawn, and empty
        names = [port.name for port in program.inputs(self.module)]
        for new in [PROMPT, *[1] * GENERATED] if isinstance(count, Sym) else [count] * GENERATED:
            fed = self._inputs(done, new, seed, steps[-1] if steps else None) | pasts
            found = expected(self.model, self.module, {name: fed[name] for name in names})
            pasts = {name: found.outputs[at] for name, at in self.presents.items()}
            wanted = [found.outputs[at] for at in self.kept]
            if self.logits is not None:
                wanted[self.logits] = wanted[self.logits][..., -1:, :]
            steps.append(Step(fed, replace(found, outputs=wanted)))
            done += new
        return steps

    def _inputs(self, done: int, new: int, seed: int, last: Step | None) -> dict[str, Array]:
        """Those that do not vary with the tokens, such as an encoder's output, are kept."""
        known = (self.batch, 1), (self.count, new), (self.total, done + new)
        sizes = {name: size for dim, size in known for name in symbols([dim])}
        fed = drawn(self.grown, sizes, seed)
        for name, value, _ in program.inputs(self.grown):
            dims, array = shape(value), fed[name]
            if self.total in dims:  # the mask, without padding
                array[...] = 1
            elif dims[-1:] == (self.count,) and dtype(value).is_integer:
                if "position" in name:
                    array[...] = np.arange(done, done + new)
                elif last and self.logits is not None:
                    scores = last.reference.outputs[self.logits]
                    if indexed_size(value) == scores.shape[-1]:
                        array[...] = scores.argmax(-1)
            elif last and symbols(dims).isdisjoint(symbols([self.count, self.total])):
                fed[name] = last.inputs[name]
        beams = np.arange(int(substitute(self.batch, sizes)), dtype=np.int32)
        return fed | {BEAMS: beams}
