"""The benchmark runs both sides, checks them, and leaves failures out of its means."""

import numpy as np
import pytest

from benchmarks import pages, tables
from benchmarks.__main__ import PARTS, main
from benchmarks.case import Case, Failure
from benchmarks.part import Report
from tests.support import model, needs, random


@pytest.fixture
def models(tmp_path):
    (folder := tmp_path / "linear").mkdir()
    proto = model("y = MatMul(x, w)", x="float[n,8]", w=random(8, 4))
    (folder / "model.onnx").write_bytes(proto.SerializeToString())
    np.savez(folder / "inputs.npz", random(3, 8))
    return tmp_path


def test_a_model_gets_figures_for_both_sides(models, capsys):
    with needs("ngraph"):
        main(["inference", "ngraph", "--models", str(models), "--turns", "1"])
    (row,) = (line for line in capsys.readouterr().out.splitlines() if "linear" in line)
    assert all(float(cell) > 0 for cell in row.split("|")[2:5])


def test_the_arrays_bind_open_sizes_and_wrong_results_fail(models):
    case = Case(models / "linear")
    assert case.shapes == {"x": (3, 8)}
    with needs("onnx"), pytest.raises(Failure, match="wrong result"):
        case.check([case.expected[0] * 1.1])


def test_a_failure_is_shown_and_left_out_of_the_mean():
    results = {"a": [(1.0,), (4.0,)], "b": [(2.0,), (2.0,)], "c": [(9.0,), "does not convert"]}
    assert tables.comparison(["Seconds"], "peer", {"All": results}).splitlines()[-2:] == [
        "| c | 9.00 | does not convert |  |",
        "| **All: geometric mean of 2** |  |  | **0.50** |",
    ]


def test_no_matching_model_is_an_error(models):
    with pytest.raises(SystemExit, match="matches 'other'"):
        main(["--models", str(models), "--only", "other"])


def test_quantized_models_have_a_mean_of_their_own(models, capsys):
    (folder := models / "int8").mkdir()
    body = "w = DequantizeLinear(q, scale) y = MatMul(x, w)"
    proto = model(body, x="float[3,8]", q=random(8, 4, dtype=np.int8), scale=0.5)
    (folder / "model.onnx").write_bytes(proto.SerializeToString())
    with needs("ngraph"):
        main(["inference", "ngraph", "--models", str(models), "--turns", "1"])
    assert [line.split("|")[1].strip() for line in capsys.readouterr().out.splitlines()[-4:]] == [
        "linear",
        "**Float32: geometric mean of 1**",
        "int8",
        "**Quantized: geometric mean of 1**",
    ]


def test_quantization_is_measured_on_the_trial_samples(tmp_path, monkeypatch, capsys):
    (folder := tmp_path / "wide").mkdir()
    proto = model("y = MatMul(x, w)", x="float[n,128]", w=random(128, 128))
    (folder / "model.onnx").write_bytes(proto.SerializeToString())
    samples = random(12, 4, 128)
    np.savez(folder / "calibration.npz", x=samples[:8])
    np.savez(folder / "trial.npz", samples[8:])
    monkeypatch.setenv("PATH", str(tmp_path))
    with needs("ncnn"), needs("onnx"):
        main(["quantization", "ncnn", "--models", str(tmp_path), "--turns", "1"])
    ours, theirs = capsys.readouterr().out.splitlines()[-2:]
    error, _, size, _ = map(float, ours.split("|")[2:6])
    assert 0 < error < 0.05 and 0.25 <= size < 0.3
    assert theirs.startswith("| wide, int8: pnnx + ncnn2int8 | is not on PATH |")


def test_coverage_counts_each_verdict(capsys):
    with needs("ncnn"), needs("ngraph"):
        main(["coverage", "ncnn", "ngraph", "--only", "^test_(abs|nonzero_example)$"])
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "| pycomp on OpenVINO | 100.0% | 2 | 0 | 0 | 0 | 0 |",
        "| ovc on OpenVINO | 100.0% | 2 | 0 | 0 | 0 | 0 |",
        "| pycomp on ncnn | 50.0% | 1 | 1 | 0 | 0 | 0 |",
    ]


@pytest.mark.parametrize("part", PARTS)
def test_a_part_rewrites_its_own_section_and_cells_only(part, tmp_path, monkeypatch):
    before = {name: getattr(pages, name).read_text() for name in ("README", "PAGE")}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
        monkeypatch.setattr(pages, name, tmp_path / name)
    with needs("ngraph"):
        pages.write(part, Report("new figures", {("ncnn", "Coverage"): "new cell"}))
    for name in PARTS:
        old, new = (pages.section(t, name)[1] for t in (before["PAGE"], pages.PAGE.read_text()))
        assert new.startswith("\nnew figures") if name == part else new == old
    (changed,) = set(pages.README.read_text().splitlines()) - set(before["README"].splitlines())
    assert changed.startswith("| ncnn |") and "| new cell |" in changed


def test_a_partial_run_cannot_replace_the_published_figures(capsys):
    with pytest.raises(SystemExit):
        main(["inference", "ncnn", "--write"])
    assert "--write takes whole parts" in capsys.readouterr().err
