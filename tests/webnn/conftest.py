import pytest

from tests.webnn.graphs import serve


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    """A browser page that can fetch whatever a test writes to its `tmp_path`."""
    with serve(browser, tmp_path_factory.getbasetemp()) as served:
        yield served
