"""WebNN's peer: onnxruntime-web with its WebNN provider, in the browser that runs ours."""

import base64
import subprocess
import tarfile
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx

from benchmarks.case import Failure
from benchmarks.converters import Contender
from pycomp.compiler.backend import Ran
from tests.chromium import CACHE

VERSION = "1.31.1"
_TIMEOUT_SECONDS = 120
_RUN = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


class OrtWeb(Contender):
    title = "onnxruntime-web"

    def prepare(self) -> None:
        """Its sizes are fixed: with an open one, it would fall back to WebAssembly."""
        model = onnx.load(self.case.path)
        for info in model.graph.input:
            if shape := self.case.shapes.get(info.name):
                for dim, size in zip(info.type.tensor_type.shape.dim, shape, strict=True):
                    dim.dim_value = size
        onnx.save(model, self.folder / "model.onnx", save_as_external_data=True, location="weights")
        (self.folder / "weights").touch()
        (self.folder / "dist").symlink_to(_distribution())
        for index, array in enumerate(self.case.inputs.values()):
            array.tofile(self.folder / f"input{index}")

    def run(self, times: int) -> Ran:
        from playwright.sync_api import Error, sync_playwright

        from pycomp.compiler.run.browser import launch

        inputs = [
            {"name": name, "url": f"/input{i}", "dtype": array.dtype.name, "shape": [*array.shape]}
            for i, (name, array) in enumerate(self.case.inputs.items())
        ]
        with _served(self.folder) as address, sync_playwright() as playwright:
            page = launch(playwright).new_page()
            page.goto(address)
            job = {"inputs": inputs, "times": times}
            try:  # unlike `evaluate`, this gives up on a page that never answers
                ran = page.wait_for_function(_RUN, arg=job, timeout=1e3 * _TIMEOUT_SECONDS)
                texts, seconds = ran.json_value()
            except Error as error:
                raise Failure("does not run", error.message) from None
        arrays = (
            np.frombuffer(base64.b64decode(text), like.dtype).reshape(like.shape)
            for text, like in zip(texts, self.case.expected, strict=True)
        )
        return Ran(list(arrays), seconds)


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def _served(folder: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def _distribution() -> Path:
    if not (folder := CACHE / f"onnxruntime-web-{VERSION}").exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            command = ["npm", "pack", "--silent", f"onnxruntime-web@{VERSION}"]
            name = subprocess.check_output(command, cwd=scratch, text=True).strip()
            with tarfile.open(Path(scratch, name)) as package:
                package.extractall(scratch, filter="data")
            Path(scratch, "package", "dist").rename(folder)
    return folder
