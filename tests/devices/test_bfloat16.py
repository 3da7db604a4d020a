"""With OpenVINO's default options, on a CPU that has bfloat16. No emulator stands in for one."""

import pytest

from pycomp.compiler.backend import IN_16_BITS
from tests.devices.hazards import HAZARDS
from tests.ngraph.layers import CORE
from tests.support import assert_close, compiled, feeds, model, random, reference, run

SHARE = 0.1

pytestmark = pytest.mark.skipif(
    "BF16" not in CORE.get_property("CPU", "OPTIMIZATION_CAPABILITIES"),
    reason="this CPU has no bfloat16",
)


def assert_right(proto, inputs=None, **options):
    arrays = feeds(proto, inputs)
    outputs = run(compiled(proto, "onnx-to-ngraph", **options), arrays, "ngraph", IN_16_BITS)
    assert_close(outputs, reference(proto, arrays), SHARE)


@pytest.mark.parametrize("title", HAZARDS)
def test_hazards_come_out_right(title):
    assert_right(*HAZARDS[title])


@pytest.mark.parametrize("kept", [["k"], ["k", "s"], ["k", "s", "r"]], ids="+".join)
@pytest.mark.parametrize("groups", [1, 16])
def test_a_float32_convolution_before_a_residual(groups, kept):
    proto = model(
        f"a = Conv(x, w) k = Conv<group={groups}, pads=[1,1,1,1]>(a, filters) s = Add(k, x) "
        "r = Relu(s) b = Conv(r, w) c = Relu(b) y = Conv(c, w)",
        x="float[1,16,8,8]",
        w=random(16, 16, 1, 1) / 4,
        filters=random(16, 16 // groups, 3, 3) / 4,
    )
    for each in proto.graph.node:
        each.name = each.output[0]
    assert_right(proto, keep_float32=kept)
