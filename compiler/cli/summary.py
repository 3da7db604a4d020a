"""What the compile command says of the files that it wrote."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pycomp.compiler.write.files import Compiled

if TYPE_CHECKING:
    from pycomp.passes.quantize import Report

_WORST_SHOWN = 5


def summary(compiled: Compiled) -> str:
    lines = [f"wrote  {path}  ({_size(path.stat().st_size)})" for path in compiled.files]
    for side in ("input", "output") if compiled.interface else ():
        for port in (compiled.interface or {}).get(f"{side}s", ()):
            shape = ", ".join(map(str, port["shape"]))
            renamed = "" if port["port"] == port["name"] else f" as {port['port']!r}"
            where = " (unused)" if port["port"] is None else renamed
            lines.append(f"{side:6} {port['name']!r}{where}: {port['dtype']}[{shape}]")
    if needs := (compiled.interface or {}).get("needs"):
        reason = f", for {', '.join(needs['for'])}" if needs["for"] else ""
        lines.append(f"needs  {needs['release']} or later{reason}")
    if compiled.quantization:
        lines += _quantization(compiled.quantization, sum(f.stat().st_size for f in compiled.files))
    return "\n".join([*lines, *(f"note: {note}" for note in compiled.notes)])


def _quantization(report: "Report", written: int) -> Iterator[str]:
    forms = Counter(layer.form for layer in report.layers)
    yield "layers " + ", ".join(f"{count} in {form}" for form, count in forms.most_common())
    share = written / report.float_bytes
    yield f"size   {share:.0%} of the float weights' {_size(report.float_bytes)}"
    if not report.errors:
        yield "error  not measured; --calibration SAMPLES measures and lowers it"
        return
    samples = f"{report.samples} sample{'s' * (report.samples != 1)}"
    source = "that calibration did not see" if report.unseen else "of calibration: too few to spare"
    for name, error in report.errors.items():
        yield f"error  {name!r}: {error:.3g}, on {samples} {source}"
    quantized = [layer for layer in report.layers if layer.form != "float"]
    for heading, layer in zip(["worst", *[""] * (_WORST_SHOWN - 1)], quantized, strict=False):
        yield f"{heading:6} {layer.error:.3g} from {layer.op_type} {layer.node!r}"


def _size(count: int) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"
