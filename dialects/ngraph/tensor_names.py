"""The names by which an application finds the inputs and outputs."""

import re
from collections.abc import Iterable

from pycomp.dialects.core import Value
from pycomp.dialects.core.names import UniqueNames
from pycomp.dialects.core.program import Port

# XML 1.0 has no way to write the control characters, and a final backslash would escape the
# comma that separates two names.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|\\\Z")


def writable(name: str) -> str:
    return _UNWRITABLE.sub("_", name) or "_"


class TensorNames:
    """Ports keep their ONNX names, unless OpenVINO would read one differently or as another's."""

    def __init__(self, ports: Iterable[Port]) -> None:
        ports = list(ports)
        owners = {p.name: p.value for p in reversed(ports) if p.name == writable(p.name)}
        others = UniqueNames(owners)
        self._names: dict[Value, dict[str, str]] = {}
        for name, value, _ in ports:
            if name not in (names := self._names.setdefault(value, {})):
                names[name] = name if owners.get(name) is value else others.claim(writable(name))

    def __getitem__(self, port: Port) -> str:
        return self._names[port.value][port.name]

    def listed(self, value: Value) -> str:
        """The `names` attribute of the port that gives this value."""
        names = self._names.get(value)
        return ",".join(name.replace(",", r"\,") for name in names.values()) if names else ""
