"""Converters by family. `converters.find` loads them as a model needs them."""
