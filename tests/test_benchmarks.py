"""The benchmark runs both sides, checks them, and leaves failures out of its means."""

import numpy as np
import pytest

from benchmarks import report
from benchmarks.__main__ import main
from benchmarks.case import Case, Failure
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
    assert report.table(["Seconds"], "peer", results).splitlines()[-2:] == [
        "| c | 9.00 | does not convert |  |",
        "| **Geometric mean of 2** |  |  | **0.50** |",
    ]


def test_no_matching_model_is_an_error(models):
    with pytest.raises(SystemExit, match="matches 'other'"):
        main(["--models", str(models), "--only", "other"])
