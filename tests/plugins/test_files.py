"""A plugin of several files, a package or a module. Each file runs once."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

import onnx
import pytest

import pycomp
from tests.plugins.test_examples import EXAMPLES
from tests.support import node, op_names

OP = """
from pycomp.dialects import onnx
from pycomp.dialects.core import Value

class Twice(onnx.OnnxOp):
    name = "acme.Twice"
    domain = "com.acme"
    x: Value
    def infer(self):
        return self.x.type
print("ran the ops")
"""
RULE = """
from pycomp.dialects import onnx
from pycomp.passes.decompose import decompose
from pycomp.passes.rewrite import Rules
{}
rules = Rules(before=decompose)
@rules
def twice(op: {}, emit: onnx.Builder):
    return emit.mul(op.x, 2)
"""
MODEL = node("com.acme.Twice", "float[2]")
MODEL.graph.output[0].type.CopyFrom(MODEL.graph.input[0].type)


def doubled(plugins):
    module = pycomp.load(MODEL, plugins=plugins)
    assert op_names(module) == ["acme.Twice"]
    return pycomp.run(module, [[1.0, 2.0]], plugins=plugins).popitem()[1].tolist()


@pytest.mark.parametrize(
    ("line", "op"), [("from acme_ops import Twice", "Twice"), ("import acme_ops", "acme_ops.Twice")]
)
def test_files_import_each_other_and_each_runs_once(folder, capsys, line, op):
    ops, rules = folder("in/acme_ops.py", OP), folder("in/acme_rules.py", RULE.format(line, op))
    for plugins in ([rules], [ops, rules], [rules, ops, rules.absolute()]):
        assert doubled(plugins) == [2, 4]
    assert capsys.readouterr().out == "ran the ops\n"
    assert pycomp.load_plugins(rules).onnx_ops == [importlib.import_module("acme_ops").Twice]


def test_a_file_that_was_imported_first_is_not_run_again(folder, monkeypatch):
    path = folder("acme_ops.py", OP)
    monkeypatch.syspath_prepend(Path.cwd())
    module = importlib.import_module("acme_ops")
    for plugin in (path, module, "acme_ops"):
        assert pycomp.load_plugins(plugin).onnx_ops == [module.Twice]


@pytest.mark.parametrize("name", ["acme", "json", "acme-1.0"])
def test_a_package_of_any_name(folder, name):
    folder(f"{name}/__init__.py", "from . import rules")
    folder(f"{name}/ops.py", OP)
    folder(f"{name}/rules.py", RULE.format("from .ops import Twice", "Twice"))
    assert doubled(name) == doubled(f"{name}/__init__.py") == [2, 4]


def test_a_package_that_imports_nothing_gets_a_warning(folder):
    folder("acme/__init__.py", "")
    folder("acme/ops.py", OP)
    with pytest.warns(pycomp.CompileWarning, match="acme defines no pass"):
        pycomp.load_plugins("acme")


def test_one_file_of_a_package(folder):
    folder("acme/__init__.py", "")
    folder("acme/ops.py", OP)
    assert doubled(folder("acme/rules.py", RULE.format("from .ops import *", "Twice"))) == [2, 4]


def test_a_module_that_has_no_file(monkeypatch):
    monkeypatch.setitem(sys.modules, "made_up", module := ModuleType("made_up"))
    exec(OP + RULE.format("", "Twice"), vars(module))
    assert doubled(module) == [2, 4]


def test_two_files_share_a_dialect_but_not_an_op(folder):
    first, second = folder("first.py", OP), folder("second.py", OP.replace("Twice", "Thrice"))
    (dialect,) = pycomp.load_plugins([first, second]).dialects
    assert [op.name for op in dialect.operations] == ["acme.Twice", "acme.Thrice"]
    with pytest.raises(pycomp.CompileError, match=r"'acme\.Twice' is defined twice"):
        pycomp.load_plugins([first, folder("third.py", OP)])


def test_two_folders_keep_their_own_files_of_one_name(folder):
    for name in "ab":
        folder(f"{name}/acme_ops.py", OP.replace("com.acme", name))
        folder(f"{name}/acme_main.py", "from acme_ops import Twice")
    a, b, again = (pycomp.load_plugins(f"{name}/acme_main.py").onnx_ops[0] for name in "aba")
    assert (a.domain, b.domain, again) == ("a", "b", a)


def test_an_edit_of_an_imported_file_is_seen(folder):
    main = folder("acme_main.py", "from acme_ops import Twice")
    for domain in ("com.one", "com.two"):
        folder("acme_ops.py", OP.replace("com.acme", domain))
        assert pycomp.load_plugins(main).onnx_ops[0].domain == domain


def test_a_plugin_named_as_a_library_hides_nothing(folder):
    assert pycomp.load_plugins(folder("onnx.py", OP)).onnx_ops
    assert importlib.import_module("onnx") is onnx


@pytest.mark.parametrize("line", ["1 / 0", "def broken(:"])
def test_an_error_in_an_imported_file_shows_its_line(folder, line):
    folder("acme_ops.py", line)
    with pytest.raises(pycomp.CompileError) as refusal:
        pycomp.load_plugins(folder("acme_main.py", "import acme_ops"))
    assert f"acme_ops.py:1: {line}" in str(refusal.value)


def test_the_runner_of_a_package_is_found_in_its_own_process(folder, command):
    folder("acme/__init__.py", "from .target import BACKEND")
    folder("acme/target.py", (EXAMPLES / "numpy_target.py").read_text())
    onnx.save(node("Relu", "float[2]"), "m.onnx")
    status, said = command("m.onnx", "--plugin=acme", "-p", "onnx-to-script", "-o", "o", "--check")
    assert status == 0, said
