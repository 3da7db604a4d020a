"""The interface file, which tells a program how to feed a compiled model."""

import json
from pathlib import Path
from typing import Any

from pycomp.dialects.core import CompileError, Diagnostic, Interface, Output

INTERFACE_VERSION = 1


def write_interface(output: Output, target: str, ports: Interface) -> Interface:
    """Give the whole content."""
    interface = {"format": "pycomp-io", "version": INTERFACE_VERSION, "target": target, **ports}
    output.open(_suffix(target)).write(_spell(interface).encode())
    return interface


def read_interface(folder: Path, stem: str, target: str) -> Interface:
    path = folder / (stem + _suffix(target))
    try:
        interface = json.loads(path.read_bytes())
    except OSError as error:
        message = f"cannot read {path}: {error.strerror}"
        raise CompileError(Diagnostic(message, code="unreadable")) from None
    if (version := interface.get("version")) != INTERFACE_VERSION:
        message = f"{path} has format {version}, and this pycomp reads {INTERFACE_VERSION}"
        raise CompileError(Diagnostic(message, hint="Upgrade pycomp.", code="unreadable"))
    return interface


def _suffix(target: str) -> str:
    return f".{target}.io.json"


def _spell(interface: Interface) -> str:
    """JSON with a line for each port."""

    def value(entry: Any) -> str:
        if isinstance(entry, list) and entry and isinstance(entry[0], dict):
            return "[\n" + ",\n".join(f"    {json.dumps(port)}" for port in entry) + "\n  ]"
        return json.dumps(entry)

    lines = (f"  {json.dumps(key)}: {value(entry)}" for key, entry in interface.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"
