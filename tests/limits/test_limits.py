"""Past a limit comes a refusal that names it; below, length causes no recursion."""

import pytest

import pycomp
from tests.limits import huge
from tests.limits.chains import KINDS, chain
from tests.support import BACKENDS, assert_matches, compiled, refusal

UNROLLING = ("webnn", "ncnn")
PAST = {
    "nested functions": (huge.calls(40, 1), BACKENDS, "nest over 32 deep"),
    "multiplying functions": (huge.calls(30, 2), BACKENDS, "more than 1000000 nodes"),
    "a long loop": (huge.loops(10**9), UNROLLING, "at most 1024"),
    "multiplying loops": (huge.loops(1000, 1000, 1000), UNROLLING, "the limit is 200000"),
    "a recurrence": (huge.recurrence(10**6), BACKENDS, "the limit is 2048"),
    "a sparse tensor": (huge.sparse(huge.HUGE), BACKENDS, "1024 MiB"),
    "a range": (huge.CONSTANTS["Range"], UNROLLING, "the limit is 67108864"),
    "a long axis": (huge.CONSTANTS["Pad"], ("ngraph", "ncnn"), "in 32 bits"),
    "a sequence": (huge.CONSTANTS["SplitToSequence"], BACKENDS, "the limit is 65536"),
}


@pytest.mark.parametrize(
    ("case", "target"), [(case, target) for case, each in PAST.items() for target in each[1]]
)
def test_a_model_past_a_limit_is_refused_by_its_name(case, target):
    proto, _, words = PAST[case]
    assert words in refusal(proto, target)


@pytest.mark.parametrize("target", ["onnx", *BACKENDS])
@pytest.mark.parametrize("case", [case for case in huge.CONSTANTS if case != "doubling"])
def test_an_enormous_constant_is_never_made(case, target, tmp_path):
    try:
        written = pycomp.compile(huge.CONSTANTS[case], f"onnx-to-{target}", tmp_path).files
    except pycomp.CompileError as error:
        assert all(each.node for each in error.diagnostics)
    else:
        assert sum(path.stat().st_size for path in written) < 2**25


@pytest.mark.parametrize("target", BACKENDS)
@pytest.mark.parametrize("kind", [*KINDS, "of a weight"])
def test_a_chain_longer_than_pythons_stack_compiles(kind, target, tmp_path):
    assert pycomp.compile(chain(kind, 1200), f"onnx-to-{target}", tmp_path).files


def test_a_long_chain_from_a_weight_keeps_its_numbers():
    assert_matches(chain("of a weight", 1200), "onnx")


@pytest.mark.parametrize("kind", ["layers", "of a weight"])
def test_a_long_chain_goes_through_text(kind):
    text = pycomp.to_text(compiled(chain(kind, 1200), "onnx-to-onnx"))
    assert pycomp.to_text(pycomp.parse(text)) == text
