"""ncnn with its default options, but for Vulkan, which is off by default."""

import ncnn

from pycomp.compiler.run.ncnn import run_with


def run(job):
    assert ncnn.get_gpu_count(), "ncnn finds no Vulkan device"
    net = ncnn.Net()
    net.opt.num_threads, net.opt.use_vulkan_compute = 1, True
    return run_with(net, job)
