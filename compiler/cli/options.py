"""The options that all commands share: shapes, cuts, plugins and passes."""

import argparse
import re
from pathlib import Path

Size = int | str | None


class _JoinWithCommas(argparse.Action):
    def __call__(
        self, parser: object, args: argparse.Namespace, value: object, flag: object = None
    ) -> None:
        setattr(args, self.dest, f"{getattr(args, self.dest)},{value}".removeprefix(","))


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="an .onnx file, textual IR (.mlir, or - for standard input), or a webnn-graph file",
    )


def add_program(parser: argparse.ArgumentParser) -> None:
    """MODEL, and all that `program.load` and `program.transform` read."""
    add_model(parser)
    add_pipeline(parser)
    add_sizes(parser)
    add_cuts(parser)


def add_pipeline(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("passes")
    group.add_argument(
        "-p",
        "--pipeline",
        action=_JoinWithCommas,
        default="",
        metavar="PASSES",
        help="onnx-to-webnn, onnx-to-ngraph, onnx-to-ncnn, onnx-to-onnx, or passes separated by "
        "commas (see `pycomp list`)",
    )
    group.add_argument(
        "--profile",
        metavar="NAME",
        help="the runtime or release to compile for (see `pycomp list`)",
    )
    group.add_argument(
        "--weights",
        choices=["fp16", "int8", "int4"],
        help="store the weights in fewer bits, and compute in float (lossy)",
    )
    group.add_argument(
        "--quantize",
        choices=["int8"],
        help="quantize weights and activations for integer kernels (lossy; needs --calibration)",
    )
    group.add_argument(
        "--max-error",
        type=float,
        metavar="E",
        help="leave layers in float until each output's error is at most E, such as 0.1",
    )
    group.add_argument(
        "--int8",
        action="store_true",
        help="run an already quantized model on int8 kernels, even where they round differently",
    )
    group.add_argument(
        "--decoder",
        action="store_true",
        help="keep a language model's key-value cache as state, and return only the last logits",
    )
    group.add_argument(
        "--calibration",
        type=Path,
        metavar="SAMPLES",
        help="sample inputs, to calibrate quantization and to find overflows in 16-bit floats: "
        "an .npz file with a leading axis of samples, or a folder of .npz files",
    )
    group.add_argument(
        "--keep-float32",
        action="append",
        metavar="NODE",
        help="keep this node in float32: unquantized, and on every device (repeat for several)",
    )
    group.add_argument(
        "--strict",
        action="store_true",
        help="fail instead of warning if a type is narrowed, such as int64 to int32",
    )
    add_plugins(group)
    group = parser.add_argument_group("debugging passes")
    group.add_argument(
        "--print-after",
        action="append",
        default=[],
        metavar="PASS",
        help="print the IR to standard error after this pass",
    )
    group.add_argument(
        "--print-after-all", action="store_true", help="print the IR after every pass"
    )
    group.add_argument(
        "--print-op-generic", action="store_true", help="print IR in the form that mlir-opt reads"
    )
    group.add_argument(
        "--print-rules",
        nargs="?",
        const="",
        metavar="NODE",
        help="show each rule that is tried, on this node or on all, and why it declines",
    )
    group.add_argument("--verify-each", action="store_true", help="verify after every pass")
    group.add_argument("--time-passes", action="store_true", help="report each pass's time")


def add_plugins(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--plugin",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="a Python file or package with passes, rules, ops or a target of your own",
    )


def add_sizes(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "dynamic shapes (a size that the model leaves open is never guessed)"
    )
    group.add_argument(
        "--input-shape",
        action="extend",
        default=[],
        type=input_shapes,
        metavar="NAME=1,3,224,224",
        help="an input's shape; ? or a name keeps a size open; a sole input needs no NAME=. "
        "Several may be spelled x[1,3],s[1] or x:1x3,s:1 or, in the model's order, [1,3],[1]",
    )
    group.add_argument(
        "--override-dim",
        action="append",
        default=[],
        type=named_size,
        metavar="batch=1",
        help="fix a named dimension in every input that has it",
    )
    group.add_argument(
        "--override-dims-file", type=Path, metavar="FILE", help='the same as JSON: {"batch": 1}'
    )
    group.add_argument(
        "--input-value",
        action="append",
        default=[],
        type=input_value,
        metavar="NAME=V[,V...]",
        help="replace an input with a constant, so that branches and shapes that depend on it fold",
    )


def add_cuts(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("compiling a part of the model (repeat for several values)")
    for flag, what in (
        ("--start-at", "an input"),
        ("--stop-at", "an output, in place of the model's"),
    ):
        group.add_argument(
            flag, action="append", default=[], metavar="VALUE", help=f"make this value {what}"
        )


def input_shapes(text: str) -> list[tuple[str, tuple[Size, ...]]]:
    """Shapes between commas: ovc's `x[1,3],s[1]`, trtexec's `x:1x3,s:1`, pnnx's `[1,3],[1]i64`."""
    untyped = re.sub(r"(?<=\])(bool|(bf|[fiuc])\d+)(?=\s*(,|$))", "", text)  # the model knows them
    shapes: list[str] = []
    for part in untyped.split(","):
        if shapes and not (_begins_shape(part) and _begins_shape(shapes[-1])):
            shapes[-1] += f",{part}"
        else:
            shapes.append(part)
    return list(map(input_shape, shapes))


def _begins_shape(text: str) -> bool:
    """Whether the text starts a new shape, as `x=1` or `[1` does, rather than continuing one."""
    return bool(re.search(r"[=:\[(]", text))


def input_shape(text: str) -> tuple[str, tuple[Size, ...]]:
    """`x=1,3,224,224`, `x=1x3x224x224`, `x=[1, 3, h, ?]`, `x[1,3]`, `x:1,3` or just the sizes."""
    text = text.strip()
    spellings = r"(.*)=([^=]*)", r"(.*?):?\s*([\[(][^\[(]*[\])])", r"(.*):([^:]*)", r"()(.*)"
    name, sizes = next(m for each in spellings if (m := re.fullmatch(each, text, re.S))).groups()
    sizes = sizes.strip().strip("[]()").strip().removesuffix(",")
    crossed = re.fullmatch(r"([\d?]+|-1)(\s*[xX×]\s*([\d?]+|-1))+", sizes)  # noqa: RUF001
    words = re.split(r"\s*[xX×]\s*" if crossed else r"\s*,\s*|\s+", sizes)  # noqa: RUF001
    name = re.sub(r"^'(.+)'$", r"\1", name.strip())  # as trtexec wants a name with a colon
    return name, tuple(_size(word, text) for word in words) if sizes else ()


def named_size(text: str) -> tuple[str, int]:
    name, _, size = (part.strip() for part in text.rpartition("="))
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=NUMBER, as in batch=1")
    return name, int(size)


def input_value(text: str) -> tuple[str, tuple[float, ...]]:
    """`ratio=0.25`, `size=480,640` or `use_cache=true`."""
    name, _, listed = (part.strip() for part in text.rpartition("="))
    if not name:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE, as in ratio=0.25")
    words = listed.strip("[]()").split(",")
    return name, tuple(_number(word.strip().lower(), text) for word in words)


def _number(word: str, text: str) -> float:
    if word in ("true", "false"):
        return word == "true"
    try:
        return int(word) if word.lstrip("+-").isdecimal() else float(word)
    except ValueError:
        message = f"in {text!r}, {word!r} is not a number, true or false"
        raise argparse.ArgumentTypeError(message) from None


def _size(word: str, text: str) -> Size:
    if word.isdecimal():
        return int(word)
    if word in ("?", "-1", "None"):
        return None
    if not re.fullmatch(r"[^\W\d][\w.]*", word):
        raise argparse.ArgumentTypeError(
            f"in {text!r}, {word!r} is not a number, ? or a name; write NAME=1,3,224,224"
        )
    return word
