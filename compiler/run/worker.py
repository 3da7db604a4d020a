"""The child process in which a runtime runs, since a runtime may die on a bad model.

It reads pickled `Job`s from standard input, and answers each with a `Ran` or an exception.
"""

import os
import pickle
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = list[NDArray[Any]]
Port = dict[str, Any]
"""An entry of the interface file."""
_NO_BATCH = 233  # ncnn's spelling of "no batch axis"


class Unavailable(Exception):
    """The runtime cannot be started here. The arguments say why, and what to do."""


@dataclass(frozen=True)
class Job:
    target: str
    folder: Path
    stem: str
    feeds: list[tuple[Port, NDArray[Any]]]
    outputs: list[Port]
    runs: int
    model: bytes | None = None
    """For onnxruntime, a model that is in no file. Its external data lies in `folder`."""

    def file(self, suffix: str) -> Path:
        return self.folder / (self.stem + suffix)


@dataclass(frozen=True)
class Ran:
    outputs: Arrays
    seconds: float
    """The time of the quickest inference."""


def _timed(infer: Callable[[], Arrays], runs: int) -> Ran:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        outputs = infer()
        times.append(time.perf_counter() - start)
    return Ran(outputs, min(times))


def _run_onnx(job: Job) -> Ran:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4  # errors are raised too
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.x64quantprecision", "1")  # int8 without saturation
    if job.model:
        external = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(external, str(job.folder))
    model = job.model or job.file("")
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    feeds = {port["port"]: array for port, array in job.feeds}
    return _timed(lambda: session.run([port["port"] for port in job.outputs], feeds), job.runs)


@cache
def _openvino() -> Any:
    import openvino

    return openvino.Core()


def _run_ngraph(job: Job) -> Ran:
    exact = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
    core = _openvino()
    model = core.compile_model(core.read_model(job.file(".xml"), job.file(".bin")), "CPU", exact)
    request = model.create_infer_request()
    feeds = {port["port"]: array for port, array in job.feeds}

    def infer() -> Arrays:
        results = request.infer(feeds)
        return [np.array(results[port["port"]]) for port in job.outputs]

    return _timed(infer, job.runs)


def _run_ncnn(job: Job) -> Ran:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = 1  # its threads spin while they wait, which crawls on a busy machine
    net.opt.use_vulkan_compute = net.opt.use_bf16_storage = False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    for load, suffix in ((net.load_param, ".ncnn.param"), (net.load_model, ".ncnn.bin")):
        if load(str(job.file(suffix))):
            raise RuntimeError(f"it rejects {job.stem}{suffix}")

    def extract(extractor: Any, port: Port) -> NDArray[Any]:
        status, mat = extractor.extract(port["port"])
        if status:
            raise RuntimeError(f"it cannot compute {port['port']!r} (status {status})")
        return mat.numpy(batch_index=port.get("batch_index", _NO_BATCH)).copy().view(port["dtype"])

    def infer() -> Arrays:
        with net.create_extractor() as extractor:
            for port, array in job.feeds:
                mat = ncnn.Mat(array, batch_index=port.get("batch_index", _NO_BATCH))
                extractor.input(port["port"], mat.clone())
            return [extract(extractor, port) for port in job.outputs]

    return _timed(infer, job.runs)


def _run_webnn(job: Job) -> Ran:
    from pycomp.compiler.run import browser

    return browser.run(job)


_RUNNERS = {"onnx": _run_onnx, "ngraph": _run_ngraph, "ncnn": _run_ncnn, "webnn": _run_webnn}


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends us
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # runtimes print
    jobs = os.fdopen(sys.stdin.fileno(), "rb")
    while jobs.peek(1):
        job = pickle.load(jobs)
        reply: Ran | Exception
        try:
            reply = _RUNNERS[job.target](job)
        except Unavailable as error:
            reply = error
        except Exception as error:  # of any class, and not all of them can be pickled
            reply = RuntimeError(str(error).strip())
        pickle.dump(reply, replies)
        replies.flush()
