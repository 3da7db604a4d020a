"""The rules that lower `onnx` ops to OpenVINO's, by family. What they decline is decomposed."""

from pycomp.passes.rules import Rules

lower = Rules(__name__)
