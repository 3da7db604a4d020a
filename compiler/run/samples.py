"""Reading the samples of `--calibration`, in the forms that people have them in."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from pycomp.compiler.run import feeding
from pycomp.dialects.core import Array, CompileError, Diagnostic, Sym, describe, program, warn
from pycomp.dialects.core.types import is_ranked, shape
from pycomp.passes.calibration import Sample, Samples
from pycomp.passes.decoder.prompts import first_step

SampleSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Iterable[Any] | Samples
"""An .npz file or a mapping, whose arrays have a leading axis of samples; a folder with an .npz
file for each sample; or an iterable of samples, each a mapping, a tuple of arrays or one array."""
_Named: TypeAlias = tuple[str, Path | Mapping[str, Array]]


def read_samples(source: SampleSource) -> Samples:
    """A folder's files are read one at a time, whenever they are needed."""
    if isinstance(source, Samples):
        return source
    found: list[_Named]
    if isinstance(source, str | os.PathLike):
        origin = str(path := Path(source))
        if path.is_dir():
            files = sorted([*path.glob("*.npz"), *path.glob("test_data_set_*/")])
            found = [(str(file), file) for file in files]
        else:
            found = _unstacked(feeding.read_arrays(path), origin)
    elif isinstance(source, Mapping):
        found = _unstacked(_arrays(source, origin := "calibration"), origin)
    elif isinstance(source, Iterable):
        origin = "calibration"
        named = ((f"sample {index} of {origin}", each) for index, each in enumerate(source))
        found = [(name, _arrays(each, name)) for name, each in named]
    else:
        raise _fault(f"calibration must be a path, a mapping or an iterable, not {source!r}")
    if not found:
        hint = "Give an .npz file with a leading axis of samples, or a folder of .npz files."
        raise _fault(f"{origin} holds no samples", hint)
    return _Listed(origin, found)


def _fault(message: str, hint: str = "") -> CompileError:
    return CompileError(Diagnostic(message, hint=hint, code="bad-data"))


def _arrays(given: Any, name: str) -> dict[str, Array]:
    """Copies, since a generator may fill the same buffer again."""
    if not isinstance(given, Mapping):
        listed = given if isinstance(given, tuple | list) else [given]
        given = {f"arr_{index}": each for index, each in enumerate(listed)}
    try:
        return {key: np.array(each) for key, each in given.items()}
    except ValueError as error:
        raise _fault(f"{name} holds something that is no array: {error}") from None


def _unstacked(arrays: Mapping[str, Array], origin: str) -> list[_Named]:
    counts = {array.shape[:1] for array in arrays.values()}
    if len(counts) > 1 or () in counts:
        shapes = ", ".join(f"{key!r} is {list(array.shape)}" for key, array in arrays.items())
        raise _fault(f"the arrays of {origin} need the same leading axis of samples, but {shapes}")
    return [
        (f"sample {index} of {origin}", {key: array[index, ...] for key, array in arrays.items()})
        for index in range(counts.pop()[0] if counts else 0)
    ]


class _Listed(Samples):
    def __init__(self, origin: str, samples: list[_Named]) -> None:
        self._origin, self._samples = origin, samples
        self._checked = False

    def __len__(self) -> int:
        return len(self._samples)

    def of(self, module: ModuleOp) -> Iterator[Sample]:
        if not self._checked:
            self._check(module)
        return (_fitted(module, named) for named in self._samples)

    def _check(self, module: ModuleOp) -> None:
        """Validate all samples up front, so that a bad one does not waste a calibration run."""
        first = _fitted(module, self._samples[0]).arrays
        others = (_fitted(module, each).arrays for each in self._samples[1:])
        alike = [all(map(np.array_equal, first, arrays)) for arrays in others]
        if alike and all(alike):
            message = f"the {len(self._samples)} samples of {self._origin} are all alike"
            hint = "Give inputs as varied as those that the model will get."
            warn(Diagnostic(message, hint=hint, code="calibration"))
        self._checked = True


def _fitted(module: ModuleOp, named: _Named) -> Sample:
    name, given = named
    arrays = feeding.read_arrays(given) if isinstance(given, Path) else given
    try:
        names = [port.name for port in program.inputs(module)]
        typed = feeding.by_port(module, first_step(module, feeding.by_name(names, arrays)))
        sizes: dict[Sym, int] = {}
        fed = [_shaped(port, typed[port.name], sizes) for port in program.inputs(module)]
    except CompileError as error:
        raise CompileError(
            *(replace(each, message=f"{name}: {each.message}") for each in error.diagnostics)
        ) from None
    return Sample(name, fed)


def _shaped(port: program.Port, array: Array, sizes: dict[Sym, int]) -> Array:
    """The array in the port's shape. It may come without a batch axis of 1."""
    subject = f"the input {port.name!r} is {describe(port.value)}"
    if array.dtype.kind in "OSUV" and array.dtype.isbuiltin != 2:
        raise _fault(f"{subject}, but its array holds {array.dtype}, not numbers")
    if np.isnan(array).any():
        raise _fault(f"the array of the input {port.name!r} holds NaN")
    if not is_ranked(port.value):
        return array
    dims = shape(port.value)
    batched = array[np.newaxis] if array.ndim == len(dims) - 1 else array
    wanted = tuple(
        sizes.setdefault(dim, size) if isinstance(dim, Sym) else dim
        for dim, size in zip(dims, batched.shape, strict=False)
    )
    if batched.ndim != len(dims) or batched.shape != wanted:
        hint = "In a single .npz file, each array has one more axis in front, over the samples."
        raise _fault(f"{subject}, but its array has the shape {list(array.shape)}", hint)
    return batched
