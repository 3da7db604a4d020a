"""Cumulative ops."""

__all__: list[str] = []
