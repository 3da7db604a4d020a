"""Quantizing from the command line, from Python and from a plugin."""

import re
import tempfile
from pathlib import Path

import numpy as np
import pytest

from pycomp.compiler import api
from pycomp.compiler.run.samples import read_samples
from pycomp.passes.analysis import statistics
from pycomp.passes.quantize import Quantize, plans
from pycomp.passes.quantize.report import report_of
from tests.decoders.models import decoder
from tests.quantize.models import CASES, products
from tests.quantize.trying import INT8, WEIGHTS_4, tried
from tests.support import compiled, needs, refusal

QUANTIZING = ["--quantize", "int8", "--calibration", "samples.npz"]


@pytest.fixture
def command(pycomp_command, tmp_path):
    """Compiles two convolutions. Gives the status and the messages."""
    proto, samples = CASES["conv"]()
    np.savez(tmp_path / "samples.npz", x=[each["x"] for each in samples])
    np.savez(tmp_path / "unlike.npz", x=samples[0]["x"] * 30)

    def run(*flags):
        with needs("ncnn"):
            return pycomp_command(proto, "--pipeline", "onnx-to-ncnn", "-o", "out", *flags)[::2]

    return run


def test_the_summary(command):
    status, said = command(*QUANTIZING)
    assert status == 0
    assert re.search(
        r"layers 2 in int8\nsize   3\d% of the float weights' 18.5 kB\n"
        r"error  'y': 0.0\d+, on 2 samples that calibration did not see\n"
        r"worst  0.0\d+ from Conv '.'\n       0.0\d+ from Conv '.'\n",
        said,
    )
    assert "error  not measured" in command("--weights", "int8")[1]


def test_a_check_takes_an_unseen_sample_and_gathers_no_rows_again(command, monkeypatch):
    made, original = [], statistics.Seen.__init__
    monkeypatch.setattr(statistics.Seen, "__init__", lambda *a: made.append(original(*a)))
    status, said = command(*QUANTIZING, "--check")
    assert status == 0
    assert "inputs from sample 7 of samples.npz" in said
    assert "in float16, simulated: ok" in said
    assert len(made) == 2


def test_a_failed_check_blames_no_single_node(command):
    status, said = command(*QUANTIZING, "--check", "--inputs", "unlike.npz")
    assert status == 1
    assert "Calibrate on inputs like these" in said
    assert "diverge" not in said


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (INT8, "--quantize needs sample inputs"),
        (INT8 | WEIGHTS_4 | {"calibration": products((9, 64))[1]}, "do not go together"),
        (WEIGHTS_4 | {"max_error": 0.1}, "--max-error needs sample inputs"),
        (WEIGHTS_4 | {"max_error": -1}, "must be 0 or more"),
        (WEIGHTS_4 | {"max_error": np.nan}, "must be 0 or more"),
        ({"quantize": "int4"}, "quantize can be 'int8'"),
    ],
)
def test_wrong_options(options, words):
    assert words in refusal(products((9, 64))[0], "ngraph", **options)


def test_a_quantized_model_is_left_as_it_is(tmp_path):
    proto, samples = products((9, 64))
    once = tried(proto, "onnx", samples, **INT8).files[".onnx"]
    again = api.compile(once, "onnx-to-ngraph", tmp_path, calibration=samples, **INT8)
    assert again.quantization is None
    assert "nothing to quantize" in str(again.warnings)


def test_any_form_of_samples_gives_the_same_bytes_and_leaves_no_file(tmp_path, monkeypatch):
    proto, samples = CASES["conv"]()
    for name in "samples", "scratch":
        (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    for index, sample in enumerate(samples):
        np.savez(tmp_path / "samples" / f"{index:02}.npz", **sample)
    stacked, once = {"x": [each["x"] for each in samples]}, (each["x"] for each in samples)
    written = set()
    for given in tmp_path / "samples", stacked, once:
        done = api.compile(proto, "onnx-to-ngraph", tmp_path, calibration=given, **INT8)
        written.add(tuple(map(Path.read_bytes, done.files)))
    assert len(written) == 1
    assert not any((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize(("name", "options"), [("uneven inputs", INT8), ("tied table", WEIGHTS_4)])
def test_every_stage_can_be_saved_as_text_and_resumed(name, options, tmp_path):
    proto, samples = CASES[name]()
    passes = ["optimize", *Quantize(calibration=read_samples(samples), **options).passes()]
    whole = api.compile(proto, passes, tmp_path / "whole")
    module = api.load(proto)
    for stage, each in enumerate(passes):
        api.run_passes(module, each)
        api.write(module, tmp_path / str(stage), emit="mlir")
        module = api.load(tmp_path / str(stage) / "model.mlir")
    resumed = api.write(module, tmp_path / "resumed")
    assert resumed.quantization == whole.quantization
    tensors = [
        sorted(op.value.tobytes() for op in api.load(done.files[0]).walk() if hasattr(op, "value"))
        for done in (whole, resumed)
    ]
    assert tensors[0] == tensors[1]


def test_the_manuals_plugin_replaces_a_method(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/quantization.md").read_text()
    (plugin := tmp_path / "fixed.py").write_text(re.search("```python\n(.*?)```", manual, re.S)[1])
    proto, samples = CASES["conv"]()
    steps = set()

    def look(name, module):
        steps.update(plan.step for _, plan in plans(module))

    compiled(proto, "onnx-to-ngraph", plugins=plugin, calibration=samples, after_pass=look, **INT8)
    assert steps == {None, 8 / 255}


def test_nodes_of_one_name_are_layers_of_their_own():
    proto, samples = products((9, 64))
    for each in proto.graph.node:
        each.name = "same"
    assert len(report_of(compiled(proto, "onnx-to-ncnn", calibration=samples, **INT8)).layers) == 2


@pytest.mark.parametrize(
    ("target", "flags"),
    [("ngraph", QUANTIZING), ("ncnn", QUANTIZING), ("ngraph", ["--weights", "int4"])],
)
def test_a_decoder(target, flags, pycomp_command, tmp_path):
    np.savez(tmp_path / "samples.npz", input_ids=np.random.default_rng(0).integers(0, 50, (8, 12)))
    flags = ["--pipeline", f"onnx-to-{target}", "--decoder", *flags, "--tolerance", "0.08"]
    with needs(target):
        status, _, said = pycomp_command(decoder("products"), "-o", "out", "--check", *flags)
    assert status == 0, said
    assert re.search(r"layers \d+ in int", said)


def test_the_viewer_tells_the_layers_apart(browser, pycomp_command, tmp_path):
    proto, samples = CASES["conv"]()
    np.savez(tmp_path / "samples.npz", x=[each["x"] for each in samples])
    flags = ["--pipeline", "onnx-to-ncnn", *QUANTIZING, "--max-error", "0.03"]
    assert pycomp_command("view", proto, "-o", "page.html", *flags)[0] == 0
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    pane = page.locator("section").first
    pane.locator(".box.measured").wait_for()
    assert pane.locator(".box.spared").count() == 1
    assert re.search(r"error 0 +0\.0\d+.*--max-error", pane.locator(".legend").inner_text())
