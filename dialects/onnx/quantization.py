"""Quantisation."""

__all__: list[str] = []
