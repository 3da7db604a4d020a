"""Text and the files that hold its weights."""

import io
import shutil
import subprocess
import sys

import onnx
import pytest

from pycomp.compiler.formats.mlir import parse, print_module
from pycomp.dialects.core import CompileError
from tests.support import BACKENDS, model, random
from tests.text import demo
from tests.text.command import contents, pycomp


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A model in a folder below the current one. `w` is read twice, and `v` equals it."""
    proto = model(
        """t = Transpose(w)  a = MatMul(x, w)  b = MatMul(x, v)  c = Add(a, b)
           d = MatMul(c, t)  e = Add(d, bias)  y = Softmax(e)""",
        x="float[2,40]",
        w=random(40, 50),
        v=random(40, 50),
        bias=random(40),
    )
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "mes modèles").mkdir()
    onnx.save(proto, folder / "m.onnx")
    return folder / "m.onnx"


@pytest.fixture
def printed(source, capsys):
    assert pycomp(source) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("target", BACKENDS)
@pytest.mark.parametrize("lowered", [False, True])
def test_a_saved_pair_moves_and_compiles_to_the_same_bytes(source, tmp_path, target, lowered):
    lower = ["--pipeline", f"onnx-to-{target}"]
    before, after = (lower, []) if lowered else ([], lower)
    assert pycomp(source, *lower, "-o", "direct") == 0
    assert pycomp(source, *before, "--emit", "mlir", "-o", "saved") == 0
    (tmp_path / "saved").rename("moved")
    shutil.rmtree(source.parent)
    assert pycomp("moved/m.mlir", *after, "-o", "through") == 0
    assert contents(tmp_path / "through") == contents(tmp_path / "direct")


def test_saving_a_pair_over_itself_loses_nothing(source, tmp_path):
    assert pycomp(source, "--emit", "mlir", "-o", "saved") == 0
    first = contents(tmp_path / "saved")
    assert first.keys() == {"m.mlir", "m.mlir.data"}
    pycomp("saved/m.mlir", "--emit", "mlir", "-o", "saved")
    assert contents(tmp_path / "saved") == first


@pytest.mark.parametrize("place", ["m.mlir", "mes modèles/m.mlir", "-"])
def test_printed_text_finds_the_weights_of_its_source(
    printed, source, tmp_path, place, monkeypatch
):
    if place == "-":
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(printed.encode()), "utf-8"))
    else:
        (tmp_path / place).write_text(printed, "utf-8")
    assert pycomp(source, "--pipeline", "onnx-to-ngraph", "-o", "direct") == 0
    assert pycomp(place, "--pipeline", "onnx-to-ngraph", "-o", "through") == 0
    (written,) = (tmp_path / "through").glob("*.bin")
    assert written.read_bytes() == (tmp_path / "direct/m.bin").read_bytes()


def test_weights_that_are_gone_are_refused(printed, source):
    source.unlink()
    with pytest.raises(CompileError, match=r"(?s)which is not in.*--emit mlir -o"):
        parse(printed)


def test_weights_with_one_other_bit_are_refused(printed, source):
    raw = bytearray(source.read_bytes())
    raw[len(raw) // 2] ^= 1
    source.write_bytes(raw)
    with pytest.raises(CompileError, match=r"(?s)has changed.*--emit mlir -o"):
        parse(printed)


def test_files_that_are_links_load(printed, source, tmp_path):
    source.rename(blob := tmp_path / "blob")
    source.symlink_to(blob)
    assert print_module(parse(printed)) == printed


def reading(name, offset=0):
    return f"""func.func @main() -> tensor<4xui8> {{
      %0 = pycomp.constant() {{value = #pycomp.data<tensor<4xui8>, file "{name}" at {offset}>}}
          : tensor<4xui8>
      return %0 : tensor<4xui8>
    }}"""


@pytest.mark.parametrize("name", ["../w", "sub/../../w", "..\\\\w", "{}/w", "C:w", "", "w\\00"])
def test_text_cannot_name_a_file_outside_its_folder(tmp_path, name):
    (tmp_path / "w").write_bytes(b"abcd")
    (tmp_path / "text/sub").mkdir(parents=True)
    with pytest.raises(CompileError, match="not a file inside the folder"):
        demo.parse(reading(name.format(tmp_path.as_posix())), folder=tmp_path / "text")


def test_typed_text_may_name_a_file_without_a_fingerprint(tmp_path):
    (tmp_path / "w").write_bytes(b"abcde")
    (found,) = demo.constants(demo.parse(reading("w", 1), folder=tmp_path))
    assert found.tobytes() == b"bcde"
    with pytest.raises(CompileError, match="ends before"):
        demo.parse(reading("w", 2), folder=tmp_path)


def xdsl_opt(*arguments):
    command = [sys.executable, "-m", "xdsl.tools.xdsl_opt", "--print-debuginfo", *arguments]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


@pytest.mark.parametrize("form", [[], ["--print-op-generic"]])
def test_xdsl_opt_reads_and_writes_the_same_text(source, tmp_path, monkeypatch, form):
    assert pycomp(source, "--emit", "mlir", "-o", ".") == 0
    assert print_module(parse(xdsl_opt("m.mlir", *form))) == (tmp_path / "m.mlir").read_text()


@pytest.mark.parametrize("target", BACKENDS)
def test_xdsl_opt_runs_our_pipelines(tmp_path, target):
    (path := tmp_path / "relu.mlir").write_text("""
        func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
          %y = onnx.Relu(%x) : tensor<2x3xf32>
          func.return %y : tensor<2x3xf32>
        }""")
    lowered = print_module(parse(xdsl_opt(path, "-p", f"onnx-to-{target}")))
    assert f"{target}.relu" in lowered.lower()
