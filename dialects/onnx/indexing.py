"""Gathering, scattering and sorting."""

__all__: list[str] = []
