import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.webnn.graphs import Site


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A browser page that can fetch whatever a test writes to its `tmp_path`."""
    playwright = pytest.importorskip("playwright.sync_api")
    root = tmp_path_factory.getbasetemp()
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=root)) as server,
        playwright.sync_playwright() as driver,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = driver.chromium.launch(
            executable_path=os.environ["PYCOMP_BROWSER"],
            args=["--enable-features=WebMachineLearningNeuralNetwork"],
        )
        yield Site(browser, root, f"http://127.0.0.1:{server.server_port}")
        browser.close()
        server.shutdown()
