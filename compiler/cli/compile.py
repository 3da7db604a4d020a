"""Compile an ONNX model for a runtime: a right model, or a refusal that says why.

  pycomp model.onnx --pipeline onnx-to-webnn -o out     for browsers
  pycomp model.onnx --pipeline onnx-to-ngraph -o out    for OpenVINO
  pycomp model.onnx --pipeline onnx-to-ncnn -o out      for ncnn
  pycomp model.onnx --pipeline onnx-to-onnx -o out      a simpler ONNX model

Add --input-shape x=1,3,224,224 to fix sizes that the model leaves open, and --check to run
the files on the real runtime and compare. Without -o, the IR is printed.
"""

import argparse
import sys
from pathlib import Path

from pycomp.compiler.cli import check, options
from pycomp.compiler.formats.table import FORMATS, format_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=lambda text: None if text == "-" else Path(text),
        metavar="DIR",
        help="the folder for the files, or FILE.mlir for the IR",
    )
    parser.add_argument(
        "--emit",
        choices=FORMATS,
        help="write textual IR or a webnn-graph file instead of the target's files",
    )
    parser.add_argument(
        "--split-input-file",
        action="store_true",
        help="split textual IR at lines of `// -----`, and compile each part separately",
    )
    options.add_program(parser)
    check.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from pycomp.compiler import api
    from pycomp.compiler.cli import program
    from pycomp.compiler.cli.progress import progress
    from pycomp.compiler.cli.summary import summary
    from pycomp.compiler.plugins.blame import blaming_plugins
    from pycomp.compiler.plugins.effect import in_effect
    from pycomp.dialects.core.program import weight_files

    _check_usage(args)
    args.print_op_generic |= args.emit == "mlir-generic"
    if args.split_input_file:
        from pycomp.compiler.cli import split

        return split.run(args)
    source = Path("model" if args.model == "-" else args.model)
    module = program.load(args, check.shapes(args))
    inputs = [source, *weight_files(module)]
    form = format_of(source)
    writes_target = args.output and not (args.emit or _is_file_of_ir(args.output))
    if form and form.dialect and writes_target and not program.is_raised(args, module):
        args.pipeline = ",".join(filter(None, [args.pipeline, form.adaptation]))
    program.transform(args, module)
    args.flush_warnings()
    if args.output is None:
        print(api.to_text(module, generic=args.print_op_generic), end="", flush=True)
        wanted = "-o DIR" if args.pipeline else f"{_pipeline_flag()} -o DIR"
        print(f"pycomp: this is the IR; add {wanted} to get files", file=sys.stderr)
        return 0
    plugins = program.extensions(args)
    folder, stem, emit = args.output, source.stem, args.emit
    if _is_file_of_ir(folder):
        folder, stem, emit = folder.parent, folder.stem, emit or "mlir"
    if emit == "mlir" and args.print_op_generic:
        emit = "mlir-generic"
    with progress("writing", 1):
        compiled = api.write(module, folder, stem=stem, emit=emit, plugins=plugins, keep=inputs)
    args.flush_warnings()
    print(summary(compiled), file=sys.stderr)
    if folder.suffix and any(file.suffix == folder.suffix for file in compiled.files):
        print(f"note: -o names a folder, so {folder} is one", file=sys.stderr)
    if not args.pipeline and compiled.files[0].suffix == ".onnx":
        print(f"note: this is ONNX again; add {_pipeline_flag()} for a runtime", file=sys.stderr)
    with in_effect(plugins), blaming_plugins(plugins, "checking"):
        return check.run(args, module, compiled) if args.check else 0


def _check_usage(args: argparse.Namespace) -> None:
    is_text = args.emit is None or FORMATS[args.emit].suffix == ".mlir"
    if (args.check or not is_text) and (args.output is None or _is_file_of_ir(args.output)):
        args.parser.error(f"{'--check' if args.check else f'--emit {args.emit}'} needs -o DIR")
    if args.check and args.emit:
        args.parser.error("--check runs a target's files, which --emit does not write")


def _is_file_of_ir(output: Path) -> bool:
    return output.suffix == ".mlir" and not output.is_dir()


def _pipeline_flag() -> str:
    from pycomp.compiler.plugins.built_in import TARGETS

    first, *others = (target.name for target in TARGETS)
    return f"--pipeline onnx-to-{first} (or {', '.join(f'-{name}' for name in others)})"
