"""Running a WebNN module in a browser, which Playwright drives."""

import os
import re
import secrets
import shutil
import threading
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from playwright.sync_api import Browser, Error, Page, Playwright, sync_playwright

from pycomp.compiler.backend import Arrays, Feeds, Job, Ran, Unavailable

_FLAGS = ["--enable-features=WebMachineLearningNeuralNetwork"]
_INSTALLED = ("chrome", "msedge")
_GET_ONE = "Install Chrome or Edge, or set PYCOMP_BROWSER to a Chromium that has WebNN."
_MEDIA_TYPES = {"": "text/html", ".mjs": "text/javascript"}
_PROBE = "async () => { (await navigator.ml.createContext({deviceType: 'cpu'})).destroy(); }"
_RUN = Path(__file__).with_name("browser.js").read_text(encoding="utf-8")
_DECODE = Path(__file__).with_name("browser_decoder.js").read_text(encoding="utf-8")


def launch(playwright: Playwright) -> Browser:
    """The browser that `PYCOMP_BROWSER` names, or else the installed Chrome or Edge."""
    if path := os.environ.get("PYCOMP_BROWSER"):
        try:
            return playwright.chromium.launch(executable_path=path, args=_FLAGS)
        except Error as error:
            why = f"the browser {path} does not start: {error.message.splitlines()[0]}"
            raise Unavailable(why, "Set PYCOMP_BROWSER to the path of a Chromium.") from None
    for channel in _INSTALLED:
        with suppress(Error):
            return playwright.chromium.launch(channel=channel, args=_FLAGS)
    raise Unavailable("no browser was found", _GET_ONE)


class _Exchange(BaseHTTPRequestHandler):
    """Gives the page what is in `files`, and nothing else, and takes its results."""

    files: ClassVar[dict[str, Path | bytes]] = {}
    results: ClassVar[dict[str, bytes]] = {}

    def do_GET(self) -> None:
        if (content := self.files.get(self.path, b"" if self.path == "/" else None)) is None:
            self.send_error(404)
            return
        self.send_response(200)
        kind = _MEDIA_TYPES.get(Path(self.path).suffix, "application/octet-stream")
        self.send_header("Content-Type", kind)
        self.end_headers()
        with content.open("rb") if isinstance(content, Path) else BytesIO(content) as file:
            shutil.copyfileobj(file, self.wfile)

    def do_PUT(self) -> None:
        if self.path not in self.results:
            self.send_error(404)
            return
        self.results[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


@cache
def _address() -> str:
    """WebNN needs a secure page, which a local address counts as."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Exchange)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/"


@cache
def _playwright() -> Playwright:
    return sync_playwright().start()


@cache
def _page() -> tuple[Browser, Page]:
    browser = launch(_playwright())
    page = browser.new_page()
    page.goto(_address())
    try:
        page.evaluate(_PROBE)
    except Error:
        browser.close()
        raise Unavailable("the browser has no WebNN that runs graphs", _GET_ONE) from None
    return browser, page


def run(job: Job) -> Ran:
    browser, page = _page()
    base = f"/{secrets.token_hex()}"  # a page imports each URL only once
    _Exchange.files = {f"{base}/model{suffix}": job.file(suffix) for suffix in (".mjs", ".weights")}
    is_decoder = any("role" in port for port, _ in job.feeds)
    try:
        return (_run_decoder if is_decoder else _run_graph)(page, base, job)
    except Error as error:  # a graph can take the browser's GPU process down with it
        _page.cache_clear()
        browser.close()
        message = error.message.splitlines()[0]
        raise RuntimeError(re.sub(r"^\w+\.evaluate\w*: ", "", message)) from None


def _offer(base: str, feeds: Feeds, job: Job) -> None:
    """Let the page fetch these inputs, and send the job's outputs."""
    _Exchange.files |= {f"{base}/input{i}.bin": x.tobytes() for i, (_, x) in enumerate(feeds)}
    _Exchange.results = {f"{base}/output{index}.bin": b"" for index in range(len(job.outputs))}


def _run_graph(page: Page, base: str, job: Job) -> Ran:
    _offer(base, job.feeds, job)
    names = [port["port"] for port, _ in job.feeds]
    seconds, shapes = page.evaluate(_RUN, [base, names, dict(job.sizes), job.runs])
    outputs = [
        np.frombuffer(data, port["dtype"]).reshape(shape)
        for data, port, shape in zip(_Exchange.results.values(), job.outputs, shapes, strict=True)
    ]
    return Ran(outputs, seconds)


def _run_decoder(page: Page, base: str, job: Job) -> Ran:
    decoder, (logits,) = page.evaluate_handle(_DECODE, base), job.outputs

    def infer(feeds: Feeds) -> Arrays:
        _offer(base, feeds, job)
        ports = [port | {"shape": list(array.shape)} for port, array in feeds]
        decoder.evaluate("(decoder, ports) => decoder.step(ports)", ports)
        (data,) = _Exchange.results.values()
        return [np.frombuffer(data, np.float32).reshape(logits["shape"])]

    ran = job.in_turn(infer)
    decoder.evaluate("(decoder) => decoder.destroy()")
    return ran
