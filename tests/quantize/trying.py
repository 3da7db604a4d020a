"""Quantizing a small model, and measuring the result on its real runtime."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pycomp.compiler import api
from pycomp.compiler.run import runtimes
from pycomp.passes.calibration import held_out
from tests.support import needs, random

INT8, WEIGHTS_8, WEIGHTS_4 = {"quantize": "int8"}, {"weights": "int8"}, {"weights": "int4"}


def weights(*shape, seed=0):
    """Of the size that training gives."""
    return random(*shape, seed=seed + 100) / 8


def drawn(*shape, count=16, dtype=np.float32):
    return [{"x": random(*shape, dtype=dtype, seed=seed)} for seed in range(count)]


def session(model, optimized=None):
    """onnxruntime as a user starts it. It saves the graph that it runs as `optimized`."""
    with needs("onnx"):
        import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.optimized_model_filepath = str(optimized or "")
    return onnxruntime.InferenceSession(model, options)


def error_of(have, want):
    """As the manual defines it, for one output on several samples."""
    if len(want) > 1 and len({each.shape for each in want}) == 1:
        have, want = (np.stack(side).reshape(len(side), -1) for side in (have, want))
    else:
        width = want[0].shape[-1] if len({each.shape[-1] for each in want}) == 1 else 1
        have, want = (np.vstack([x.reshape(-1, width) for x in side]) for side in (have, want))
    have, want = have.astype(np.float64), want.astype(np.float64)
    spread = np.linalg.norm(want - want.mean(0)) or np.linalg.norm(want) or 1
    return np.linalg.norm(have - want) / spread


class Tried(NamedTuple):
    report: object
    errors: list[float]
    """Of each output on the real runtime, for the samples that the report speaks of."""
    files: dict[str, bytes]
    """By their last suffix."""
    warnings: str

    @property
    def forms(self):
        return sorted(layer.form for layer in self.report.layers) if self.report else []

    @property
    def size(self):
        return sum(map(len, self.files.values()))

    def assert_honest(self):
        for reported, real in zip(self.report.errors.values(), self.errors, strict=True):
            assert abs(reported - real) <= 0.25 * real + 0.002, f"{reported=}, {real=}"


def tried(proto, target, samples, *, calibrated=True, pipeline=None, **options) -> Tried:
    unseen = [samples[index] for index in held_out(len(samples))] or samples
    original = session(proto.SerializeToString())
    expected = [original.run(None, each) for each in unseen]
    with tempfile.TemporaryDirectory() as name, needs(target):
        folder, calibration = Path(name), samples if calibrated else None
        pipeline = pipeline or f"onnx-to-{target}"
        done = api.compile(proto, pipeline, folder, calibration=calibration, **options)
        outputs = _on_runtime(target, folder, unseen)
        files = {path.suffix: path.read_bytes() for path in done.files}
    errors = list(map(error_of, zip(*outputs, strict=True), zip(*expected, strict=True)))
    return Tried(done.quantization, errors, files, "\n".join(map(str, done.warnings)))


def _on_runtime(target, folder, samples):
    """With its default options."""
    if target == "onnx":
        quantized = session(folder / "model.onnx")
        return [quantized.run(None, each) for each in samples]
    if target == "ngraph":
        quantized = on_openvino(folder)
        return [list(quantized(each).to_tuple()) for each in samples]
    return [runtimes.run_files(target, folder, "model", each).outputs for each in samples]


def on_openvino(folder):
    """Only in float32, as on a CPU without bfloat16."""
    from tests.ngraph.layers import CORE

    return CORE.compile_model(folder / "model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
