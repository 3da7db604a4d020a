import json

import pytest

from tests.support import model, node, random

NET = model(
    "c = Conv<group=2>(x, w) r = Reshape(c, dims) y = MatMul(r, m)",
    x="float[n,4,5,5]",
    w=random(6, 2, 3, 3),
    dims=[0, -1],
    m=random(54, 10),
)


@pytest.fixture
def facts(pycomp_command):
    return lambda *arguments: json.loads(pycomp_command("inspect", *arguments, "--json")[1])


def test_ports_ops_and_weights_are_counted(facts):
    found = facts(NET)
    assert found["inputs"][0]["shape"] == ["n", 4, 5, 5]
    assert (found["symbolic_sizes"], found["opsets"]) == (["n"], {"ai.onnx": 21})
    assert found["ops"] == {"Conv": 1, "Reshape": 1, "MatMul": 1}
    assert (found["parameters"], found["weight_bytes"]) == (108 + 540, 4 * (108 + 540))


def test_multiply_adds_are_a_formula_until_sizes_are_bound(facts):
    each = 54 * 18 + 540
    assert facts(NET)["multiply_adds"] == f"{each}*n"
    assert facts(NET, "--override-dim", "n=3")["multiply_adds"] == 3 * each


@pytest.mark.parametrize(
    ("proto", "count"),
    [
        (node("Gemm", "float[3,2]", "float[3,5]", transA=1), 2 * 3 * 5),
        (node("ConvTranspose", "float[1,2,4,4]", random(2, 3, 2, 2)), 2 * 16 * 3 * 4),
        (
            node("GRU", "float[5,2,3]", random(1, 12, 3), random(1, 12, 4), hidden_size=4),
            10 * 12 * 7,
        ),
    ],
)
def test_multiply_adds_of_other_products(facts, proto, count):
    assert facts(proto)["multiply_adds"] == count


def test_the_flags_that_a_target_needs_are_given(facts):
    summing = model(
        """n = Size(x)  y = Loop(n, , x) <body = step (int64 i, bool go, float[n] a)
            => (bool on, float[n] b) { on = Identity(go)  b = Add(a, x) }>""",
        x="float[n]",
    )
    targets = facts(summing)["targets"]
    assert not targets["webnn"]["compiles"]
    assert (targets["webnn"]["flags"], targets["webnn"]["refusals"]) == (
        "--input-shape x=n",
        [],
    )
    assert targets["ngraph"]["compiles"]
    assert facts(summing, "--input-shape", "x=4")["targets"]["webnn"]["compiles"]


def test_what_stops_a_target_is_named_and_is_no_failure(pycomp_command):
    status, printed, _ = pycomp_command("inspect", model("[odd] y = my.Op(x)", x="float[2]"))
    assert status == 0
    assert printed.count("does not compile") == 3
    assert "Op 'odd': pycomp does not know this op" in printed


def test_a_lowered_program_has_one_target(facts):
    found = facts(NET, "--pipeline", "onnx-to-ngraph")
    assert list(found["targets"]) == ["ngraph"]
    assert "ngraph.MatMul" in found["ops"]
