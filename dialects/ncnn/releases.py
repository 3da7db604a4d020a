"""The releases of ncnn that its layers are known on, by the dates of their Python packages.

An earlier release does not load a layer that it lacks, but ignores a param or an operation.
"""

from pycomp.dialects.core import Release

AUGUST_2024 = Release("ncnn", (20240820,))
MAY_2025 = Release("ncnn", (20250503,))
SEPTEMBER_2025 = Release("ncnn", (20250916,))
JANUARY_2026 = Release("ncnn", (20260114,))
MAY_2026 = Release("ncnn", (20260526,))
OCTOBER_2026 = Release("ncnn", (20261020,))

RELEASES = (AUGUST_2024, MAY_2025, SEPTEMBER_2025, JANUARY_2026, MAY_2026, OCTOBER_2026)
