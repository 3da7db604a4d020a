"""The runtimes that read ncnn's files."""

from pycomp.dialects import ncnn
from pycomp.dialects.core import FLOAT16, FLOAT32
from pycomp.dialects.core.dtypes import DTYPES
from pycomp.passes.lowering import Profile, Quantization

NCNN = Profile(
    "ncnn",
    element_types={each: FLOAT32 for each in DTYPES if each.kind not in ("complex", "string")},
    narrow_floats=(FLOAT16,),
    quantization=Quantization(
        activations={"convolution": "int8", "product": "int8 by row"},
        weight_peak=127,
        price_of_scaling=4e-4,
        blocks=False,
        weight_zero_points=False,
    ),
)

PROFILES = (NCNN, *NCNN.of_releases(ncnn.RELEASES))
