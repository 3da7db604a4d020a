"""Compute a model's outputs: with numpy or, after a lowering, on the real runtime.

  pycomp run model.onnx --inputs in.npz -o out.npz

The keys of in.npz are input names, or arr_0, arr_1 ... in the graph's order. --inputs also takes
ONNX's test data: an input_0.pb, or a folder of such files.
With --decoder it runs the first step, and needs no cache, mask or positions as inputs.
"""

import argparse
import sys
from pathlib import Path

from pycomp.compiler.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--inputs", type=Path, metavar="IN.npz", help="an array for each input")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="OUT.npz",
        help="where to save the outputs (default: print them)",
    )
    options.add_program(parser)


def run(args: argparse.Namespace) -> int:
    import zipfile

    import numpy as np

    from pycomp.compiler.cli import program
    from pycomp.compiler.run import feeding
    from pycomp.compiler.run.execution import execute
    from pycomp.compiler.write.output import staged
    from pycomp.dialects.core.program import output_names, weight_files

    arrays = feeding.read_arrays(args.inputs) if args.inputs else {}
    stays_open = args.model == "-" or args.decoder
    shapes = {} if stays_open else feeding.shapes_for(args.model, arrays)
    cut = {name: arrays[name].shape for name in args.start_at if name in arrays}
    module = program.load(args, {**shapes, **cut})
    fed = (feeding.for_prompt if args.decoder else feeding.by_port)(module, arrays)
    protected = [Path(args.model), *weight_files(module)]
    program.transform(args, module)
    computed = execute(module, fed, program.extensions(args))
    results = list(zip(output_names(module), computed, strict=True))
    if args.output is None:
        for name, array in results:
            print(f"{name}: {array.dtype}{list(array.shape)}\n{array}")
        return 0
    protected += [args.inputs, *args.inputs.glob("input_*.pb")] if args.inputs else []
    with (
        staged(args.output.parent, args.output.name, protected) as output,
        zipfile.ZipFile(output.open(""), "w") as archive,
    ):
        # np.savez would take an output named `file` for its own argument
        for index, (name, array) in enumerate(results):
            key = f"{name}_{index}" if f"{name}.npy" in archive.namelist() else name
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array)
    print(f"wrote  {args.output}", file=sys.stderr)
    return 0
