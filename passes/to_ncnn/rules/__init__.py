"""The rules of `lower-to-ncnn`, by family. What they decline is decomposed into simpler ops."""
