"""Rules of the design that import-linter cannot state."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from xdsl.ir import Block, Operation, OpResult, Region
from xdsl.parser import Parser
from xdsl.printer import Printer

ROOT = Path(__file__).parents[1]
TARGET = re.compile("webnn|ngraph|ncnn|openvino|browser", re.IGNORECASE)
MAY_NAME_A_TARGET = re.compile(
    r"compiler/(plugins/built_in|run/(browser|ncnn|openvino)|formats/(table|webnn_graph/.*))\.py"
)


def sources(*floors):
    for path in (path for floor in floors for path in (ROOT / floor).rglob("*.py")):
        yield path.relative_to(ROOT).as_posix(), ast.parse(path.read_bytes())


def words_of(node):
    """The names and strings of code, without docstrings and the command line's help."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if not is_docstring and not (isinstance(node, ast.keyword) and node.arg == "help"):
        yield from (value for _, value in ast.iter_fields(node) if isinstance(value, str))
        for child in ast.iter_child_nodes(node):
            yield from words_of(child)


def test_the_compiler_names_a_target_only_in_its_registration_runner_and_formats():
    named = {name for name, tree in sources("compiler") if any(map(TARGET.search, words_of(tree)))}
    assert "compiler/plugins/built_in.py" in named
    assert [name for name in named if not MAY_NAME_A_TARGET.fullmatch(name)] == []


def test_one_module_uses_the_private_parts_of_xdsl():
    kinds = [
        base
        for kind in (Operation, Block, Region, OpResult, Parser, Printer)
        for base in kind.__mro__
    ]
    members = {
        name for kind in kinds for name in (*vars(kind), *vars(kind).get("__annotations__", ()))
    }
    private = {name for name in members if re.fullmatch("_[a-z].*", name)}

    def reaches_in(node):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("xdsl"):
            return any(alias.name.startswith("_") for alias in node.names)
        is_others = isinstance(node, ast.Attribute) and getattr(node.value, "id", "") != "self"
        return is_others and node.attr in private

    trees = sources("compiler", "passes", "dialects")
    users = [name for name, tree in trees if any(map(reaches_in, ast.walk(tree)))]
    assert users == ["dialects/core/xdsl_internals.py"]


def test_no_module_imports_a_package_that_imports_it():
    """The contract against circles compares siblings only."""
    grimp = pytest.importorskip("grimp")
    graph = grimp.build_graph("pycomp", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "pycomp.compiler.api" in list(TopologicalSorter(imports).static_order())


@pytest.mark.parametrize("floor", ["compiler", "passes", "dialects"])
def test_the_architecture_names_each_part_of_a_floor(floor):
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    table = page.split(f"| `{floor}/` |")[1].split("\n\n")[0]
    first_column = "".join(row.split("|")[1] for row in table.splitlines()[1:])
    parts = {f"{path.parent.name}/" for path in (ROOT / floor).glob("*/__init__.py")}
    parts |= {path.name for path in (ROOT / floor).glob("[!_]*.py")}
    assert set(re.findall("`(.*?)`", first_column)) == parts


def test_the_readme_links_every_page():
    linked = re.findall(r"\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert set(linked) == {path.name for path in (ROOT / "docs").glob("*.md")}
