"""Draw a graph as one HTML page that works offline.

pycomp view model.onnx -o graph.html
pycomp view model.onnx --pipeline onnx-to-ncnn -o graph.html     before and after, side by side
"""

import argparse
import sys
from pathlib import Path

from pycomp.compiler.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="GRAPH.html", required=True)
    parser.add_argument(
        "--after", metavar="PASS", help="stop the pipeline after the last run of this pass"
    )
    options.add_program(parser)


def run(args: argparse.Namespace) -> int:
    from pycomp.compiler import pass_manager, read, view
    from pycomp.compiler.cli import program
    from pycomp.compiler.write.output import staged
    from pycomp.dialects.core import CompileError
    from pycomp.dialects.core.program import weight_files
    from pycomp.passes.quantize.report import report_of

    if args.after and not args.pipeline:
        args.parser.error("--after needs --pipeline")
    pass_manager.parse(args.pipeline, program.extensions(args))  # a misspelt one gets no page
    source, module = Path(args.model), program.load(args)
    protected = [source, *weight_files(module)]
    pictures = [view.picture(module, "As imported")]
    if source.is_file() and read.is_onnx_file(source):
        view.name_values(pictures[0], read.read_model(source).proto.graph)
    refusal = None
    try:
        program.transform(args, module, until=args.after)
    except CompileError as error:
        if error.diagnostics[0].code == "unknown-name":  # of the command line, not the model
            raise
        refusal = error
        view.mark_refused(pictures[0], error.diagnostics)
    if args.pipeline and not refusal:
        pictures.append(view.picture(module, f"After {args.after or args.pipeline}"))
    if report := report_of(module):
        for each in pictures:
            view.mark_quantized(each, report)
    with staged(args.output.parent, args.output.name, protected) as output:
        output.open("").write(view.page(source.name, pictures).encode(errors="replace"))
    print(f"wrote  {args.output}", file=sys.stderr)
    if refusal:
        raise refusal
    return 0
