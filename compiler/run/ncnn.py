"""Running ncnn's files on one CPU thread, in float32."""

from typing import Any

import ncnn
from numpy.typing import NDArray

from pycomp.compiler.backend import Arrays, Job, Port, Ran

_NO_BATCH = 233  # ncnn's spelling of "no batch axis"


def run(job: Job) -> Ran:
    net = ncnn.Net()
    net.opt.num_threads = 1  # its threads spin while they wait, which crawls on a busy machine
    net.opt.use_vulkan_compute = net.opt.use_bf16_storage = False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    for load, suffix in ((net.load_param, ".ncnn.param"), (net.load_model, ".ncnn.bin")):
        if load(str(job.file(suffix))):
            raise RuntimeError(f"it rejects {job.stem}{suffix}")

    def infer() -> Arrays:
        with net.create_extractor() as extractor:
            for port, array in job.feeds:
                mat = ncnn.Mat(array, batch_index=port.get("batch_index", _NO_BATCH))
                extractor.input(port["port"], mat.clone())
            return [_extract(extractor, port) for port in job.outputs]

    return job.timed(infer)


def _extract(extractor: Any, port: Port) -> NDArray[Any]:
    status, mat = extractor.extract(port["port"])
    if status:
        raise RuntimeError(f"it cannot compute {port['port']!r} (status {status})")
    return mat.numpy(batch_index=port.get("batch_index", _NO_BATCH)).copy().view(port["dtype"])
