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
from pycomp.passes.decoder.branches import JoinBranches, find_branches
from pycomp.passes.decoder.caches import BEAMS, TOKENS, find_caches, logits_among
from pycomp.passes.decoder.growth import GrowCache
from pycomp.passes.decoder.prompts import are_positions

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
        self.branches = find_branches(module)
        with collect_warnings():  # compiling has shown them
            for each in (JoinBranches(), GrowCache(batched=True)):
                each.apply(Context(), self.grown)
        caches, outputs = find_caches(self.grown), program.outputs(self.grown)
        self.batch, _, self.count, _ = shape(caches[0].new)
        self.total = shape(caches[0].present)[TOKENS]
        pasts = {cache.present: cache.name for cache in caches}
        self.presents = {pasts[port.value]: port.name for port in outputs if port.value in pasts}
        self.outputs = [port for port in outputs if port.value not in pasts]
        self.logits = logits_among([port.value for port in self.outputs], self.count)

    def steps(self, seed: int) -> list[Step]:
        """A random prompt, followed by greedy decoding."""
        count, steps, done = self.count, list[Step](), 0
        pasts: dict[str, Array] = {}  # the first step's pasts are empty tensors from `_inputs`
        inputs, outputs = program.inputs(self.module), program.outputs(self.module)
        for new in [PROMPT, *[1] * GENERATED] if isinstance(count, Sym) else [count] * GENERATED:
            fed = self._inputs(done, new, seed, steps[-1] if steps else None)
            given = fed | pasts | self._as_first_step([*(step.inputs for step in steps), fed], seed)
            found = expected(self.model, self.module, {p.name: given[p.name] for p in inputs})
            results = {port.name: array for port, array in zip(outputs, found.outputs, strict=True)}
            pasts = {past: results[present] for past, present in self.presents.items()}
            wanted = [results[port.name] for port in self.outputs]
            if self.logits is not None:
                wanted[self.logits] = wanted[self.logits][..., -1:, :]
            steps.append(Step(fed, replace(found, outputs=wanted)))
            done += new
        return steps

    def _as_first_step(self, fed: list[dict[str, Array]], seed: int) -> dict[str, Array]:
        """Inputs that send a merged decoder through its no-cache branch, with all tokens so far.

        The compiler drops that branch, which makes it an independent reference.
        """
        if self.branches is None:
            return {}
        choice, flag, first, _ = self.branches
        unread = drawn(self.module, {}, seed)
        given = {name: array for name, array in unread.items() if name not in fed[-1]}
        for name, value, _ in program.inputs(self.module):
            if value is flag:
                given[name][...] = first is choice.then_branch.block
        for name, value, _ in program.inputs(self.grown):
            if name not in self.presents and shape(value)[1:2] == (self.count,):
                given[name] = np.concatenate([each[name] for each in fed], 1)
        return given

    def _inputs(self, done: int, new: int, seed: int, last: Step | None) -> dict[str, Array]:
        """One step's inputs. Those that do not depend on the tokens repeat the last step's."""
        known = (self.batch, 1), (self.count, new), (self.total, done + new)
        sizes = {name: size for dim, size in known for name in symbols([dim])}
        fed = drawn(self.grown, sizes, seed)
        for port in program.inputs(self.grown):
            name, value, _ = port
            dims, array = shape(value), fed[name]
            if self.total in dims:  # the mask, without padding
                array[...] = 1
            elif dims[-1:] == (self.count,) and dtype(value).is_integer:
                if are_positions(port):
                    array[...] = np.arange(done, done + new)
                elif last and self.logits is not None:
                    scores = last.reference.outputs[self.logits]
                    if indexed_size(value) == scores.shape[-1]:
                        array[...] = scores.argmax(-1)
            elif last and symbols(dims).isdisjoint(symbols([self.count, self.total])):
                fed[name] = last.inputs[name]
        beams = np.arange(int(substitute(self.batch, sizes)), dtype=np.int32)
        return fed | {BEAMS: beams}
