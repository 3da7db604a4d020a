"""Running written files on their runtime, with arrays as the ONNX model takes and gives them."""

import atexit
import json
import math
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pycomp.compiler.backend import Job, Port, Ran, Unavailable
from pycomp.compiler.write import INTERFACE_VERSION
from pycomp.dialects.core import Array, CompileError, Diagnostic, dtypes

TIMEOUT_SECONDS = 900
_LOG_LINES = 6


class Runtime(NamedTuple):
    title: str
    package: str
    run: str


RUNTIMES = {
    "onnx": Runtime("onnxruntime", "onnxruntime", "pycomp.compiler.run.onnxruntime:run"),
    "webnn": Runtime("the browser", "playwright", "pycomp.compiler.run.browser:run"),
    "ngraph": Runtime("OpenVINO", "openvino", "pycomp.compiler.run.openvino:run"),
    "ncnn": Runtime("ncnn", "ncnn", "pycomp.compiler.run.ncnn:run"),
}


class MissingRuntime(CompileError):
    def __init__(self, message: str, hint: str) -> None:
        super().__init__(Diagnostic(message, hint=hint, code="missing-runtime"))


class RuntimeFailure(CompileError):
    """The runtime rejected the files, died, or gave arrays that do not fit the interface file."""

    def __init__(self, target: str, why: str) -> None:
        super().__init__(Diagnostic(f"{RUNTIMES[target].title} failed: {why}", code="runtime"))


def is_installed(target: str) -> bool:
    return find_spec(RUNTIMES[target].package) is not None


def require_runtime(target: str) -> None:
    if target not in RUNTIMES:
        hint = f"It can run these targets: {', '.join(RUNTIMES)}."
        raise MissingRuntime(f"pycomp knows no runtime for the target {target!r}", hint)
    if not is_installed(target):
        package = RUNTIMES[target].package
        message = f"running {target} files needs the package {package}"
        raise MissingRuntime(message, f"Install it with: pip install {package}")


def run_onnx(
    model: Path | bytes,
    inputs: Mapping[str, Array],
    outputs: Sequence[str] = (),
    *,
    runs: int = 1,
    folder: Path | None = None,
) -> Ran:
    """Run a model on onnxruntime, unoptimised. Gives all outputs unless some are named.

    For a model given as bytes, `folder` is where its external data lies.
    """
    feeds = [({"port": name}, np.asarray(array, order="C")) for name, array in inputs.items()]
    wanted = [{"port": name} for name in outputs]
    if isinstance(model, Path):
        return _submit("onnx", Job(model.absolute().parent, model.name, feeds, wanted, runs))
    return _submit("onnx", Job((folder or Path()).absolute(), "", feeds, wanted, runs, model))


def _read_interface(path: Path) -> Any:
    try:
        interface = json.loads(path.read_bytes())
    except OSError as error:
        message = f"cannot read {path}: {error.strerror}"
        raise CompileError(Diagnostic(message, code="unreadable")) from None
    if (version := interface.get("version")) != INTERFACE_VERSION:
        message = f"{path} has format {version}, and this pycomp reads {INTERFACE_VERSION}"
        raise CompileError(Diagnostic(message, hint="Upgrade pycomp.", code="unreadable"))
    return interface


def run_files(
    target: str, folder: Path, stem: str, inputs: Mapping[str, Array], runs: int = 1
) -> Ran:
    """Run what was compiled into `folder`. The outputs come in the graph's order."""
    require_runtime(target)
    if target == "onnx":
        return run_onnx(folder / f"{stem}.onnx", inputs, runs=runs)
    interface = _read_interface(folder / f"{stem}.{target}.io.json")
    sizes: dict[str, int] = {}
    for port in interface["inputs"]:
        _bind(port, inputs[port["name"]], sizes)
    feeds = [
        (port, _as_type(inputs[port["name"]], port["dtype"]).reshape(_sized(port["shape"], sizes)))
        for port in interface["inputs"]
        if port["port"] is not None
    ]
    ran = _submit(target, Job(folder.absolute(), stem, feeds, interface["outputs"], runs))
    pairs = zip(interface["outputs"], ran.outputs, strict=True)
    return ran._replace(outputs=[_as_onnx(target, port, array, sizes) for port, array in pairs])


def _bind(port: Port, array: Array, sizes: dict[str, int]) -> None:
    dims = port["onnx_shape"]
    for dim, size in zip(dims, array.shape, strict=False):
        if isinstance(dim, str):
            sizes.setdefault(dim, size)
    if _sized(dims, sizes) != array.shape:
        message = f"the input {port['name']!r} must have the shape {dims}, not {list(array.shape)}"
        raise CompileError(Diagnostic(message, code="shape"))


def _sized(dims: Iterable[int | str], sizes: Mapping[str, int]) -> tuple[int, ...]:
    return tuple(sizes.get(dim, -1) if isinstance(dim, str) else dim for dim in dims)


def _as_type(array: Array, name: str) -> Array:
    return np.array(dtypes.convert(np.asarray(array), dtypes.BY_NAME[name]), order="C")


def _as_onnx(target: str, port: Port, array: Array, sizes: Mapping[str, int]) -> Array:
    found = zip(reversed(port["shape"]), reversed(array.shape), strict=False)
    sizes = {dim: size for dim, size in found if isinstance(dim, str)} | dict(sizes)
    promised, dims = _sized(port["shape"], sizes), _sized(port["onnx_shape"], sizes)
    if dims.count(-1) > 1 and len(dims) == len(promised):  # the runtime knew more of the sizes
        dims = promised
    fits = dims.count(-1) == 1 or (-1 not in dims and math.prod(dims) == array.size)
    if not fits or [n for n in promised if abs(n) != 1] != [n for n in array.shape if n != 1]:
        why = f"the output {port['name']!r} has the shape {list(array.shape)}, not {port['shape']}"
        raise RuntimeFailure(target, why)
    return _as_type(array, port["onnx_dtype"]).reshape(dims)


class _Child:
    """A process that serves one runtime until this one ends."""

    def __init__(self) -> None:
        self.log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (closed with the process)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from pycomp.compiler.run.worker import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
        )

    def ask(self, function: str, job: Job) -> Ran | Exception:
        assert self.process.stdin and self.process.stdout
        self.log.truncate(0)
        watchdog = threading.Timer(TIMEOUT_SECONDS, self.process.kill)
        watchdog.start()
        try:
            pickle.dump((function, job), self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self.process.wait()
            late = watchdog.finished.wait(0.1)
            return RuntimeError(
                f"it took over {TIMEOUT_SECONDS} seconds" if late else f"it died (status {status})"
            )
        except BaseException:  # Ctrl-C: the answer would be taken for that of the next job
            self.close()
            raise
        finally:
            watchdog.cancel()

    def last_words(self) -> list[str]:
        self.log.seek(0)
        return self.log.read().decode(errors="replace").splitlines()[-_LOG_LINES:]

    def close(self) -> None:
        self.process.kill()
        with suppress(OSError), self.log, self.process:
            pass


_children: dict[str, _Child] = {}
_one_at_a_time = threading.Lock()


def _submit(target: str, job: Job) -> Ran:
    require_runtime(target)
    with _one_at_a_time:
        if (child := _children.get(target)) is None or child.process.poll() is not None:
            if child:
                child.close()
            child = _children[target] = _Child()
        reply = child.ask(RUNTIMES[target].run, job)
        if isinstance(reply, Unavailable):
            raise MissingRuntime(*reply.args)
        if isinstance(reply, Exception):
            raise RuntimeFailure(target, "\n  ".join([str(reply), *child.last_words()]))
        return reply


@atexit.register
def stop_runtimes() -> None:
    """End the child processes. The next run starts its own again."""
    while _children:
        _children.popitem()[1].close()
