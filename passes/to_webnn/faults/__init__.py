"""Valid WebNN that Chromium computes wrongly or refuses to build, as WebNN that it gets right.

The replacements use only standard operators, so they hold in any browser.
"""

from pycomp.passes.rewrite import Rules

__all__ = ["faults"]

faults = Rules(
    __name__,
    ["convolution", "integers", "movement", "numerics", "pooling", "quantization", "strides"],
)
