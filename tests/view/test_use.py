"""The page that the command writes, used by mouse, by keyboard and on a phone."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

from tests.support import assemble, model, random

PHONE = {"viewport": {"width": 375, "height": 600}, "has_touch": True, "is_mobile": True}
BLOCK = model(
    """[first] hidden = Conv<pads=[1,1,1,1]>(x, kernel) [act] g = Relu(hidden)
       [left] l = Sin(g) [right] r = Cos(g) [join] y = Add(l, r)""",
    x="float[1,2,5,5]",
    kernel=random(2, 2, 3, 3),
)
ATTENTION = model(
    """t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(q, t) d = Mul(s, scale)
       p = Softmax(d) y = MatMul(p, v)""",
    q="float[1,2,6,4]",
    k="float[1,2,6,4]",
    v="float[1,2,6,4]",
    scale=np.float32(0.5),
)


@pytest.fixture
def view(browser, pycomp_command):
    """Run `pycomp view` and open its page, with no network. Any error in it fails the test."""
    errors = []

    def open_page(proto, pipeline="", *, device=None, script=None):
        pycomp_command("view", proto, "-p", pipeline, "-o", "graph.html")
        page = pages.enter_context(browser.new_page(offline=True, **device or {}))
        page.on("pageerror", lambda error: errors.append(error.message))
        if script:
            page.add_init_script(script)
        page.goto(Path("graph.html").resolve().as_uri())
        if not script:
            page.wait_for_selector("body[data-ready]")
        return page

    with ExitStack() as pages:
        yield open_page
    assert errors == []


def box(page, title):
    return page.locator(".box").filter(has=page.get_by_text(title, exact=True)).first


def selected(page):
    return page.text_content(".selected .title")


def is_in_sight(locator) -> bool:
    """Whether its middle is on the screen with nothing over it."""
    return locator.evaluate("""element => {
        const { x, y, width, height } = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }""")


@pytest.mark.parametrize(
    ("proto", "node", "layer", "sibling"),
    [(BLOCK, "Relu", "Convolution", "Conv"), (ATTENTION, "Softmax", "SDPA", "MatMul")],
    ids=["relu", "softmax"],
)
def test_a_fused_node_leads_to_the_layer_that_took_it_in_and_back(
    view, proto, node, layer, sibling
):
    page = view(proto, "onnx-to-ncnn")
    left, right = page.locator("section").all()
    box(page, node).click()
    assert layer in right.locator(".related .title").all_text_contents()
    assert page.locator("aside dl:last-child a").first.inner_text() == layer
    box(page, layer).click()
    assert {node, sibling} <= set(left.locator(".related .title").all_text_contents())


def test_an_input_layer_leads_to_its_port(view):
    page = view(BLOCK, "onnx-to-ncnn")
    box(page, "Input").click()
    assert page.locator("section").first.locator(".related .title").all_text_contents() == ["x"]


def test_refused_nodes_are_marked_with_their_reasons(view):
    page = view(model("e = Exp(x) [odd] y = NonZero(e)", x="float[2]"), "onnx-to-webnn")
    assert page.locator(".refused .title").all_text_contents() == ["NonZero"]
    reason = page.text_content("aside .reason")
    assert "webnn" in reason.lower()
    assert "".join(page.locator(".refused .reason").all_text_contents()).split()[0] in reason
    page.get_by_role("link", name="NonZero").click()
    assert (selected(page), page.text_content("aside .reason")) == ("NonZero", reason)


def test_keys_pan_and_zoom(view):
    page = view(BLOCK)
    while not page.evaluate("document.activeElement.matches('section > svg')"):
        page.keyboard.press("Tab")
    before = box(page, "Conv").bounding_box()
    page.keyboard.press("ArrowRight")
    assert box(page, "Conv").bounding_box()["x"] < before["x"] - 20
    page.keyboard.press("+")
    assert box(page, "Conv").bounding_box()["width"] > before["width"]
    page.keyboard.press("Home")
    assert box(page, "Conv").bounding_box() == before


def test_keys_step_along_edges(view):
    page = view(BLOCK)
    page.focus("section > svg")
    page.keyboard.press("0")
    page.keyboard.press("Enter")
    visited = []
    for key in ["Up"] * 5 + ["Down"] * 3 + ["Right", "Down", "Down", "Down"]:
        page.keyboard.press(f"Arrow{key}")
        visited.append(selected(page))
    assert visited[4:] == ["x", "Conv", "Relu", "Sin", "Cos", "Add", "y", "y"]
    page.get_by_role("link", name="Add").press("Enter")
    page.keyboard.press("ArrowUp")
    assert selected(page) == "Sin"
    page.keyboard.press("Escape")
    assert page.is_hidden("aside")


def test_on_a_phone_the_panel_leaves_room_and_closes(view):
    page = view(BLOCK, "onnx-to-ncnn", device=PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    box(page, "Add").tap()
    page.wait_for_selector("aside")
    assert is_in_sight(box(page, "Add"))
    page.get_by_role("button", name="Fit").tap()
    assert all(is_in_sight(box(page, title)) for title in ("x", "Conv", "y"))
    page.get_by_role("button", name="Close").tap()
    page.wait_for_selector("aside", state="hidden")
    page.get_by_role("button", name="After onnx-to-ncnn").tap()
    page.wait_for_selector(".behind:first-child", state="attached")
    assert is_in_sight(box(page, "BinaryOp"))


def test_one_finger_pans_and_two_zoom(view):
    page = view(BLOCK, device=PHONE)
    screen = page.context.new_cdp_session(page)

    def gesture(start, end):
        for kind, places in ("touchStart", start), ("touchMove", end), ("touchEnd", []):
            points = [{"x": x, "y": 500, "id": index} for index, x in enumerate(places)]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        return box(page, "Conv").bounding_box()

    before = box(page, "Conv").bounding_box()
    assert gesture([100], [160])["x"] == pytest.approx(before["x"] + 60, abs=1)
    assert gesture([150, 230], [110, 270])["width"] == pytest.approx(2 * before["width"], rel=0.05)
    assert page.is_hidden("aside")


@pytest.mark.parametrize(("words", "title"), [("hidden", "Conv"), ("kernel", "Conv"), ("y", "y")])
def test_search_finds_values_weights_and_outputs(view, words, title):
    page = view(BLOCK)
    page.fill("#search", words)
    assert selected(page) == title


def test_search_works_while_the_page_is_drawing(view):
    nodes = [helper.make_node("Sin", [f"v{i}"], [f"v{i + 1}"], f"n{i}") for i in range(600)]
    hold = "window.held = []; window.later = setTimeout; setTimeout = (step) => held.push(step)"
    page = view(assemble(nodes, {"v0": "float[2]"}, (), 21), script=hold)
    page.fill("#search", "v590")
    assert (page.locator(".selected").count(), "n589" in page.inner_text("aside")) == (0, True)
    page.evaluate("() => { window.setTimeout = later; held.forEach((step) => step()); }")
    page.wait_for_selector("body[data-ready]")
    assert is_in_sight(page.locator(".selected.found"))


def test_read_by_names_every_reader(view):
    nodes = [helper.make_node("Add", [f"v{i}", "v0"], [f"v{i + 1}"], f"n{i}") for i in range(70)]
    page = view(assemble(nodes, {"v0": "float[2]"}, (), 21))
    page.fill("#search", "v0")
    readers = page.locator("h3:text-is('Read by') + dl dd").all_text_contents()
    assert readers == [f"n{i}" for i in range(70)]


def test_a_cut_label_shows_whole_on_hover(view):
    page = view(model("y = Exp(x)", x="float[a_very_long_name,2]"))
    assert "a_very_long_name" not in page.text_content(".sizes")
    page.locator(".sizes").first.hover()
    assert "a_very_long_name" in page.get_by_role("tooltip").inner_text()
    page.hover("h1")
    assert page.is_hidden("#tooltip")
