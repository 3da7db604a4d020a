"""Running OpenVINO's files on its CPU device."""

import os
from functools import cache
from typing import Any

import numpy as np

from pycomp.compiler.backend import IN_16_BITS, Arrays, Feeds, Job, Ran, Unavailable

_EXACT = {"INFERENCE_PRECISION_HINT": "f32"}
_UNROUNDED = {"DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
_SETTINGS: dict[str | None, dict[str, str]] = {
    None: {},
    "with one thread": {"INFERENCE_NUM_THREADS": "1"},
    "with the THROUGHPUT hint": {"PERFORMANCE_HINT": "THROUGHPUT"},
}
"""The plugin fuses layers differently for few threads, and shares weights between streams."""


@cache
def _core() -> Any:
    os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")  # it is read on import
    import openvino

    return openvino.Core()


def run(job: Job) -> Ran:
    core = _core()
    if job.setting != IN_16_BITS:
        # A decoder's .xml carries its own setting for dynamic quantization.
        options = _EXACT | ({} if job.later else _UNROUNDED) | _SETTINGS[job.setting]
    elif core.get_property("CPU", "INFERENCE_PRECISION_HINT").bitwidth == 16:
        options = {}
    else:
        raise Unavailable("OpenVINO computes in float32 on this CPU", "")
    model = core.read_model(job.file(".xml"), job.file(".bin"))
    request = core.compile_model(model, "CPU", options).create_infer_request()

    def infer(feeds: Feeds) -> Arrays:
        results = request.infer({port["port"]: array for port, array in feeds})
        return [np.array(results[port["port"]]) for port in job.outputs]

    return job.in_turn(infer)
