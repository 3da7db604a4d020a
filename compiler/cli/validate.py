"""Report every fault of an ONNX model, each with its node or value. Exits 1 if there is any."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pycomp.compiler.cli import options

if TYPE_CHECKING:
    from pycomp.dialects.core import Diagnostic


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the faults as JSON")
    options.add_program(parser)


def run(args: argparse.Namespace) -> int:
    from pycomp.compiler.formats.onnx.validate import TOLERATED

    faults = _faults(args)
    if args.json:
        listed = [as_json(fault) | {"tolerated": fault.code in TOLERATED} for fault in faults]
        print(json.dumps({"valid": not faults, "faults": listed}, indent=2))
    else:
        for fault in faults:
            print(f"error: {fault}", file=sys.stderr)
        count = f"{len(faults) or 'no'} fault{'s' * (len(faults) != 1)}"
        mild = faults and all(fault.code in TOLERATED for fault in faults)
        print(f"{args.model}: {count}{', but it can be compiled' if mild else ''}", file=sys.stderr)
    return 1 if faults else 0


def as_json(diagnostic: "Diagnostic") -> dict[str, Any]:
    return {
        "code": diagnostic.code,
        "message": diagnostic.message,
        "node": diagnostic.node._asdict() if diagnostic.node else None,
        "hint": diagnostic.hint,
    }


def _faults(args: argparse.Namespace) -> list["Diagnostic"]:
    """Reading textual IR verifies it, and so does running a pipeline."""
    from pycomp.compiler import read
    from pycomp.compiler.cli import program
    from pycomp.compiler.formats.onnx.validate import validate
    from pycomp.compiler.plugins.blame import blaming_plugins
    from pycomp.dialects.core import CompileError

    plugins, chosen = program.extensions(args), program.import_options(args)
    is_model = args.model != "-" and read.is_onnx_file(Path(args.model))
    faults = []
    try:
        if is_model:
            model = read.read_model(args.model)
            with blaming_plugins(plugins, f"importing {model.name}"):
                faults = validate(model, read.with_plugins_ops(model, chosen, plugins))
        if not is_model or (args.pipeline and not faults):
            program.transform(args, program.load(args))
    except CompileError as error:
        return list(error.diagnostics)
    return faults
