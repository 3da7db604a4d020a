import json
import random
from contextlib import suppress
from pathlib import Path

import pytest

import pycomp
from tests.support import model
from tests.support import random as values
from tests.validate.damage import damage_bytes, damage_fields
from tests.validate.test_faults import FAULTY

SOUND = model(
    """c = Conv<strides=[2,2], pads=[1,1,1,1]>(x, w) p = MaxPool<kernel_shape=[2,2]>(c)
       t = Transpose<perm=[0,2,3,1]>(p) s = Slice(t, starts, ends, axes) r = Reshape(s, dims)
       j = Concat<axis=1>(r, r) g = Gemm<transB=1>(j, m) y = Softmax<axis=1>(g)""",
    x="float[1,2,8,8]",
    w=values(4, 2, 3, 3),
    starts=[0],
    ends=[2],
    axes=[1],
    dims=[1, -1],
    m=values(2, 48),
)


def test_a_sound_model_exits_0(pycomp_command):
    assert pycomp_command("validate", SOUND) == (0, "", "model.onnx: no faults\n")


def test_json_has_each_fault_with_its_node(pycomp_command):
    status, printed, _ = pycomp_command("validate", FAULTY["undefined"][0], "--json")
    (fault,) = json.loads(printed)["faults"]
    assert (status, fault["code"], fault["tolerated"]) == (1, "undefined", False)
    assert fault["node"] == {"name": "y", "op_type": "Add"}


@pytest.mark.parametrize("case", ["unnamed-graph", "duplicate-output", "order", "output-type"])
def test_a_mild_fault_fails_validation_but_only_warns_when_compiling(pycomp_command, case):
    proto, words = FAULTY[case]
    assert pycomp_command("validate", proto)[0] == 1
    status, _, said = pycomp_command(proto)
    assert status == 0
    assert said.startswith("warning: ")
    assert words in said


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (SOUND.SerializeToString()[:300], "truncated"),
    ],
    ids=["empty", "pointer", "truncated"],
)
def test_a_file_that_is_no_model_is_named_for_what_it_is(pycomp_command, content, words):
    Path("m.onnx").write_bytes(content)
    status, printed, _ = pycomp_command("validate", "m.onnx", "--json")
    assert status == 1
    assert words in json.loads(printed)["faults"][0]["message"]


def test_textual_ir_is_verified(pycomp_command):
    Path("m.mlir").write_text(pycomp_command(SOUND)[1].replace("axis = 1", "axis = 7"))
    status, _, said = pycomp_command("validate", "m.mlir")
    assert status == 1
    assert "m.mlir:" in said


@pytest.mark.parametrize("damage", [damage_bytes, damage_fields])
def test_damage_gives_a_diagnosis_and_no_other_exception(damage, tmp_path):
    rng, path, diagnosed = random.Random(0), tmp_path / "m.onnx", 0
    for _ in range(300):
        path.write_bytes(damage(SOUND.SerializeToString(), rng))
        if pycomp.validate(path):
            diagnosed += 1
        else:
            with suppress(pycomp.CompileError):
                pycomp.to_text(pycomp.load(path))
    assert diagnosed > 100
