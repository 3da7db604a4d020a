"""The example application, used with a mouse."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from pycomp.compiler import api
from tests.support import assert_close, compiled, run

EXAMPLE = Path(__file__).parents[2] / "examples/digits"


def arc(x, y, width, height, start, stop):
    angles = np.radians(np.linspace(start, stop, 24))
    return list(zip(x + width * np.cos(angles), y + height * np.sin(angles), strict=True))


STROKES = {
    "0": [arc(140, 140, 60, 95, 0, 360)],
    "3": [arc(130, 92, 55, 46, -160, 90) + arc(130, 188, 64, 50, -90, 160)],
    "4": [[(110, 40), (70, 160), (220, 155)], [(185, 50), (170, 250)]],
    "7": [[(30, 30), (130, 30), (70, 170)]],
}


@pytest.fixture(scope="module")
def digits():
    return compiled(EXAMPLE / "digits.onnx", "onnx-to-webnn")


def draw(page, strokes):
    corner = page.locator("canvas").bounding_box()
    for stroke in strokes:
        for index, (x, y) in enumerate(stroke):
            page.mouse.move(corner["x"] + x, corner["y"] + y)
            if index == 0:
                page.mouse.down()
        page.mouse.up()


def test_the_sample_gives_the_expected_answer(digits):
    with np.load(EXAMPLE / "sample.npz") as sample, np.load(EXAMPLE / "expected.npz") as expected:
        assert_close(run(digits, dict(sample), "webnn"), [expected["probabilities"]])


def test_drawn_digits_are_read(digits, site, tmp_path):
    from playwright.sync_api import expect

    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    api.write(digits, tmp_path / "out", stem="digits")
    site.page.goto(site.url(tmp_path / "index.html"))
    expect(site.page.locator("#status")).to_contain_text("Compiled by pycomp")
    for digit, strokes in STROKES.items():
        site.page.get_by_role("button", name="Clear").click()
        expect(site.page.locator("#answer")).to_have_text("")
        draw(site.page, strokes)
        expect(site.page.locator("#answer")).to_have_text(digit)


def assert_says(page, address, *phrases):
    from playwright.sync_api import expect

    page.goto(address)
    for phrase in phrases:
        expect(page.locator("#status, #remedy").filter(has_text=phrase)).to_be_visible()


def test_opened_as_a_file_it_asks_for_a_server(site):
    assert_says(site.page, (EXAMPLE / "index.html").as_uri(), "web server", "python -m http.server")


def test_before_compiling_it_gives_the_command(site, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("out"))
    command = "pycomp digits.onnx --pipeline onnx-to-webnn -o out"
    assert_says(site.page, site.url(tmp_path / "index.html"), "not compiled", command)


@pytest.mark.parametrize(
    "lack",
    [
        "delete Navigator.prototype.ml",
        "ML.prototype.createContext = () => Promise.reject(new DOMException('no back end'))",
    ],
)
def test_without_webnn_it_names_a_browser(digits, site, tmp_path, lack):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    api.write(digits, tmp_path / "out", stem="digits")
    with site.browser.new_page() as page:
        page.add_init_script(lack)
        assert_says(page, site.url(tmp_path / "index.html"), "Google Chrome", "chrome://flags")
