"""Rare ops."""

__all__: list[str] = []
