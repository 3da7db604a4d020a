"""The releases of OpenVINO that its operations are known on."""

from functools import cache

from pycomp.dialects.core import Release

V2024_6 = Release("openvino", (2024, 6))
V2025_4 = Release("openvino", (2025, 4))
V2026_5 = Release("openvino", (2026, 5))

NEWEST_OPSETS = {V2024_6: 15, V2025_4: 16, V2026_5: 16}
"""The last opset of which each release has all that this dialect uses."""

RELEASES = tuple(NEWEST_OPSETS)


@cache
def first_with(opset: int) -> Release:
    """The first release with an opset, or the latest known release for a newer opset."""
    return next((each for each in RELEASES if opset <= NEWEST_OPSETS[each]), RELEASES[-1])
