"""Passes, dialects, rules and targets by name: pycomp's own, and those that plugins define."""
