"""With each runtime's default options, on devices that compute in float16."""

import numpy as np
import pytest

from pycomp.compiler.check.compare import difference
from tests.devices.harness import DEVICES, started
from tests.devices.hazards import HAZARDS
from tests.support import compiled, feeds, model, random, reference

SHARE = 0.02


@pytest.mark.parametrize("name", ["ncnn-arm", "ncnn-vulkan", "ngraph-arm"])
def test_hazards_come_out_right(name):
    """One test for them all, since an emulated runtime takes long to start."""
    with started(device := DEVICES[name]) as run:

        def fault(proto, inputs, **options):
            arrays = feeds(proto, inputs)
            outputs = run(compiled(proto, f"onnx-to-{device.target}", **options), arrays)
            pairs = zip(outputs, reference(proto, arrays), strict=True)
            return "; ".join(filter(None, (difference(*pair, SHARE).fault for pair in pairs)))

        faults = {title: fault(*case) for title, case in HAZARDS.items()}

        values = {"up": random(8, 8) * 3000, "down": random(8, 8, seed=1) / 3000}
        proto = model("h = MatMul(x, up) r = Relu(h) y = MatMul(r, down)", x="float[4,8]", **values)
        inputs = {"x": random(4, 8) * 20}
        assert fault(proto, inputs), "the device does not compute in float16"
        samples = {"x": np.stack([random(4, 8, seed=seed) * 20 for seed in (1, 2)])}
        faults["calibrated"] = fault(proto, inputs, calibration=samples)
    assert {title: fault for title, fault in faults.items() if fault} == {}
