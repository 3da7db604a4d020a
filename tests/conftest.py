import pytest

pytest.register_assert_rewrite("tests.support")


@pytest.fixture(scope="module")
def browser():
    """A Playwright browser with WebNN, for tests that drive a page themselves."""
    from tests.support import needs

    with needs("webnn"):
        from playwright.sync_api import sync_playwright

        from pycomp.compiler.check.browser import launch

        with sync_playwright() as playwright:
            yield launch(playwright)
