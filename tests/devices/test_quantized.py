"""The error that the quantizer reports also holds on devices that compute in float16."""

import pytest

from pycomp.passes.calibration import held_out
from pycomp.passes.quantize.report import report_of
from tests.devices.harness import DEVICES, started
from tests.quantize.models import CASES
from tests.quantize.trying import INT8, WEIGHTS_4, error_of
from tests.support import compiled, reference

TRIALS = [
    *((name, INT8) for name in ("conv, off centre", "rank 3", "odd weights", "uneven inputs")),
    ("tied table", WEIGHTS_4),
]


@pytest.mark.parametrize("name", ["ncnn-arm", "ncnn-vulkan", "ngraph-arm"])
def test_the_reported_error_holds(name):
    real, reported = {}, {}
    with started(device := DEVICES[name]) as run:
        for title, options in TRIALS:
            proto, samples = CASES[title]()
            module = compiled(proto, f"onnx-to-{device.target}", calibration=samples, **options)
            unseen = [samples[index] for index in held_out(len(samples))]
            have = [run(module, each)[0] for each in unseen]
            real[title] = error_of(have, [reference(proto, each)[0] for each in unseen])
            reported[title] = report_of(module).errors["y"]
    assert real == pytest.approx(reported, rel=0.25, abs=0.002)
