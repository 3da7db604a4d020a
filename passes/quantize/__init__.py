"""Quantizing a float program, once for all targets. Nothing of it loads unless it is asked for."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from xdsl.passes import ModulePass

from pycomp.dialects.core import CompileError, Diagnostic
from pycomp.passes.lowering.profile import Quantization

if TYPE_CHECKING:
    from pycomp.passes.quantize.pipeline import Quantize
    from pycomp.passes.quantize.plan import Method, Plan, plans, set_plan
    from pycomp.passes.quantize.report import Report

__all__ = ["Method", "Plan", "Quantize", "Report", "compressing", "plans", "set_plan"]
_HOMES = {"Quantize": "pipeline", "Report": "report"}
_CHOICES = {"weights": ("fp16", "int8", "int4"), "quantize": ("int8",)}


def compressing(
    weights: str | None, quantize: str | None = None, scheme: Quantization | None = None
) -> list[ModulePass]:
    """The passes that a pipeline's `weights` and `quantize` ask for, given its profile's scheme."""
    for name, value in ("weights", weights), ("quantize", quantize):
        if value not in (None, *_CHOICES[name]):
            choices = " or ".join(map(repr, _CHOICES[name]))
            raise CompileError(Diagnostic(f"{name} can be {choices}, not {value!r}", code="option"))
    passes: list[ModulePass] = []
    if quantize or weights in ("int8", "int4"):
        from pycomp.passes.quantize.pipeline import Quantize

        passes.append(Quantize(quantize=quantize, weights=weights, scheme=scheme))
    if weights == "fp16":
        from pycomp.passes.compress.half_weights import HalfWeights

        passes.append(HalfWeights())
    return passes


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_HOMES.get(name, 'plan')}:{name}")
