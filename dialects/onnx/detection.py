"""Ops of detectors."""

__all__: list[str] = []
