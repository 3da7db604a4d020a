"""The runtimes that read ncnn's files."""

from dataclasses import replace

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
        spatial_ranks=(1, 2),
        max_weight_code=127,
        min_multiply_adds=48,
        min_equalization_gain=2e-4,
        blocks=False,
        weight_zero_points=False,
        shares_weights=False,
    ),
)


def _with_its_kernels(profile: Profile) -> Profile:
    if profile.meets(ncnn.Gemm.IN_INT8):
        return profile
    only_convolutions = replace(profile.quantization, activations={"convolution": "int8"})
    return replace(profile, quantization=only_convolutions)


PROFILES = (NCNN, *map(_with_its_kernels, NCNN.of_releases(ncnn.RELEASES)))
