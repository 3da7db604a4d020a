"""The browsers that run WebNN graphs."""

from dataclasses import replace

from pycomp.dialects import webnn
from pycomp.dialects.core import dtypes as types
from pycomp.passes.lowering import Limits, Profile, Quantization
from pycomp.passes.to_webnn.faults import FAULTS
from pycomp.passes.to_webnn.portability import COSTLY_TO_AVOID, FREE_TO_AVOID, PORTABLE_RANK

CHROMIUM = Profile(
    "chromium",
    # The data types that every browser computes in.
    element_types={
        types.FLOAT16: types.FLOAT16,
        **dict.fromkeys([types.FLOAT32, types.FLOAT64], types.FLOAT32),
        **dict.fromkeys([types.INT4, types.INT8], types.INT8),
        **dict.fromkeys([types.BOOL, types.UINT4, types.UINT8], types.UINT8),
        **dict.fromkeys([types.INT16, types.INT32, types.INT64], types.INT32),
        **dict.fromkeys([types.UINT16, types.UINT32, types.UINT64], types.INT32),
    },
    faults=(*FREE_TO_AVOID, *FAULTS),
    # Its integer kernels are hardly faster than float, and some are wrong.
    quantization=Quantization(activations={}),
)

PORTABLE = replace(
    CHROMIUM,
    name="webnn-portable",
    ports=Limits(frozenset([types.FLOAT32, types.FLOAT16, types.INT32]), range(PORTABLE_RANK + 1)),
    faults=(*CHROMIUM.faults, *COSTLY_TO_AVOID),
)
"""Every browser, as far as the specification and Core ML's limits tell."""

PROFILES = (CHROMIUM, PORTABLE)


def keeping_types(profile: Profile) -> Profile:
    """For a graph that is WebNN already, and so has chosen its data types."""
    if profile.ports:  # it asks for the types that every browser has
        return profile
    own = {each: each for each in webnn.DATA_TYPES}
    return replace(profile, element_types={**profile.element_types, **own})
