"""List the targets, the passes and each dialect's ops, or one dialect's ops with their fields."""

import argparse

from pycomp.compiler.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dialect", nargs="?", metavar="DIALECT", help="onnx, webnn, ngraph, ncnn or a plugin's"
    )
    options.add_plugins(parser)


def run(args: argparse.Namespace) -> int:
    from pycomp.compiler.cli import catalog
    from pycomp.compiler.plugins.loading import add_installed_plugins, load_plugins

    add_installed_plugins(extensions := load_plugins(args.plugin))
    lines = catalog.ops(args.dialect, extensions) if args.dialect else catalog.overview(extensions)
    print("\n".join(lines))
    return 0
