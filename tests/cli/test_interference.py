"""Files stay right while other processes replace the model, or end the compiler."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import pycomp
from tests.support import model, random
from tests.text.command import contents

PAUSING = """
import sys, pycomp
from pycomp.compiler.cli import main
from pycomp.dialects.core import WeightFile

def add(self, data, add=WeightFile.add):
    offset = add(self, data)
    print("writing", flush=True)
    sys.stdin.read()
    return offset

WeightFile.add = add
"""
COMMAND = "sys.exit(main(['m.onnx', '-p', 'onnx-to-ngraph', '-o', 'out']))"
API = "pycomp.compile('m.onnx', 'onnx-to-ngraph', 'out')"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and locks")


def save(folder, form, seed):
    """Gives the file to load, and the one with its weights."""
    Path(folder).mkdir(exist_ok=True)
    proto = model("y = Add(x, w)", x="float[5000]", w=random(5000, seed=seed))
    if form in ("onnx", "external"):
        onnx.save(proto, f"{folder}/m.onnx", save_as_external_data=form != "onnx", location="w")
        return "m.onnx", "m.onnx" if form == "onnx" else "w"
    pycomp.compile(proto, "onnx-to-webnn" * (form == "webnn") or [], folder, stem="m", emit=form)
    return ("m.mlir", "m.mlir.data") if form == "mlir" else ("m.graph.webnn", "m.graph.weights")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "change", [os.replace, shutil.copyfile, lambda new, old: Path(old).unlink()]
)
@pytest.mark.parametrize("form", ["onnx", "external", "mlir", "webnn"])
def test_weights_of_another_model_are_never_taken(form, change):
    save("newer", form, 1)
    source, weights = save(".", form, 2)
    os.utime(weights, (0, 0))  # as a file that was not written in this very millisecond
    module = pycomp.load(source)
    change(f"newer/{weights}", weights)
    for use in (lambda: pycomp.write(module, "out"), lambda: pycomp.to_text(module)):
        with pytest.raises(pycomp.CompileError, match=f"{weights}(: No such| has changed since)"):
            use()
    assert not Path("out").exists()


@pytest.fixture
def start_writing():
    """Starts a compile that pauses amid its weights until its input is closed."""
    save(".", "onnx", 1)
    processes = []

    def start(call):
        command = [sys.executable, "-c", PAUSING + call]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        processes.append(process)
        assert process.stdout.readline().startswith(b"writing")
        return process

    yield start
    for process in processes:
        with process:
            process.kill()


@posix
@pytest.mark.parametrize(("call", "name"), [(COMMAND, "SIGTERM"), (API, "SIGHUP")], ids=range(2))
def test_a_terminated_compile_leaves_the_folder_as_it_was(start_writing, call, name):
    Path("out").mkdir()
    Path("out/m.bin").write_text("older")
    heeding = f"import signal; signal.signal(signal.{name}, signal.SIG_DFL)\n"  # even under nohup
    process = start_writing(heeding + call)
    process.send_signal(number := signal.Signals[name])
    assert process.wait(timeout=120) == -number
    assert contents(Path("out")) == {"m.bin": b"older"}


@posix
def test_the_next_run_removes_what_a_killed_one_left_but_not_a_live_ones_files(start_writing):
    live, killed = start_writing(COMMAND), start_writing(COMMAND)
    killed.kill()
    killed.wait()
    assert len(list(Path("out").iterdir())) == 2
    pycomp.compile("m.onnx", "onnx-to-ncnn", "out")
    live.communicate()
    assert live.returncode == 0
    assert not list(Path("out").glob(".*"))
    assert {"m.bin", "m.ncnn.bin"} < contents(Path("out")).keys()


def test_a_programs_own_handler_is_left_alone():
    before = signal.signal(signal.SIGTERM, print)
    try:
        save(".", "mlir", 1)
        assert signal.getsignal(signal.SIGTERM) is print
    finally:
        signal.signal(signal.SIGTERM, before)
