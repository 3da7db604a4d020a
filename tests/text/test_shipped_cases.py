"""`pycomp.testing`'s files of cases, as a plugin's author uses them."""

import subprocess
import sys

import pytest

import pycomp
from pycomp.testing import assert_round_trips, read_cases, run_cases
from tests.support import model, random

PROGRAM = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %a = onnx.Relu(%x) : tensor<2xf32>
  %y = onnx.Tanh(%a) : tensor<2xf32>
  return %y : tensor<2xf32>
}
"""
PLUGIN = """
from pycomp.dialects import onnx
from pycomp.dialects.core import Value
from pycomp.passes.rewrite import RulePass, Rules

class Squash(onnx.OnnxOp):
    name = "acme.Squash"
    domain = "com.acme"
    x: Value
    def infer(self):
        return self.x.type

class UseSquash(RulePass):
    name = "use-squash"
    rules = Rules()

@UseSquash.rules
def squash(op: onnx.Tanh, emit: onnx.Builder):
    return emit(Squash(op.input))
"""


@pytest.fixture
def cases(tmp_path):
    def write(*texts, name="test_acme.mlir"):
        (tmp_path / "acme.py").write_text(PLUGIN)
        (path := tmp_path / name).write_text("// -----\n".join(texts))
        return path

    return write


def directives(*lines):
    return "".join(f"// {line}\n" for line in lines) + PROGRAM


@pytest.mark.parametrize(
    "text",
    [
        directives("CHECK: %[[A:.*]] = onnx.Relu", "CHECK-NEXT: onnx.Tanh(%[[A]])"),
        directives(
            "ERROR paths: none", "CHECK-DAG: Tanh", "CHECK-DAG: Relu", "TODO: more", "NOTE: less"
        ),
        directives("RUN: use-squash --plugin acme.py", "CHECK: acme.Squash", "CHECK-NOT: Tanh"),
        directives("RUN: cse", "RUN: onnx-to-ncnn --print-op-generic", 'CHECK: "ncnn.TanH"'),
        directives("RUN: cse --weights fp16", "WARNING: --weights has no effect"),
        directives("RUN: onnx-to-nowhere", "ERROR: no pass or pipeline {{.*}}nowhere"),
        directives("ERROR: test_acme.mlir:4:18: %b is not defined").replace("(%a)", "(%b)"),
        "\ufeff" + directives("CHECK: Relu", "CHECK-NEXT: Tanh").replace("\n", "\r\n"),
    ],
    ids=range(8),
)
def test_a_right_case_passes(cases, text):
    (case,) = read_cases(cases(text))
    assert case.run()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (directives("CHECK: Tanh", "CHECK: Relu"), "test_acme.mlir:8: error: Couldn't match"),
        (directives("CHECK: Relu", "CHECK-NEXT: return"), "Couldn't match"),
        (directives("CHECK: Relu", "CHECK-NOT: Tanh"), "excluded string"),
        (directives("CHECK-NOT: Tanh"), "excluded string"),
        (directives("RUN: nowhere", "ERROR-NOT: rest."), "excluded string"),
        (directives("CHECK-NXT: Tanh"), "test_acme.mlir:7: there is no directive 'CHECK-NXT'"),
        (directives("CHEK: Tanh"), "there is no directive 'CHEK'"),
        (directives("CHECK NOT: Tanh"), "there is no directive"),
        (directives("CHECK : Sigmoid"), "there is no directive"),
        (directives("CHECK: Relu", "CHECK-NOT Tanh"), "CHECK-NOT needs a colon"),
        (directives("RUN: cse"), "a RUN needs a CHECK"),
        (directives("RUN: cse --chek", "CHECK: Relu"), "cannot take --chek"),
        (directives("RUN: cse --weights", "CHECK: Relu"), "cannot read a RUN line"),
        (directives("RUN: nowhere", "CHECK: Relu"), "the case is refused"),
        (directives("RUN: nowhere", "ERROR: other words"), "Couldn't match"),
        (directives("ERROR: Relu"), "should be refused"),
        (directives("WARNING: Relu"), "Couldn't match"),
        (directives("RUN: nowhere", "ERROR: nowhere", "CHECK: Relu"), "prints nothing"),
        ("// CHECK: Relu\n", "have no program"),
    ],
    ids=range(19),
)
def test_a_wrong_case_fails(cases, text, words):
    with pytest.raises(AssertionError) as caught:
        run_cases(cases(PROGRAM, text))
    assert words in str(caught.value)


def test_a_file_without_cases_fails(cases):
    with pytest.raises(AssertionError, match="holds no case"):
        run_cases(cases("// RUN: cse\n"))


def test_plugins_may_be_given_by_the_caller(cases, tmp_path):
    path = cases(directives("RUN: use-squash", "CHECK: acme.Squash"))
    run_cases(path, plugins=tmp_path / "acme.py")
    with pytest.raises(AssertionError, match="use-squash"):
        run_cases(path)


def test_a_round_trip_finds_the_weights_and_a_broken_program(tmp_path):
    proto = model("y = MatMul(x, w)", x="float[1,64]", w=random(64, 64))
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    assert_round_trips(module := pycomp.load(tmp_path / "m.onnx"))
    module.body.block.first_op.body.block.last_op.detach()
    with pytest.raises(AssertionError, match="cannot be read"):
        assert_round_trips(module)


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-p", "pycomp.pytest_plugin", "-v", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def test_pytest_collects_the_cases(cases, tmp_path):
    shared = "// RUN: use-squash --plugin acme.py\n"
    cases(shared, directives("Squashes", "CHECK: acme.Squash"), directives("CHECK: Tanh"))
    cases(directives("Named", "CHECK: Relu"), name="named.mlir")
    cases("no test", name="data.mlir")
    cases("// RUN: mlir-opt %s | FileCheck %s\n", name="test_for_lit.mlir")
    said = run_pytest(tmp_path)
    assert "test_acme.mlir::Squashes PASSED" in said
    assert "test_acme.mlir::line 11 FAILED" in said
    assert 'test_acme.mlir:11: error: Couldn\'t match "Tanh"' in said
    assert "1 failed, 1 passed" in said
    assert "named.mlir::Named PASSED" in run_pytest(tmp_path, "named.mlir")


def test_other_test_runs_import_nothing_of_the_compiler(tmp_path):
    check = "assert not {'xdsl', 'numpy', 'filecheck', 'pycomp.compiler'} & set(sys.modules)"
    (tmp_path / "test_other.py").write_text(f"import sys\ndef test_light(): {check}")
    assert "1 passed" in run_pytest(tmp_path)
