import pytest

pytest.register_assert_rewrite("tests.support")


@pytest.fixture(scope="module")
def browser():
    """A Playwright browser with WebNN, for tests that drive a page themselves."""
    from tests.support import needs

    with needs("webnn"):
        from playwright.sync_api import sync_playwright

        from pycomp.compiler.run.browser import launch

        with sync_playwright() as playwright:
            yield launch(playwright)


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    """A browser page that can fetch whatever a test writes to its `tmp_path`."""
    from tests.webnn.graphs import serve

    with serve(browser, tmp_path_factory.getbasetemp()) as served:
        yield served


@pytest.fixture
def pycomp_command(tmp_path, capsys, monkeypatch):
    """Run a command line in `tmp_path`. Gives its status, standard output and standard error.

    A `ModelProto` among the arguments is saved as model.onnx first.
    """
    from pycomp.compiler.cli import main

    def word(argument) -> str:
        if not hasattr(argument, "SerializeToString"):
            return str(argument)
        (tmp_path / "model.onnx").write_bytes(argument.SerializeToString())
        return "model.onnx"

    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(list(map(word, arguments))), *capsys.readouterr())
