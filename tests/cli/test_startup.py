import dataclasses
import inspect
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


@pytest.mark.parametrize("module", [__name__, "xdsl.made_up"])
def test_lazy_dataclasses_behave_as_others_do(module, monkeypatch):
    monkeypatch.setitem(sys.modules, "xdsl.made_up", type(sys)("xdsl.made_up"))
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
            x: int
            y: int = 0

    assert list(inspect.signature(Point).parameters) == ["x", "y"]


def test_dataclasses_are_left_as_they_were():
    before = dict(vars(dataclasses))
    with pytest.raises(KeyError), lazy_dataclass_methods():
        raise KeyError
    assert vars(dataclasses) == before
