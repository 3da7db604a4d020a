"""One rule for each WebNN operator. It keeps the meaning that the specification gives."""

from pycomp.passes.rewrite import Rules

raising = Rules(
    __name__,
    ["elementwise", "indexing", "layers", "movement", "quantization", "recurrent", "spatial"],
)
