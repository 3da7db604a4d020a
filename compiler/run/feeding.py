"""Matching a user's arrays with a program's inputs."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import VerifyException

from pycomp.compiler import read
from pycomp.compiler.formats.onnx import graphs
from pycomp.compiler.formats.onnx.reader import Model, pb
from pycomp.compiler.formats.onnx.tensors import tensor_data
from pycomp.compiler.formats.signatures import naming_wrong_files, unreadable
from pycomp.dialects.core import Array, CompileError, Diagnostic, dtype, program
from pycomp.dialects.core.dtypes import convert
from pycomp.dialects.core.errors import collect_warnings
from pycomp.dialects.core.suggestions import unknown_name
from pycomp.dialects.core.types import is_tensor
from pycomp.passes.decoder import MakeDecoder
from pycomp.passes.decoder.prompts import first_step


class _TensorName(str):
    """The tensor name in an `input_N.pb`. If it matches no input, N picks the input."""

    numbered: str


def read_arrays(path: Path) -> dict[str, Array]:
    """numpy's files, or ONNX's test data: an `input_N.pb`, or a folder of them."""
    try:
        if path.is_dir() or path.suffix.lower() == ".pb":
            return _read_test_data(path)
        with naming_wrong_files(path):
            return _read_numpy(path)
    except OSError as error:
        raise CompileError(f"cannot read {error.filename or path}: {error.strerror}") from None


def _read_numpy(path: Path) -> dict[str, Array]:
    try:
        saved = np.load(path)
        if isinstance(saved, np.ndarray):
            return {"arr_0": saved}
        with saved:
            return dict(saved)
    except (ValueError, EOFError, zipfile.BadZipFile):
        hint = "Save the inputs with numpy.savez."
        raise unreadable(path, "is not an .npz file of numbers", hint) from None


def _read_test_data(path: Path) -> dict[str, Array]:
    files = sorted(path.glob("input_*.pb")) if path.is_dir() else [path]
    if not files:
        hint = "Give an .npz file, or a folder of ONNX's test data such as test_data_set_0."
        raise unreadable(path, "is a folder without an input_0.pb", hint)
    arrays: dict[str, Array] = {}
    for file in files:
        with naming_wrong_files(file):
            name, array = _read_tensor(file)
        position = file.stem.removeprefix("input_")
        numbered = f"arr_{int(position) if position.isdecimal() else 0}"
        key = _TensorName(name if name and name not in arrays else numbered)
        key.numbered = numbered
        arrays[key] = array
    return arrays


def _read_tensor(file: Path) -> tuple[str, Array]:
    try:
        proto = pb.TensorProto.FromString(file.read_bytes())
        return proto.name, tensor_data(proto, Model(pb.ModelProto(), file)).array()
    except (DecodeError, VerifyException) as error:
        hint = "Save one with onnx.save_tensor, or give an .npz file."
        raise unreadable(file, f"is not an ONNX tensor of numbers ({error})", hint) from None


def by_name(names: Sequence[str], arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Rekey numpy's `arr_0`, `arr_1` ... by input name. Other keys are kept."""
    numbered = {f"arr_{index}": name for index, name in enumerate(names)}

    def meant(key: str) -> str:
        return key if key in names else numbered.get(getattr(key, "numbered", key), key)

    return {str(meant(key)): array for key, array in arrays.items()}


def shapes_for(source: read.ModelSource, arrays: Mapping[str, Array]) -> dict[str, tuple[int, ...]]:
    """The input shapes that these arrays bind. IR needs none: it runs at any size it allows."""
    path = read.path_of(source)
    if path is not None and not read.is_onnx_file(path):
        return {}
    names = [info.name for info in graphs.real_inputs(read.read_model(source).proto.graph)]
    return {name: a.shape for name, a in by_name(names, arrays).items() if name in names}


def by_port(module: ModuleOp, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """An array of the right type for each input. One that was fixed needs none."""
    ports = program.inputs(module)
    names = [port.name for port in ports]
    fixed = {name: data.array() for name, data in program.input_values(module).items()}
    named = fixed | by_name(names, arrays)
    if faults := [
        *(unknown_name("input", key, names) for key in named if key not in names),
        *(Diagnostic(f"no array is given for the input {n!r}") for n in names if n not in named),
    ]:
        raise CompileError(*faults)
    typed = {port.name: _typed(port, named[port.name]) for port in ports}
    for name, array in fixed.items():
        if not np.array_equal(typed[name].ravel(), array.ravel(), equal_nan=True):
            message = f"the input {name!r} is fixed at {array}, but its array is {typed[name]}"
            raise CompileError(Diagnostic(message, code="bad-data"))
    return typed | fixed


def for_prompt(module: ModuleOp, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """As `by_port`, for the first step of the decoder that the program is about to become."""
    named, decoder = by_name([port.name for port in program.inputs(module)], arrays), module.clone()
    with collect_warnings():  # compiling will show them
        MakeDecoder(batched=True).apply(Context(), decoder)
    return by_port(decoder, first_step(decoder, named))


def _typed(port: program.Port, array: Array) -> Array:
    """Floats may be rounded, as numpy's default is float64. Nothing else may change."""
    if not is_tensor(port.onnx_type) or array.dtype.kind in "OSUV":
        return array
    to = dtype(port.onnx_type)
    converted = convert(array, to)
    if not to.is_float and not np.array_equal(converted, array):
        raise CompileError(f"the input {port.name!r} is {to}, which cannot hold its array's values")
    return converted
