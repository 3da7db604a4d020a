"""Running ncnn's files on one CPU thread."""

import platform
from typing import Any

import ncnn
from numpy.typing import NDArray

from pycomp.compiler.backend import IN_16_BITS, Arrays, Feeds, Job, Port, Ran, Unavailable

_AS_IT_IS = 1
"""Extracts a blob in the layer's own layout, without a copy."""


def run(job: Job) -> Ran:
    net = ncnn.Net()
    net.opt.num_threads = 1  # its threads spin while they wait, which crawls on a busy machine
    net.opt.use_vulkan_compute = net.opt.use_bf16_storage = False
    if job.setting != IN_16_BITS:
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    elif platform.machine().lower() not in ("aarch64", "arm64"):
        raise Unavailable("ncnn computes in float32 on this CPU", "")
    return run_with(net, job)


def run_with(net: Any, job: Job) -> Ran:
    """On an empty net whose options are set."""
    for load, suffix in ((net.load_param, ".ncnn.param"), (net.load_model, ".ncnn.bin")):
        if load(str(job.file(suffix))):
            raise RuntimeError(f"it rejects {job.stem}{suffix}")

    pasts = {pair["past"]: ncnn.Mat() for pair in job.cache}

    def infer(feeds: Feeds) -> Arrays:
        with net.create_extractor() as extractor:
            for port, array in feeds:
                mat = ncnn.Mat(array, **_batch_of(port))
                extractor.input(port["port"], mat.clone())
            for name, past in pasts.items():
                extractor.input(name, past)
            outputs = [_extract(extractor, port) for port in job.outputs]
            for pair in job.cache:
                pasts[pair["past"]] = extractor.extract(pair["present"], _AS_IT_IS)[1]
            return outputs

    return job.in_turn(infer)


def _extract(extractor: Any, port: Port) -> NDArray[Any]:
    status, mat = extractor.extract(port["port"])
    if status:
        raise RuntimeError(f"it cannot compute {port['port']!r} (status {status})")
    return mat.numpy(**_batch_of(port)).copy().view(port["dtype"])


def _batch_of(port: Port) -> dict[str, int]:
    """No keyword for a port without a batch, since earlier releases do not know it."""
    return {"batch_index": port["batch_index"]} if "batch_index" in port else {}
