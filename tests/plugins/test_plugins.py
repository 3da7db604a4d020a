"""Loading passes, dialects and rules by others, and showing where they fail."""

import sys
from textwrap import dedent

import onnx
import pytest

from tests.support import model, node
from tests.text.command import pycomp

PRELUDE = """\
from __future__ import annotations
from dataclasses import dataclass
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriteWalker, RewritePattern, op_type_rewrite_pattern
from pycomp.dialects import onnx
from pycomp.passes.decompose import decompose
from pycomp.passes.rewrite import RulePass, Rules
"""
LEAKY = """
@dataclass(frozen=True)
class MakeLeaky(ModulePass, RewritePattern):
    name = "make-leaky"
    alpha: float = 0.125

    def apply(self, ctx, op):
        PatternRewriteWalker(self).rewrite_module(op)

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: onnx.Relu, rewriter):
        rewriter.replace(op, onnx.LeakyRelu(op.input, alpha=self.alpha))
"""


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """Run pycomp on a Relu with a plugin of this code, and give its status and its two streams."""
    monkeypatch.chdir(tmp_path)
    onnx.save(model("y = Relu(x)", x="float[2,3]"), "m.onnx")

    def run(code, *options, source="m.onnx"):
        if code is not None:
            (tmp_path / "my plugin.py").write_text(PRELUDE + dedent(code))
            options = ("--plugin", "my plugin.py", *options)
        return pycomp(source, *options), *capsys.readouterr()

    return run


def test_a_plain_xdsl_pass_takes_options_and_runs_among_ours(run):
    status, out, _ = run(LEAKY, "--pipeline", "make-leaky{alpha=0.5},onnx-to-webnn")
    assert status == 0
    assert "webnn.leakyRelu(%arg0) {alpha = 0.5}" in out


def test_a_plugin_is_read_again_when_edited_and_is_gone_afterwards(run, tmp_path):
    assert "alpha = 0.125" in run(LEAKY, "--pipeline", "make-leaky")[1]
    assert "alpha = 0.375" in run(LEAKY.replace("125", "375"), "--pipeline", "make-leaky")[1]
    assert run(None, "--pipeline", "make-leaky")[0] != 0
    assert not (tmp_path / "__pycache__").exists()


def test_a_rule_overrides_ours_only_while_its_plugin_is_given(run):
    plugin = """
        from pycomp.dialects import webnn
        from pycomp.passes.to_webnn import Lowerer, lower
        mine = Rules(before=lower)

        @mine
        def relu(op: onnx.Relu, emit: Lowerer):
            return emit(webnn.Clamp(emit[op.input], min_value=0, max_value=77))
    """
    assert "max_value = 77" in run(plugin, "--pipeline", "onnx-to-webnn")[1]
    assert "webnn.relu" in run(None, "--pipeline", "onnx-to-webnn")[1]


def test_an_irdl_dialect_prints_and_reads_beside_ours(run, tmp_path):
    plugin = """
        @irdl_op_definition
        class Trace(IRDLOperation):
            name = "mine.trace"
            value = operand_def()
            same = result_def()

        Mine = Dialect("mine", [Trace])
        rules = Rules()

        @rules
        def trace(op: onnx.Relu, emit):
            return emit(Trace(operands=[op.input], result_types=[op.input.type]))

        class AddTraces(RulePass):
            name = "add-traces"
            rules = rules
    """
    printed = run(plugin, "--pipeline", "add-traces")[1]
    assert '"mine.trace"(%arg0) : (tensor<2x3xf32>) -> tensor<2x3xf32> loc("y"("Relu"))' in printed
    (tmp_path / "m.mlir").write_text(printed)
    assert run(plugin, source="m.mlir")[:2] == (0, printed)
    status, _, errors = run(None, source="m.mlir")
    assert status == 1
    assert "--plugin" in errors


RULE = """
rules = Rules()
@rules
def mine(op: onnx.Relu, emit: onnx.Builder):
    {}
class Mine(RulePass):
    name = "my-pass"
    rules = rules
"""


@pytest.mark.parametrize(
    ("code", "line", "words"),
    [
        ("def broken(:", "def broken(:", "SyntaxError"),
        ("import no_such_module", "import no_such_module", "ModuleNotFoundError"),
        (RULE.format("return op.inptu"), "return op.inptu", "my-pass"),
        (RULE.format("return emit.reshape(op.input, [7])"), "return emit.reshape", "my-pass"),
        (RULE.format("return emit.reshape(op.input, [6])"), "@rules", "gave float32[6]"),
        (RULE.format("return onnx.Neg(op.input)"), "@rules", "insert it with emit(...)"),
        (RULE.format("return True"), "@rules", "must return values, but gave True"),
        ("@decompose\ndef mine(op: onnx.Relu, emit): ...", "@decompose", "Rules(before="),
    ],
    ids=[
        "syntax",
        "import",
        "typo",
        "type rule",
        "wrong result",
        "an op",
        "no value",
        "our own set",
    ],
)
def test_an_error_shows_the_users_line(run, code, line, words):
    status, _, errors = run(code, "--pipeline", "my-pass")
    number = (PRELUDE + code).partition(line)[0].count("\n") + 1
    assert status == 1
    assert f"my plugin.py:{number}: {line}" in errors
    assert words in errors
    assert "Traceback" not in errors


def test_a_lowering_rule_that_forgets_to_lower_its_operand_is_told_so(run):
    plugin = """
        from pycomp.dialects import webnn
        from pycomp.passes.to_webnn import Lowerer, lower
        mine = Rules(before=lower)

        @mine
        def relu(op: onnx.Relu, emit: Lowerer):
            return emit(webnn.Relu(op.input))
    """
    status, _, errors = run(plugin, "--pipeline", "onnx-to-webnn")
    assert status == 1
    assert "write emit[operand]" in errors
    assert "my plugin.py:" in errors


def test_a_pass_without_its_rules_is_named(run):
    status, _, errors = run("class Mine(RulePass):\n    name = 'mine'", "--pipeline", "mine")
    assert status == 1
    assert "the pass mine needs `rules = ...`" in errors


@pytest.mark.parametrize("result", ["None", "self.x"])
def test_a_type_rule_must_return_a_type(run, result):
    onnx.save(node("com.example.Mine", "float[2]"), "m.onnx")
    plugin = f"""
        from pycomp.dialects.core import Value

        class Mine(onnx.OnnxOp):
            name = "example.Mine"
            domain = "com.example"
            x: Value

            def infer(self):
                return {result}
    """
    status, _, errors = run(plugin)
    assert status == 1
    assert "the infer() of example.Mine must return a type" in errors


def test_a_pass_that_breaks_the_program_is_named(run):
    plugin = """
        class Careless(ModulePass):
            name = "careless"

            def apply(self, ctx, op):
                next(each for each in op.walk() if isinstance(each, onnx.Relu)).detach()
    """
    status, _, errors = run(plugin, "--pipeline", "careless,onnx-to-ncnn")
    assert status == 1
    assert "careless" in errors


def test_a_missing_plugin_is_named(run):
    status, _, errors = run(None, "--plugin", "nowhere.py")
    assert status != 0
    assert "nowhere.py" in errors


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(code, entry_points):
        (info := tmp_path / "site/acme_passes-1.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Name: acme-passes\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(entry_points)
        (info.parent / "acme_passes.py").write_text(PRELUDE + code)
        monkeypatch.syspath_prepend(info.parent)

    yield install
    sys.modules.pop("acme_passes", None)


@pytest.mark.parametrize("options", [[], ["--plugin", "acme"]])
def test_an_installed_plugin_is_found_by_entry_point(run, install, options):
    install(LEAKY, "[pycomp.plugins]\nacme = acme_passes\n")
    assert "onnx.LeakyRelu" in run(None, *options, "--pipeline", "make-leaky")[1]


def test_the_passes_of_an_installed_xdsl_universe_are_found(run, install):
    universe = "from xdsl.universe import Universe\nALL = Universe(all_passes={%r: lambda: %s})"
    install(
        LEAKY + universe % ("make-leaky", "MakeLeaky"), "[xdsl.universe]\nacme = acme_passes:ALL"
    )
    assert "onnx.LeakyRelu" in run(None, "--pipeline", "make-leaky")[1]


def test_an_ordinary_conversion_loads_no_installed_plugin(run, install):
    install("raise RuntimeError('broken')", "[pycomp.plugins]\nacme = acme_passes\n")
    assert run(None, "--pipeline", "onnx-to-ncnn")[0] == 0
    status, _, errors = run(None, "--pipeline", "make-leaky")
    assert status == 1
    assert "the installed plugin acme failed" in errors


def test_installed_rules_replace_ours_only_on_request(run, install):
    rules = """
mine = Rules(before=lower)
@mine
def relu(op: onnx.Relu, emit: onnx.Builder):
    return emit(onnx.Softplus(op.input))
"""
    imports = "from pycomp.passes.to_webnn import lower"
    install(imports + rules + LEAKY, "[pycomp.plugins]\nacme = acme_passes\n")
    assert "webnn.relu" in run(None, "--pipeline", "cse,onnx-to-webnn")[1]
    assert "webnn.softplus" in run(None, "--plugin", "acme", "--pipeline", "onnx-to-webnn")[1]
