"""Classify the sample digit with OpenVINO.

pycomp digits.onnx --pipeline onnx-to-ngraph -o out
python run_openvino.py [out]
"""

import sys
from pathlib import Path

import numpy as np
import openvino

here = Path(__file__).parent
out = Path(sys.argv[1]) if len(sys.argv) > 1 else here / "out"

model = openvino.Core().compile_model(out / "digits.xml", "CPU")
probabilities = model({"image": np.load(here / "sample.npz")["image"]})["probabilities"][0]

print(f"digit {probabilities.argmax()}, probability {probabilities.max():.4f}")
