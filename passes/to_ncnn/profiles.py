"""The runtimes that read ncnn's files."""

from pycomp.dialects import ncnn
from pycomp.dialects.core import FLOAT16, FLOAT32
from pycomp.dialects.core.dtypes import DTYPES
from pycomp.passes.lowering import Profile

NCNN = Profile(
    "ncnn",
    element_types={each: FLOAT32 for each in DTYPES if each.kind not in ("complex", "string")},
    narrow_floats=(FLOAT16,),
)

PROFILES = (NCNN, *NCNN.of_releases(ncnn.RELEASES))
