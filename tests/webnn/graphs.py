"""WebNN graphs written by hand, and a browser page that runs their files."""

import base64
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from xdsl.context import Context
from xdsl.dialects import func
from xdsl.ir import Block

from pycomp.dialects import webnn
from pycomp.dialects.core import Value, program, tensor
from pycomp.dialects.core.dtypes import BY_NAME
from pycomp.dialects.webnn.target import WebNN
from pycomp.passes.to_webnn import AdaptToBrowser
from pycomp.passes.to_webnn.shorthands import Builder

_RUN = """async ({url, feeds}) => {
  const module = await import(url);
  const model = await module.load({deviceType: 'cpu'});
  const arrays = {float32: Float32Array, float16: Float16Array, int32: Int32Array,
                  int8: Int8Array, uint8: Uint8Array};
  const results = await model.run(Object.fromEntries(module.inputs.map((port, index) =>
    [port.name, new arrays[port.dataType](Uint8Array.fromBase64(feeds[index]).buffer)])));
  model.destroy();
  return module.outputs.map((port) =>
    [new Uint8Array(results[port.name].buffer).toBase64(), port.dataType, port.shape]);
}"""


def random(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def graph(build: Callable, *arrays: np.ndarray, inputs=None, outputs=None):
    """The program that `build(emit, *inputs)` emits, for inputs like these arrays."""
    block = Block(arg_types=[tensor(BY_NAME[array.dtype.name], array.shape) for array in arrays])
    block.add_op(end := func.ReturnOp())
    results = build(Builder(end), *block.args)
    end.operands = [results] if isinstance(results, Value) else list(results)
    return program.make_program(
        block,
        inputs or [f"x{index}" for index in range(len(arrays))],
        outputs or [f"y{index}" for index in range(len(end.operands))],
    )


def adapted(module):
    context = Context()
    context.load_dialect(webnn.DIALECT)
    AdaptToBrowser().apply(context, module)
    WebNN().verify(module)
    return module


@dataclass
class Folder:
    path: Path
    stem: str = "model"

    def open(self, suffix: str):
        return (self.path / (self.stem + suffix)).open("w+b")


def write(module, folder: Path, stem: str = "model"):
    """Write the files without verifying the graph, so that a test can show the browser a fault."""
    return WebNN().write(module, Folder(folder, stem))


class Site:
    """A page with WebNN, served from the folder `root`."""

    def __init__(self, browser, root: Path, address: str) -> None:
        self.browser, self.root, self.address = browser, root, address
        self.page = None
        self.reopen()

    def reopen(self) -> None:
        if self.page:
            self.page.close()
        self.page = self.browser.new_page()
        self.page.goto(self.address)

    def url(self, path: Path) -> str:
        return f"{self.address}/{path.relative_to(self.root).as_posix()}"

    def run(self, folder: Path, *arrays: np.ndarray) -> list[np.ndarray]:
        feeds = [base64.b64encode(array.tobytes()).decode() for array in arrays]
        results = self.page.evaluate(_RUN, {"url": self.url(folder / "model.mjs"), "feeds": feeds})
        return [
            np.frombuffer(base64.b64decode(text), dtype).reshape(shape)
            for text, dtype, shape in results
        ]


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serve(browser, root: Path) -> Iterator[Site]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield Site(browser, root, f"http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()
