"""Identifying a wrong kind of file by its first bytes, for a helpful error.

A valid file may start with a short signature by chance, so those are checked only after reading has
failed.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pycomp.dialects.core import CompileError, Diagnostic

_HEAD = 512
_TEXT = rb"(\xef\xbb\xbf)?\s*"


class Kind(NamedTuple):
    signature: bytes
    name: str
    advice: str
    suffixes: tuple[str, ...] = ()
    """The suffixes with which pycomp can read this kind of file."""


def _onnx_text(start: bytes, *suffixes: str) -> Kind:
    advice = f"Give it the suffix {suffixes[0]}."
    return Kind(_TEXT + start, "an ONNX model as text", advice, suffixes)


ONNX_TEXTS = {
    "onnxtxt": _onnx_text(rb"<\s*ir_version\s*:", ".onnxtxt", ".onnxtext"),
    "textproto": _onnx_text(rb"ir_version\s*:", ".textproto", ".txtpb", ".prototxt", ".pbtxt"),
    "json": _onnx_text(rb'\{\s*"ir_?[vV]ersion"', ".onnxjson"),
}
"""By onnx's names for these forms."""
FAILED_DOWNLOADS = (
    Kind(rb"version https://git-lfs", "a Git LFS pointer", "Fetch the file with `git lfs pull`."),
    Kind(
        rb"(?i)" + _TEXT + rb"(<[?!][^>]*>\s*)*<(!doctype html|html[\s>])",
        "an HTML page",
        "Download the file itself, by its raw link; the site may want you to sign in.",
    ),
)
"""What a download leaves in place of a file. No weights begin like these."""
_KINDS = (
    *ONNX_TEXTS.values(),
    *FAILED_DOWNLOADS,
    Kind(rb"\x1f\x8b\x08", "a gzip archive", "Unpack it first, with gunzip or tar."),
    Kind(rb".{257}ustar", "a tar archive", "Unpack it first."),
    Kind(
        rb"PK\x03\x04",
        "a zip archive",
        "Unpack it first. If it is a PyTorch or Keras checkpoint, export that to ONNX.",
        (".npz",),
    ),
    Kind(
        rb"[^\x08]...ORTM",
        "in onnxruntime's ORT format",
        "Give the .onnx file that it was made from.",
    ),
    Kind(rb"[^\x08]...TFL3", "a TensorFlow Lite model", "Convert it to ONNX first."),
    Kind(rb"GGUF", "a GGUF file", "Export the original model to ONNX."),
    Kind(rb'.{4}\x00{4}\{"', "a safetensors file", "It holds no graph; export the model to ONNX."),
    Kind(rb"ML\xefR", "MLIR bytecode", "Print it as text with mlir-opt."),
)


def kind_of(path: Path) -> Kind | None:
    """What the file is, unless its suffix says so already."""
    with path.open("rb") as file:
        head = file.read(_HEAD)
    kind = next((kind for kind in _KINDS if re.match(kind.signature, head, re.DOTALL)), None)
    return kind if kind and path.suffix.lower() not in kind.suffixes else None


@contextmanager
def naming_wrong_files(path: Path) -> Iterator[None]:
    """Turn a failure to read the file into a refusal that says what it is, where that shows."""
    try:
        yield
    except (CompileError, UnicodeDecodeError) as error:
        if path.is_file() and (kind := kind_of(path)):
            raise unreadable(path, f"is {kind.name}", kind.advice) from None
        if isinstance(error, CompileError):
            raise
        raise unreadable(path, "is not UTF-8 text", "Save it as UTF-8.") from None


def unreadable(name: Path | str, what: str, hint: str) -> CompileError:
    return CompileError(Diagnostic(f"{name} {what}", hint=hint, code="unreadable"))
