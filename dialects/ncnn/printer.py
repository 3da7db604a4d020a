"""Writing the `.param` and the `.bin`."""

import math
import re
import struct
from typing import BinaryIO, NamedTuple

from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects.core import (
    FLOAT16,
    FLOAT32,
    INT8,
    INT32,
    CompileError,
    Diagnostic,
    Interface,
    Output,
    Target,
    Value,
    program,
)
from pycomp.dialects.core.names import UniqueNames
from pycomp.dialects.core.releases import describe_needs
from pycomp.dialects.ncnn import graph
from pycomp.dialects.ncnn.attention import Keep
from pycomp.dialects.ncnn.base import FLT_MAX, Layer, Param, Stored
from pycomp.dialects.ncnn.releases import RELEASES
from pycomp.dialects.ncnn.sources import Input

MAGIC = 7767517
_ARRAY_IDS = -23300
_TAGS = {FLOAT32: 0, FLOAT16: 0x01306B47, INT8: 0x000D4B38}
_CODEBOOK_TAG = 1
_NAME_BYTES = 255
_UNSAFE = re.compile(r"[\s\x00-\x1f\x7f]")
_BATCH_NOTE = (
    "The files use ncnn's batch axis, which takes a build with NCNN_BATCH. "
    "A batch of 1, bound with --input-shape, avoids it."
)


class Names(UniqueNames):
    """Gives each of a set of things a name of its own that a `.param` can hold."""

    def spell(self, stem: str, suffix: str = "") -> str:
        return _legal(stem, _NAME_BYTES - len(suffix)) + suffix


def _legal(name: str, length: int = _NAME_BYTES) -> str:
    return _UNSAFE.sub("_", name).encode(errors="replace")[:length].decode(errors="ignore") or "_"


class NcnnTarget(Target):
    def verify(self, module: ModuleOp) -> None:
        if found := list(graph.faults(module)):
            raise CompileError(*dict.fromkeys(found))

    def write(self, module: ModuleOp, output: Output) -> Interface:
        layers = graph.layers(module)
        layer_names = _name_layers(layers)
        blobs = _name_blobs(module, layer_names)
        caches = _name_caches(layer_names, blobs)
        pairs = [pair for own in caches.values() for pair in own]
        pasts = [pair.past for layer in layers if layer.caches() for pair in caches[layer]]
        lines = [f"{MAGIC}", f"{len(layers) + len(pasts)} {len(blobs) + len(pasts) + len(pairs)}"]
        lines += (_wiring("Input", past, [], [past]) for past in pasts)
        lines += (_line(layer, name, blobs, caches[layer]) for layer, name in layer_names.items())
        output.open(".ncnn.param").write("\n".join([*lines, ""]).encode())
        weights = output.open(".ncnn.bin")
        for layer in layers:
            for array in layer.arrays():
                _write_array(array, weights)
        state = {"cache": [pair._asdict() for pair in pairs]} if pairs else {}
        return _interface(module, blobs, output) | state | describe_needs(module, RELEASES[0])


def _name_layers(layers: list[Layer]) -> dict[Layer, str]:
    names = Names()
    nodes = map(program.node_of, layers)
    return {
        layer: names.claim(node.name if node else layer.layer_type().lower())
        for layer, node in zip(layers, nodes, strict=True)
    }


def _name_blobs(module: ModuleOp, layer_names: dict[Layer, str]) -> dict[Value, str]:
    """Name the blobs. Ports go first, starting with those whose ONNX names are already legal."""
    fed = ((_blob_of(port.value), port.name) for port in program.inputs(module))
    wanted = {blob: name for blob, name in fed if blob is not None}
    for port in program.outputs(module):
        wanted.setdefault(port.value, port.name)
    names = Names()
    in_turn = sorted(wanted.items(), key=lambda item: _legal(item[1]) != item[1])
    blobs = {blob: names.claim(name) for blob, name in in_turn}
    for layer, name in layer_names.items():
        blobs.update((blob, names.claim(name)) for blob in layer.results if blob not in blobs)
    return blobs


class _Cache(NamedTuple):
    past: str
    present: str


def _name_caches(layers: dict[Layer, str], blobs: dict[Value, str]) -> dict[Layer, list[_Cache]]:
    claim = Names([*layers.values(), *blobs.values()]).claim

    def pairs(layer: Layer) -> list[_Cache]:
        if isinstance(layer, Keep):
            return [_Cache(blobs[layer.x], claim(f"{layer.cache}/present"))]
        return [_Cache(claim(name), claim(f"{name}/present")) for name in layer.caches()]

    return {layer: pairs(layer) for layer in layers}


def _blob_of(argument: Value) -> Value | None:
    return next((use.operation.results[0] for use in argument.uses), None)


def _wiring(kind: str, name: str, reads: list[str], gives: list[str]) -> str:
    return " ".join([f"{kind:<22} {name:<24} {len(reads)} {len(gives)}", *reads, *gives])


def _line(layer: Layer, name: str, blobs: dict[Value, str], caches: list[_Cache]) -> str:
    operands = () if isinstance(layer, Input) else layer.operands
    reads = [blobs[blob] for blob in operands] + [each.past for each in caches if layer.caches()]
    gives = [blobs[blob] for blob in layer.results] + [each.present for each in caches]
    words = [_wiring(layer.layer_type(), name, reads, gives)]
    try:
        words += (_spell_param(*param) for param in sorted(layer.params().items()))
    except ValueError as error:
        raise CompileError(Diagnostic(f"{layer.name} {error}", program.node_of(layer))) from None
    return " ".join(words)


def _spell_param(number: int, value: Param) -> str:
    if isinstance(value, tuple):  # the long form, which every version of ncnn reads
        return f"{_ARRAY_IDS - number}={','.join(map(_spell_number, (len(value), *value)))}"
    if isinstance(value, str):  # in 2025, ncnn read past the closing quote of one without a comma
        return f'{number}="{value}"' if "," in value else f'{number}="{value},"'
    return f"{number}={_spell_number(value)}"


def _spell_number(number: float) -> str:
    if isinstance(number, int):
        return str(int(number))
    if not math.isfinite(number) or abs(number) > FLT_MAX * (1 + 2**-25):
        raise ValueError(f"has the param {number}, which ncnn cannot read")
    return f"{number:.8e}"  # exact for float32, and within the 15 characters of older parsers


def _write_array(array: Stored, file: BinaryIO) -> None:
    data = array.data
    if array.codebook is not None:
        file.write(struct.pack("<I", _CODEBOOK_TAG) + array.codebook.astype(FLOAT32).tobytes())
    elif array.tagged:
        file.write(struct.pack("<I", _TAGS[data.dtype]))
    elif data.dtype not in (INT32, INT8):
        data = data.astype(FLOAT32)
    file.writelines(data.chunks())
    file.write(bytes(-data.nbytes % 4))


def _interface(module: ModuleOp, blobs: dict[Value, str], output: Output) -> Interface:
    fed = [_blob_of(port.value) for port in program.inputs(module)]
    read = [port.value for port in program.outputs(module)]
    names = [None if blob is None else blobs[blob] for blob in fed]
    interface = program.describe_ports(module, names, [blobs[blob] for blob in read])
    batches = graph.batch_sizes(module)
    outputs = [port for port in interface["outputs"] if port["port"] is not None]
    for port, blob in zip(interface["inputs"] + outputs, fed + read, strict=True):
        if blob in batches:
            port["batch_index"] = 0
    for port, blob in zip(outputs, read, strict=True):
        if blob in batches:
            batch = batches[blob]
            port["shape"].insert(0, batch if isinstance(batch, int) else port["onnx_shape"][0])
    if batches:
        output.note(_BATCH_NOTE)
    return interface
