"""The rules that lower `onnx` ops to OpenVINO's, by family. What they decline is decomposed."""

from pycomp.passes.rewrite.rules import Rules

lower = Rules(
    __name__,
    [
        "steps",
        "rotary",
        "activations",
        "arithmetic",
        "attention",
        "control_flow",
        "indexing",
        "linear",
        "movement",
        "recurrent",
        "reduction",
        "sampling",
        "windows",
    ],
)
