"""Wrong files, ONNX's text forms and test data, and other tools' spellings."""

import gzip
import io
import shlex
import tarfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from pycomp.compiler.cli.options import input_shapes
from tests.support import model, needs, random

SCALED = model("d = Sub(x, s) y = Add(d, w)", x="float[n,400]", s="float[m,1]", w=random(400))
X, S = random(2, 400), random(2, 1)
WANT = X - S + onnx.numpy_helper.to_array(SCALED.graph.initializer[0])
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1600\n"
PAGE = b"\n<!DOCTYPE html>\n<html>" + b"<p>Sign in</p>" * 1000


@pytest.fixture
def pycomp(pycomp_command):
    onnx.save(SCALED, "m.onnx")

    def command(line, status=0):
        found, out, err = pycomp_command(*shlex.split(line))
        assert found == status, err
        return out if status == 0 and out else err

    return command


def tarred():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"))
    return buffer.getvalue()


@pytest.mark.parametrize("suffix", ["onnx", "mlir", "onnxtxt", "webnn"])
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (PAGE, "an HTML page"),
        (b'<?xml version="1.0"?>\n<html lang="en">', "an HTML page"),
        (POINTER, "a Git LFS pointer"),
        (gzip.compress(SCALED.SerializeToString()), "a gzip archive"),
        (tarred(), "a tar archive"),
    ],
    ids=["html", "xhtml", "lfs", "gzip", "tar"],
)
def test_a_wrong_file_is_called_what_it_is(pycomp, content, words, suffix):
    Path(f"wrong.{suffix}").write_bytes(content)
    assert f"wrong.{suffix} is {words}" in pycomp(f"wrong.{suffix}", 1)


def test_a_model_that_onnxruntime_saved_in_its_own_format(pycomp):
    with needs("onnx"):
        import onnxruntime
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = "m.ort", 3
    onnxruntime.InferenceSession("m.onnx", options)
    assert "m.ort is in onnxruntime's ORT format" in pycomp("m.ort", 1)


def with_external_data():
    copy = onnx.load("m.onnx")
    onnx.save(copy, "m.onnx", save_as_external_data=True, location="m.data")
    return Path("m.data")


@pytest.mark.parametrize(
    ("content", "words"),
    [(POINTER, "a Git LFS pointer"), (PAGE, "an HTML page"), (gzip.compress(b"0"), "a gzip")],
    ids=["lfs", "a page longer than the weights", "gzip"],
)
def test_wrong_external_data_is_called_what_it_is(pycomp, content, words):
    with_external_data().write_bytes(content)
    assert f"'m.data', which is {words}" in pycomp("m.onnx", 1)


def test_weights_may_begin_with_a_short_signature(pycomp):
    with_external_data().write_bytes(b"\x1f\x8b\x08\x3f" * 400)
    assert 'file "m.data"' in pycomp("m.onnx")


def test_saved_weights_that_became_a_pointer(pycomp):
    pycomp("m.onnx -o saved.mlir")
    Path("saved.mlir.data").write_bytes(POINTER)
    assert "saved.mlir.data is a Git LFS pointer" in pycomp("saved.mlir", 1)


@pytest.mark.filterwarnings("ignore:The onnxtxt format")
@pytest.mark.parametrize("suffix", ["onnxtxt", "textproto", "pbtxt", "onnxjson"])
def test_text_forms_of_onnx(pycomp, suffix):
    onnx.save(SCALED, file := Path(f"m.{suffix}"))
    text = file.read_bytes()
    file.write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    np.savez("in.npz", X, S)
    pycomp(f"run {file} --inputs in.npz -o out.npz")
    np.testing.assert_allclose(np.load("out.npz")["y"], WANT, 1e-5, 1e-5)
    file.write_bytes(text[: len(text) // 2])
    assert f"{file} is not a model in ONNX's" in pycomp(str(file), 1)
    for other in "m.onnx", "m.json":
        Path(other).write_bytes(text)
        assert "is an ONNX model as text" in pycomp(other, 1)


def test_onnxruntime_is_the_reference_for_a_text_form_too(pycomp):
    onnx.save(SCALED, "m.textproto")
    with needs("onnx"):
        said = pycomp("m.textproto -p onnx-to-onnx -o out --check --input-shape [2,400],[2,1]")
    assert "against onnxruntime" in said


def save_test_data(folder, *named):
    Path(folder).mkdir(parents=True)
    for index, (name, array) in enumerate(named):
        onnx.save_tensor(onnx.numpy_helper.from_array(array, name), f"{folder}/input_{index}.pb")


@pytest.mark.parametrize(
    "named",
    [[("", X), ("", S)], [("s", S), ("x", X)], [("old", X), ("old", S)]],
    ids=["by number", "by name", "stale names"],
)
def test_onnx_test_data(pycomp, named):
    save_test_data("set", *named)
    pycomp("run m.onnx --inputs set -o out.npz")
    np.testing.assert_allclose(np.load("out.npz")["y"], WANT, 1e-6)


def test_onnx_test_data_that_falls_short(pycomp):
    save_test_data("set", ("", X), ("", S))
    assert "no array is given for the input 'x'" in pycomp("run m.onnx --inputs set/input_1.pb", 1)
    assert "a folder without an input_0.pb" in pycomp("run m.onnx --inputs .", 1)
    Path("set/input_0.pb").write_bytes(SCALED.SerializeToString())
    assert "input_0.pb is not an ONNX tensor" in pycomp("run m.onnx --inputs set", 1)
    Path("set/input_0.pb").write_bytes(POINTER)
    assert "input_0.pb is a Git LFS pointer" in pycomp("run m.onnx --inputs set", 1)


def test_sets_of_test_data_calibrate(pycomp):
    for index in range(2):
        save_test_data(f"data/test_data_set_{index}", ("", X), ("", S))
    said = pycomp("m.onnx -p onnx-to-ngraph -o out --calibration data")
    assert "the 2 samples of data are all alike" in said


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x[1,?,5], s[1]", [("x", (1, None, 5)), ("s", (1,))]),
        ("x:1x3,'s:0':1x1", [("x", (1, 3)), ("s:0", (1, 1))]),
        ("x=1,n,s=,t=2", [("x", (1, "n")), ("s", ()), ("t", (2,))]),
        ("[1,3]f32,[],[2]i64", [("", (1, 3)), ("", ()), ("", (2,))]),
        ("(1,3),(2,)", [("", (1, 3)), ("", (2,))]),
        ("a,b=1,2", [("a,b", (1, 2))]),
        ("1,3", [("", (1, 3))]),
    ],
)
def test_several_shapes_in_one_flag(text, expected):
    assert input_shapes(text) == expected


def test_shapes_without_names_go_in_order(pycomp):
    named = pycomp("m.onnx --input-shape x=2,400 --input-shape s=1,1")
    assert pycomp("m.onnx --input-shape [2,400],[1,1]") == named
    assert "there are 1 for 2" in pycomp("m.onnx --input-shape [2,400]", 1)
    said = pycomp("m.onnx --input-shape [2,400],[1,1] --input-shape s=2,1", 1)
    assert "'s' is given two shapes" in said


def test_openvino_by_its_name(pycomp):
    assert pycomp("m.onnx -p onnx-to-openvino{weights=fp16}") == pycomp(
        "m.onnx -p onnx-to-ngraph --weights fp16"
    )


def test_an_output_named_as_ir_is_that_file(pycomp):
    pycomp("m.onnx -p onnx-to-ngraph -o saved/low.mlir")
    assert sorted(file.name for file in Path("saved").iterdir()) == ["low.mlir", "low.mlir.data"]
    assert "ngraph.Subtract" in pycomp("saved/low.mlir -o -")
    assert "would overwrite the input" in pycomp("saved/low.mlir -o saved/low.mlir", 1)
    assert "--check needs -o DIR" in pycomp("m.onnx -o out.mlir --check", 2)


def test_a_folder_named_like_a_file_gets_a_note(pycomp):
    assert "so out.xml is one" in pycomp("m.onnx -p onnx-to-ngraph -o out.xml")
