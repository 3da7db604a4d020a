"""Helpers for testing passes and compiled files."""

from pycomp.testing.cases import Case, read_cases, run_cases
from pycomp.testing.results import assert_same_results, run_files
from pycomp.testing.text import assert_round_trips, filecheck

__all__ = [
    "Case",
    "assert_round_trips",
    "assert_same_results",
    "filecheck",
    "read_cases",
    "run_cases",
    "run_files",
]
