"""Runtime options stored in the .xml. An application's own settings override them."""

from xdsl.dialects.builtin import ModuleOp, UnitAttr

from pycomp.dialects.core import program
from pycomp.dialects.ngraph.state import ReadValue

__all__ = ["allow_rounding"]

_MAY_ROUND = "ngraph.may_round"


def allow_rounding(module: ModuleOp) -> None:
    """Let the runtime compress its key-value cache, and quantize activations dynamically."""
    module.attributes[_MAY_ROUND] = UnitAttr()


def runtime_options(module: ModuleOp) -> dict[str, object]:
    """Always written, since by default the CPU plugin quantizes both of those to 8 bits."""
    may_round = _MAY_ROUND in module.attributes
    options: dict[str, object] = {"DYNAMIC_QUANTIZATION_GROUP_SIZE": 32 if may_round else 0}
    if any(isinstance(op, ReadValue) for op in program.body(module).ops):
        options["KV_CACHE_PRECISION"] = "f16" if may_round else "f32"
    return options
