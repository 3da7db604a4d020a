import errno
import json
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest

from pycomp.compiler.cli import main
from pycomp.compiler.cli.options import input_shape
from pycomp.dialects.core import WeightFile
from tests.support import BACKENDS, model, node, random, reference

OPEN = model("t = MatMul(x, w) y = Relu(t)", x="float[batch,64]", w=random(64, 64))
WEBNN = "m.onnx --pipeline onnx-to-webnn -o out"


@pytest.fixture
def pycomp(tmp_path, monkeypatch, capsys):
    """Runs a command line beside m.onnx, checks its status, and gives what it said."""
    monkeypatch.chdir(tmp_path)

    def command(line, proto=OPEN, status=0):
        onnx.save(proto, "m.onnx")
        assert main(shlex.split(line)) == status, capsys.readouterr().err
        return capsys.readouterr()

    return command


def ports(target="webnn"):
    return json.loads(Path(f"out/m.{target}.io.json").read_text())


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x=1,3,224", ("x", (1, 3, 224))),
        ("x=1x3x224", ("x", (1, 3, 224))),
        (" x = [1, 3, 224] ", ("x", (1, 3, 224))),
        ("x=(224,)", ("x", (224,))),
        ("x[1,?]", ("x", (1, None))),
        ("x:1 3", ("x", (1, 3))),
        ("input:0=-1,xs", ("input:0", (None, "xs"))),
        ("a=b=2", ("a=b", (2,))),
        ("1x?x8", ("", (1, None, 8))),
        ("x=", ("x", ())),
    ],
)
def test_shapes_as_people_type_them(text, expected):
    assert input_shape(text) == expected


@pytest.mark.parametrize(
    "flags", ["--input-shape 3,64", "--override-dim batch=3", "--override-dims-file dims.json"]
)
def test_every_way_of_binding_a_size(pycomp, flags):
    Path("dims.json").write_text('\ufeff{"freeDimensionOverrides": {"batch": 3}}\r\n', "utf-8")
    said = pycomp(f"{WEBNN} {flags}").err
    assert ports()["outputs"][0]["shape"] == [3, 64]
    assert "m.weights" in said
    assert "'x': float32[3, 64]" in said


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"batch": NaN}', "'batch' is 'nan', not a size"),
        ('{"batch": -1}', "'batch' is '-1', not a size"),
        ('{"batch": 1, "batch": 2}', "gives 'batch' twice: as 1 and as 2"),
        ("[3]", "does not hold a JSON object"),
        ("batch=3", "is not JSON"),
    ],
)
def test_a_bad_dims_file_is_refused_with_the_cause(pycomp, text, words):
    Path("dims.json").write_text(text)
    said = pycomp(f"{WEBNN} --override-dims-file dims.json", status=1).err
    assert "dims.json" in said
    assert words in said


def test_sizes_are_bound_in_textual_ir_too(pycomp):
    pycomp("m.onnx --emit mlir -o text")
    pycomp("text/m.mlir --pipeline onnx-to-webnn -o out --override-dim batch=3")
    pycomp("m.onnx --pipeline onnx-to-webnn -o direct --override-dim batch=3")
    assert contents("out") == contents("direct")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{WEBNN} --emit webnn", "--input-shape x=batch,64"),
        (f"{WEBNN} --input-shape xx=1,64", "Did you mean 'x'?"),
        (f"{WEBNN} --override-dim bacth=1", "Did you mean 'batch'?"),
        (f"{WEBNN} --input-shape x=1,65", "fixes axis 1 at 64"),
        ("m.onnx --pipeline onnx-to-webn", "Did you mean 'onnx-to-webnn'?"),
        ("m.onnx --pipeline openvino", "onnx-to-ngraph"),
        ("m.onnx -p onnx-to-ngraph -p onnx-to-ncnn -o out", "once for each target"),
        (f"{WEBNN} --override-dim batch=1,width=2", "repeat the flag"),
        ("m.onnx -p onnx-to-ngraph -o m.onnx", "m.onnx is a file"),
        ("m.onnx --stop-at tt", "Did you mean 't'?"),
        ("absent.onnx", "cannot read absent.onnx"),
        ("m.onnx --pipeline onnx-to-onnx -o .", "would overwrite the input"),
    ],
)
def test_a_refusal_says_what_to_do_and_writes_nothing(pycomp, line, words):
    assert words in pycomp(line, status=1).err
    assert contents(".") == {"m.onnx": OPEN.SerializeToString()}


@pytest.mark.parametrize(
    "line", ["", "m.onnx --input-shape x=1.5", "m.onnx --check", "m.onnx --pipe"]
)
def test_wrong_usage(pycomp, line):
    assert "usage:" in pycomp(line, status=2).err


def test_a_mistyped_command_suggests_the_right_one(pycomp):
    assert "did you mean 'validate'?" in pycomp("valdate m.onnx", status=2).err


def test_without_a_pipeline_the_summary_says_what_was_written(pycomp):
    assert "this is ONNX again" in pycomp("m.onnx -o out").err


def test_a_cut_at_a_node_names_its_values(pycomp):
    proto = model("[first] t = Relu(x) y = Neg(t)", x="float[3]")
    assert "it gives 't'" in pycomp("m.onnx --stop-at first", proto, status=1).err


def test_a_lost_data_file_is_not_reported_for_every_weight(pycomp):
    weights = {f"w{index}": random(300, seed=index) for index in range(20)}
    proto = model(f"y = Sum(x, {', '.join(weights)})", x="float[300]", **weights)
    onnx.save(proto, "split.onnx", save_as_external_data=True, location="split.data")
    Path("split.data").unlink()
    said = pycomp("split.onnx", status=1).err.splitlines()
    assert len(said) == 5
    assert "'split.data', which is missing" in said[0]
    assert "16 more" in said[-1]


def test_without_a_folder_the_ir_is_printed(pycomp):
    said = pycomp("m.onnx --pipeline onnx-to-ngraph")
    assert "ngraph.MatMul" in said.out
    assert "-o DIR" in said.err


def test_debugging_options(pycomp):
    said = pycomp("m.onnx -p optimize --print-after fuse --verify-each --time-passes").err
    assert said.count("IR Dump After fuse") == 1
    assert "%  total" in said


def test_unsupported_nodes_are_grouped_and_the_printed_cut_compiles(pycomp):
    proto = model("t = Relu(x) a = NonZero(t) b = NonZero(x) y = Neg(a)", x="float[3]")
    said = pycomp(WEBNN, proto, status=1).err
    assert "NonZero\n    'a', 'b': " in said
    pycomp(f"{WEBNN} {said.splitlines()[-1]}", proto)
    assert [port["name"] for port in ports()["outputs"]] == ["t"]


def test_a_model_can_start_at_an_inner_value(pycomp):
    pycomp(f"{WEBNN} --start-at t --input-shape t=5,64")
    assert [(port["name"], port["shape"]) for port in ports()["inputs"]] == [("t", [5, 64])]


@pytest.mark.parametrize("target", BACKENDS)
def test_narrowing_warns_once_and_strict_refuses(pycomp, target):
    proto, line = (
        model("t = Neg(x) y = Add(t, x)", x="int64[2]"),
        f"m.onnx -p onnx-to-{target} -o out",
    )
    assert pycomp(line, proto).err.count("warning: the input 'x' is int64") == 1
    assert "stay exact" in pycomp(f"{line} --strict", proto, status=1).err


@pytest.mark.parametrize("target", BACKENDS)
def test_constant_indices_are_no_narrowing(pycomp, target):
    proto = node("Gather", "float[5,2]", [4, 0, 3])
    assert "warning" not in pycomp(f"m.onnx -p onnx-to-{target} -o out --strict", proto).err


@pytest.mark.parametrize(
    ("failure", "status"), [(OSError(errno.ENOSPC, "No space left"), 1), (KeyboardInterrupt(), 130)]
)
def test_a_failure_while_writing_leaves_the_folder_as_it_was(pycomp, monkeypatch, failure, status):
    pycomp(f"{WEBNN} --override-dim batch=1")
    before = contents("out")

    def fail(*_):
        raise failure

    monkeypatch.setattr(WeightFile, "add", fail)
    pycomp(f"{WEBNN} --override-dim batch=2", status=status)
    assert contents("out") == before


def test_all_targets_share_a_folder_with_any_name_and_give_the_same_bytes_again(pycomp):
    for folder in "my models/größe", "again":
        for target in BACKENDS:
            pycomp(f"m.onnx -p onnx-to-{target} -o '{folder}' --override-dim batch=2")
    assert contents("again") == contents("my models/größe")
    assert {f"m.{target}.io.json" for target in BACKENDS} < contents("again").keys()


@pytest.mark.parametrize("key", ["x", "arr_0"])
def test_run_takes_names_or_positions(pycomp, key):
    np.savez("in.npz", **{key: (x := random(3, 64))})
    pycomp("run m.onnx --inputs in.npz -o out.npz")
    np.testing.assert_allclose(np.load("out.npz")["y"], reference(OPEN, [x])[0], atol=1e-5)


def test_run_does_not_truncate_floats_for_an_integer_input(pycomp):
    np.savez("in.npz", [1.5, 2])
    assert "cannot hold" in pycomp("run m.onnx --inputs in.npz", node("Neg", "int64[2]"), 1).err
