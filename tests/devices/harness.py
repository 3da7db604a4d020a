"""Running compiled files as other machines would. A device is pycomp's own worker, started there.

with started(DEVICES["ncnn-arm"]) as run:
    outputs = run(compiled(proto, "onnx-to-ncnn"), feeds(proto))
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest

from pycomp.compiler.backend import IN_16_BITS
from pycomp.compiler.run import runtimes
from pycomp.compiler.run.worker import Function
from tests import support
from tests.devices.fetch import folder_of

ROOT = Path(__file__).parents[2]
Launch = tuple[list[str | Path], dict[str, str | Path]]
"""The command that starts Python, and its environment. `PYTHONPATH` comes before pycomp's."""


class Device(NamedTuple):
    target: str
    launch: Callable[[], Launch]
    runner: str
    """The module whose `run` takes the jobs."""
    setting: str | None = IN_16_BITS


def unpacked(part: str) -> Path:
    """Skip the test if the part is missing, or fail it in CI."""
    if not (folder := folder_of(part)).exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{part} is missing: run python -m tests.devices.fetch")
    return folder


def _on_arm() -> Launch:
    qemu, root = unpacked("qemu") / "usr/bin/qemu-aarch64-static", unpacked("arm")
    return [qemu, "-cpu", "cortex-a76", "-L", root, root / "usr/bin/python3"], {
        "PYTHONHOME": root / "usr",
        "PYTHONPATH": root / "wheels",
        "PYTHONPYCACHEPREFIX": root / "bytecode",
        "PYTHONDONTWRITEBYTECODE": "",
        "OPENBLAS_NUM_THREADS": "1",
    }


def _on_vulkan() -> Launch:
    root = unpacked("vulkan")
    return [sys.executable], {
        "LD_LIBRARY_PATH": root / "usr/lib/x86_64-linux-gnu",
        "VK_ICD_FILENAMES": root / "lavapipe.json",
        "MESA_SHADER_CACHE_DIR": root / "shaders",
    }


def _in_release(part: str) -> Callable[[], Launch]:
    return lambda: ([sys.executable], {"PYTHONPATH": unpacked(part)})


DEVICES = {
    "ncnn-arm": Device("ncnn", _on_arm, "pycomp.compiler.run.ncnn"),
    "ncnn-vulkan": Device("ncnn", _on_vulkan, "tests.devices.vulkan"),
    "ngraph-arm": Device("ngraph", _on_arm, "pycomp.compiler.run.openvino"),
    "ncnn-20250916": Device("ncnn", _in_release("ncnn-20250916"), "pycomp.compiler.run.ncnn", None),
    "openvino-2024.6": Device(
        "ngraph", _in_release("openvino-2024.6"), "pycomp.compiler.run.openvino", None
    ),
}


@contextmanager
def started(device: Device, runner=support.run):
    """Gives a function that runs lowered IR on the device, as `runner` does here."""
    python, variables = device.launch()
    paths = [variables.get("PYTHONPATH"), ROOT / "src", ROOT]
    variables["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, paths)))
    command = [*python, "-P", "-c", "from pycomp.compiler.run.worker import serve; serve()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | variables, **pipes) as worker:

        def submit(_, job):
            request = Function(device.runner, "run"), job._replace(setting=device.setting)
            pickle.dump(request, worker.stdin)
            worker.stdin.flush()
            if isinstance(reply := pickle.load(worker.stdout), Exception):
                raise reply
            return reply

        def run(module, inputs):
            with patch.object(runtimes, "submit", submit):
                return runner(module, inputs, device.target)

        try:
            yield run
        finally:
            worker.kill()
