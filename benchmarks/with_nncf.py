"""Given a mode, an ONNX file and `transformer` or `other`, write NNCF's model.xml.

It works in the current folder, which has calibration.npz.
"""

import os
import sys

import numpy as np

if __name__ == "__main__":
    os.environ["NNCF_CI"] = os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # no telemetry
    import nncf
    import openvino

    mode, path, kind = sys.argv[1:]
    stacks = dict(np.load("calibration.npz"))
    model = openvino.convert_model(path, input={name: s.shape[1:] for name, s in stacks.items()})
    if mode == "int8":
        samples = nncf.Dataset(list(zip(*stacks.values(), strict=True)))
        model_type = nncf.ModelType.TRANSFORMER if kind == "transformer" else None
        model = nncf.quantize(model, samples, model_type=model_type)
    elif mode == "int8 weights":
        model = nncf.compress_weights(model)
    else:
        model = nncf.compress_weights(model, mode=nncf.CompressWeightsMode.INT4_ASYM, group_size=64)
    openvino.save_model(model, "model.xml", compress_to_fp16=False)
