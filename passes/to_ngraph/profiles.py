"""The runtimes that read OpenVINO's files."""

from pycomp.dialects import ngraph
from pycomp.dialects.core import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, UINT32, UINT64
from pycomp.passes.lowering import Profile
from pycomp.passes.to_ngraph.faults import FAULTS

OPENVINO = Profile(
    "openvino",
    # A float64 port would run as float32 all the same, and lose its infinities on the way.
    element_types={each: each for each in ngraph.ELEMENT_TYPES} | {FLOAT64: FLOAT32},
    narrow_floats=(FLOAT16, BFLOAT16),
    computes_in=dict.fromkeys([INT64, UINT32, UINT64], INT32),
    faults=FAULTS,
)

PROFILES = (OPENVINO, *OPENVINO.of_releases(ngraph.RELEASES))
