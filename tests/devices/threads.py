"""ncnn on several threads, as applications run it."""

import ncnn

from pycomp.compiler.run.ncnn import run_with


def run(job):
    net = ncnn.Net()
    net.opt.num_threads = 3
    return run_with(net, job)
