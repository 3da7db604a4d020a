import onnx
import pytest
from onnx import helper

from pycomp.compiler import view
from tests.support import assemble, compiled, model, random

BLOCK = model(
    "[first] h = Conv<pads=[1,1,1,1]>(x, w) [squash] g = Softsign(h) [join] y = Add(g, x)",
    x="float[1,2,5,5]",
    w=random(2, 2, 3, 3),
)


@pytest.fixture
def show(browser, tmp_path):
    """Open the page for some modules, with no network. Any error in it fails the test."""
    page, errors = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: errors.append(error.message))

    def open_page(*modules, title="model"):
        pictures = [view.picture(module, f"side {index}") for index, module in enumerate(modules)]
        (path := tmp_path / "graph.html").write_text(view.page(title, pictures), encoding="utf-8")
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]", timeout=120_000)
        return page

    yield open_page
    page.close()
    assert errors == []


def is_in_sight(page, selector: str) -> bool:
    box, pane = page.locator(selector).bounding_box(), page.locator("section").first.bounding_box()
    return box is not None and pane["y"] < box["y"] < pane["y"] + pane["height"]


def test_ops_are_boxes_and_edges_have_shapes(show):
    page = show(compiled(BLOCK))
    assert page.locator(".title").all_text_contents() == ["x", "Conv", "Softsign", "Add", "y"]
    assert (
        page.locator(".sizes").all_text_contents() == ["\N{MULTIPLICATION SIGN}".join("1255")] * 5
    )


def test_a_click_shows_attributes_and_the_onnx_node(show):
    page = show(compiled(BLOCK))
    page.locator(".box", has_text="Conv").click()
    details = page.inner_text("aside")
    assert all(each in details for each in ("first", "[1, 1, 1, 1]", "float32[2, 2, 3, 3]"))


def test_a_click_marks_what_the_node_was_lowered_to(show):
    page = show(compiled(BLOCK), compiled(BLOCK, "onnx-to-webnn"))
    left, right = page.locator("section").all()
    left.locator(".box", has_text="Softsign").click()
    marked = right.locator(".related .title").all_text_contents()
    assert "softsign" in marked
    assert "conv2d" not in marked


def test_dragging_pans_and_the_buttons_zoom(show):
    page = show(compiled(BLOCK))
    conv = page.locator(".box", has_text="Conv")
    before = conv.bounding_box()
    page.mouse.move(50, 400)
    page.mouse.down()
    page.mouse.move(150, 400)
    page.mouse.up()
    assert conv.bounding_box()["x"] == pytest.approx(before["x"] + 100, abs=1)
    page.click("[data-action=in]")
    assert conv.bounding_box()["width"] > before["width"]


def test_the_ops_of_subgraphs_are_shown(show):
    body = """y = If(c) <then_branch = a () => (float[2] t) { t = Abs(x) },
                         else_branch = b () => (float[2] e) { e = Neg(x) }>"""
    page = show(compiled(model(body, x="float[2]", c="bool")))
    assert {"Abs", "Neg"} <= set(page.locator(".inside .title").all_text_contents())


def test_names_stay_text(show):
    name = '</script><img src=x onerror="throw 1">\n__proto__ $data <!--'
    proto = onnx.ModelProto.FromString(BLOCK.SerializeToString())
    proto.graph.node[2].name = proto.graph.node[2].output[0] = proto.graph.output[0].name = name
    page = show(compiled(proto), title=name)
    page.fill("#search", "onerror")
    assert name in page.text_content("aside")
    assert (page.text_content("h1"), page.locator("img").count()) == (name, 0)


def test_search_reaches_the_far_end_of_5000_nodes(show):
    nodes = [
        helper.make_node("Add", [f"v{i}", "mask" if i % 10 else f"v{max(i - 7, 0)}"], [f"v{i + 1}"])
        for i in range(5000)
    ]
    page = show(compiled(assemble(nodes, {"v0": "float[2]", "mask": "float[2]"}, (), 21)))
    page.fill("#search", "v4990")
    assert is_in_sight(page, ".selected")
    assert not page.locator(".box.input").first.is_visible()
