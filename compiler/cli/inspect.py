"""Show a model's inputs, outputs, ops and cost, and whether each target can compile it."""

import argparse
import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pycomp.compiler.cli import options
from pycomp.compiler.cli.validate import as_json

if TYPE_CHECKING:
    from pycomp.compiler.cli.inspection import Prospect
    from pycomp.dialects.core.program import Port

Facts = dict[str, Any]
_WIDTH, _LABEL = 100, 15
_MOST_PORTS, _MOST_REASONS = 6, 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the full report as JSON")
    options.add_program(parser)


def run(args: argparse.Namespace) -> int:
    facts = _facts(args)
    print(json.dumps(facts, indent=2) if args.json else "\n".join(_lines(facts)))
    return 0


def _facts(args: argparse.Namespace) -> Facts:
    from pycomp.compiler import read
    from pycomp.compiler.cli import inspection, program
    from pycomp.dialects.core.program import inputs, outputs

    module = program.load(args)
    program.transform(args, module)
    is_model = args.model != "-" and read.is_onnx_file(Path(args.model))
    proto = read.read_model(args.model).proto if is_model else None
    if proto and not (args.pipeline or args.start_at or args.stop_at):
        ops = inspection.count_nodes(proto.graph)
    else:
        ops = inspection.count_ops(module)
    weights, work = inspection.weights(module), inspection.multiply_adds(module)
    prospects = inspection.prospects(module, program.extensions(args), program.options(args))
    return {
        "producer": f"{proto.producer_name} {proto.producer_version}".strip() if proto else "",
        "opsets": {o.domain or "ai.onnx": o.version for o in proto.opset_import} if proto else {},
        "inputs": list(map(_port, inputs(module))),
        "outputs": list(map(_port, outputs(module))),
        "symbolic_sizes": inspection.symbolic_sizes(module),
        "ops": dict(ops.most_common()),
        "parameters": sum(data.size for data in weights),
        "weight_bytes": sum(data.nbytes for data in weights),
        "multiply_adds": work if work is None or isinstance(work, int) else str(work),
        "targets": {name: _target(args, prospect) for name, prospect in prospects.items()},
    }


def _port(port: "Port") -> Facts:
    from pycomp.dialects.core import describe, dtype, shape
    from pycomp.dialects.core.types import is_ranked

    facts: Facts = {"name": port.name, "type": describe(port.value)}
    if is_ranked(port.value):
        facts["dtype"] = dtype(port.value).name
        facts["shape"] = [d if isinstance(d, int) else str(d) for d in shape(port.value)]
    return facts


def _target(args: argparse.Namespace, found: "Prospect") -> Facts:
    from pycomp.compiler.cli import diagnostics

    declared = args.inputs_declared
    others = [
        d for d in found.refusals if not (d.open_sizes and diagnostics.size_flags([d], declared))
    ]
    return {
        "compiles": not found.refusals,
        "flags": diagnostics.size_flags(found.refusals, declared),
        "refusals": list(map(as_json, others)),
        "warnings": list(map(as_json, found.warnings)),
    }


def _lines(facts: Facts) -> Iterator[str]:
    yield from _row("producer", facts["producer"])
    yield from _row("opsets", ", ".join(f"{name} {v}" for name, v in facts["opsets"].items()))
    for side in ("inputs", "outputs"):
        ports = [f"{port['name']!r}: {port['type']}" for port in facts[side]]
        yield from _row(side, *_first(ports, _MOST_PORTS))
    yield from _row("symbolic sizes", ", ".join(facts["symbolic_sizes"]))
    counts = ", ".join(f"{op}\N{NO-BREAK SPACE}{count}" for op, count in facts["ops"].items())
    yield from _row("ops", f"{sum(facts['ops'].values())}: {counts}".removesuffix(": "))
    weights = f"{_amount(facts['parameters'])}, in {_amount(facts['weight_bytes'], 'B')}"
    yield from _row("parameters", weights)
    if isinstance(work := facts["multiply_adds"], int):
        yield from _row("multiply-adds", _amount(work))
    elif work:
        yield from _row("multiply-adds", work if len(work) < _WIDTH else "depend on the sizes")
    yield ""
    for name, target in facts["targets"].items():
        yield from _prospect(name, target)


def _prospect(name: str, target: Facts) -> Iterator[str]:
    if target["compiles"]:
        yield from _row(name, "compiles", *(f"warning: {w['message']}" for w in target["warnings"]))
        return
    nodes: dict[tuple[str, str], list[str]] = {}
    for refusal in target["refusals"]:
        node = refusal["node"] or {"op_type": "", "name": ""}
        nodes.setdefault((node["op_type"], refusal["message"]), []).append(node["name"])
    reasons = [
        f"{op} {first!r}{f' and {len(rest)} more' if rest else ''}: {why}" if op else why
        for (op, why), (first, *rest) in nodes.items()
    ]
    if reasons:
        yield from _row(name, "does not compile", *_first(reasons, _MOST_REASONS))
    if target["flags"]:
        yield from _row("" if reasons else name, "needs fixed sizes, a number for each name:")
        yield " " * _LABEL + target["flags"]  # on one line, to be pasted


def _row(label: str, *texts: str) -> Iterator[str]:
    for text in texts:
        for line in textwrap.wrap(text, _WIDTH - _LABEL, break_long_words=False):
            yield f"{label:{_LABEL}}{line}".replace("\N{NO-BREAK SPACE}", " ")
            label = ""


def _first(items: list[str], most: int) -> list[str]:
    rest = len(items) - most
    return [*items[:most], f"and {rest} more (see --json)"] if rest > 1 else items


def _amount(count: int, unit: str = "") -> str:
    for prefix, scale in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {prefix}{unit}"
    return f"{count} {unit}".strip()
