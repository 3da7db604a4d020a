"""The accuracy that lossy passes give up, recorded on the module for `--check` to read."""

from xdsl.dialects.builtin import DictionaryAttr, FloatAttr, ModuleOp, f64

__all__ = ["losses", "record_loss"]

LOSSES = "pycomp.losses"
QUANTIZATION = "pycomp.quantization"
"""The quantizer's report."""


def record_loss(module: ModuleOp, cause: str, share: float) -> None:
    """Say that `cause`, such as "float16 weights", may move an output by a `share` of its largest
    value. Call it only if the pass has changed something.
    """
    shares = losses(module)
    shares[cause] = max(share, shares.get(cause, 0))
    module.attributes[LOSSES] = DictionaryAttr({c: FloatAttr(s, f64) for c, s in shares.items()})


def losses(module: ModuleOp) -> dict[str, float]:
    """The share that has been recorded for each cause."""
    recorded = module.attributes.get(LOSSES)
    entries = recorded.data.items() if isinstance(recorded, DictionaryAttr) else ()
    return {cause: share.value.data for cause, share in entries if isinstance(share, FloatAttr)}
