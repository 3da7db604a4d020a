import dataclasses
import inspect
import os
import subprocess
import sys
from dataclasses import FrozenInstanceError, dataclass, field

import onnx
import pytest

from pycomp.compiler.cli.startup import lazy_dataclass_methods
from tests.support import model, random

TARGETS = ("webnn", "ngraph", "ncnn")
UNNEEDED = (
    *("onnx", "ml_dtypes", "lark", "tqdm", "onnxruntime", "openvino", "ncnn", "playwright"),
    *("importlib.metadata", "zipfile", "subprocess", "hashlib", "difflib", "xdsl.transforms"),
    *("pycomp.compiler.check", "pycomp.compiler.run", "pycomp.compiler.view"),
    *("pycomp.compiler.formats.mlir", "pycomp.compiler.formats.webnn_graph"),
    *("pycomp.dialects.onnx.printer", "pycomp.dialects.core.syntax"),
)
OPTIONAL = ("pycomp.passes.decoder", "pycomp.passes.to_webnn.decoder", "pycomp.passes.quantize")
"""Pipelines import these packages, but their modules load only when an option asks for them."""


@pytest.mark.parametrize("target", TARGETS)
def test_an_ordinary_conversion_imports_only_what_it_needs(target, tmp_path):
    proto = model("t = MatMul(x, w) y = Relu(t)", x="float[2,64]", w=random(64, 64))
    proto.opset_import.add(domain="com.microsoft.nchwc", version=1)  # as onnxruntime's tools do
    onnx.save(proto, tmp_path / "m.onnx")
    script = f"""if True:
        import sys
        before = set(sys.modules)
        from pycomp.compiler.cli import main
        assert main(["m.onnx", "--pipeline", "onnx-to-{target}", "-o", "out"]) == 0
        print(*sys.modules.keys() - before)"""
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    others = [other for other in TARGETS if other != target]
    unwanted = {*UNNEEDED, *(f"pycomp.dialects.{other}" for other in others)}
    assert f"pycomp.dialects.{target}" in loaded.split()
    assert [m for m in loaded.split() if m in unwanted or m.rpartition(".")[0] in OPTIONAL] == []


@pytest.mark.parametrize("module", ["pycomp.made_up", "xdsl.made_up"])
def test_lazy_dataclasses_behave_as_others_do(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, type(sys)(module))
    with lazy_dataclass_methods():

        @dataclass(frozen=True, order=True)
        class Point:
            __module__ = module
            x: int
            tags: tuple = field(default_factory=tuple)

        class Shifted(Point):
            def __init__(self, x):
                super().__init__(x + 1)

    for _ in range(2):  # with the stand-ins, and with the methods that they leave
        assert Shifted(1).x == 2
        assert Point(1) == Point(x=1, tags=()) != Point(2) > Point(1)
        assert hash(Point(1)) == hash((1, ()))
        assert repr(Point(1)).endswith("Point(x=1, tags=())")
        assert dataclasses.replace(Point(1), x=3) == Point(3)
        with pytest.raises(FrozenInstanceError):
            Point(1).x = 2
        with pytest.raises(TypeError, match=r"Point.__init__\(\) missing"):
            Point()


def test_a_lazy_dataclass_has_its_signature_before_any_call():
    with lazy_dataclass_methods():

        @dataclass
        class Point:
            __module__ = "pycomp"
            x: int
            y: int = 0

    assert list(inspect.signature(Point).parameters) == ["x", "y"]


def test_dataclasses_are_left_as_they_were():
    before = dict(vars(dataclasses))
    with pytest.raises(KeyError), lazy_dataclass_methods():
        raise KeyError
    assert vars(dataclasses) == before


def test_calls_that_overlap_leave_dataclasses_as_they_were():
    before, first, second = dict(vars(dataclasses)), *(lazy_dataclass_methods() for _ in range(2))
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert vars(dataclasses) == before


def test_a_plugins_dataclass_gets_its_real_methods():
    with lazy_dataclass_methods():

        @dataclass
        class Point:
            x: int

    assert list(inspect.signature(Point.__eq__).parameters) == ["self", "other"]


@pytest.mark.parametrize(
    ("words", "threads"),
    [(["m.onnx"], "1"), (["run", "m.onnx"], "1"), (["m.onnx", "--calibration=s.npz"], "None")],
)
def test_numpy_starts_with_one_thread_unless_it_calibrates(words, threads, tmp_path):
    script = f"""if True:
        import os, sys
        def report(event, arguments):
            if event == "import" and arguments[0] == "numpy":
                print(os.environ.get("OPENBLAS_NUM_THREADS"), flush=True)
                os._exit(0)
        sys.addaudithook(report)
        from pycomp.compiler.cli import main
        main({words})"""
    env = {name: value for name, value in os.environ.items() if name != "OPENBLAS_NUM_THREADS"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env)
    assert printed.decode().strip() == threads
