"""What `xdsl-opt` finds through the `xdsl.universe` entry point."""

from importlib import import_module

from xdsl.context import Context
from xdsl.dialects import get_all_dialects

from pycomp.dialects.core.dialect import CORE


def make_context() -> Context:
    ctx = Context()
    for name, load in get_all_dialects().items():
        ctx.register_dialect(name, load)
    ctx.load_dialect(CORE)
    for name in "onnx", "webnn", "ngraph", "ncnn":
        ctx.register_dialect(name, lambda n=name: import_module(f"pycomp.dialects.{n}").DIALECT)
    return ctx
