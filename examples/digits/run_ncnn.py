"""Classify the sample digit with ncnn.

pycomp digits.onnx --pipeline onnx-to-ncnn -o out
python run_ncnn.py [out]
"""

import json
import sys
from pathlib import Path

import ncnn
import numpy as np

here = Path(__file__).parent
out = Path(sys.argv[1]) if len(sys.argv) > 1 else here / "out"
ports = json.loads((out / "digits.ncnn.io.json").read_text())
(image_port,), (result_port,) = ports["inputs"], ports["outputs"]

net = ncnn.Net()
if net.load_param(str(out / "digits.ncnn.param")) or net.load_model(str(out / "digits.ncnn.bin")):
    sys.exit(f"ncnn cannot load the model in {out}")

image = np.load(here / "sample.npz")["image"][0]  # one sample: [channels, height, width]
with net.create_extractor() as extractor:
    extractor.input(image_port["port"], ncnn.Mat(image).clone())
    _, result = extractor.extract(result_port["port"])
    probabilities = result.numpy().ravel().copy()

print(f"digit {probabilities.argmax()}, probability {probabilities.max():.4f}")
