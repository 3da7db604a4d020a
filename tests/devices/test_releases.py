"""On an old release of each runtime, with the default files or with those of its profile."""

from contextlib import suppress

import numpy as np
import pytest

from pycomp import CompileError
from pycomp.compiler.check.compare import difference
from pycomp.dialects.core import program
from tests.decoders import models
from tests.devices.harness import DEVICES, started
from tests.differential.generator import generate
from tests.differential.judge import TOLERANCE, reaches
from tests.support import assert_close, compiled, feeds, model, node, random, reference

NCNN, OPENVINO = "ncnn-20250916", "openvino-2024.6"
VOLUME, HEADS = "float[2,3,4,5]", "float[1,2,3,4]"
SIZES = {"n": 2, "t": 6}
NEGATIVE = np.array([[-1, 0], [0, -2]])
GRAPHS = 40

BY_DEFAULT = {
    NCNN: {
        "sign": node("Sign", VOLUME),
        "softplus": node("Softplus", VOLUME),
        "functions of four axes": model(
            "e = Exp(x) f = Erf(e) p = Pow(f, power) y = Log(p)", x="float[n,3,t,5]", power=1.5
        ),
        "comparison of four axes": node("Greater", VOLUME, VOLUME),
        "integers of four axes": node("Neg", "int32[2,3,4,5]"),
        "depth repeated": node("Expand", "float[2,1,4,1]", [2, 3, 4, 5]),
        "nearest by three": node("Resize", "float[1,2,3,4]", None, [1.0, 1.0, 3.0, 3.0]),
        "expressions without a comma": node("Slice", "float[t,3]", [1], [-1], [0]),
        "group norm of a batch": node("InstanceNormalization", VOLUME, random(3), random(3) + 1),
    },
    OPENVINO: {
        "average pool": node("AveragePool", VOLUME, kernel_shape=[2, 3], pads=[1, 1, 0, 1]),
        "negative elements": node("GatherElements", "float[2,3]", NEGATIVE, axis=1),
        "negative places": node("GatherND", "float[t,3]", NEGATIVE),
        "computed places": model(
            "a = Abs(i) m = Mod(a, two) j = Neg(m) y = GatherND(x, j) z = GatherElements(x, j)",
            x="float[3,2]",
            i="int64[5,2]",
            two=2,
        ),
    },
}
BY_PROFILE = {
    NCNN: {
        "attention": node("Attention", HEADS, HEADS, HEADS, "float[3,3]", opset=23),
        "convolution of a batch": node("Conv", "float[n,2,5,t]", random(4, 2, 3, 3)),
        "recurrence of a batch": node(
            "LSTM", "float[4,2,3]", random(1, 8, 3), random(1, 8, 2), hidden_size=2
        ),
    },
    OPENVINO: {
        "dilated pool": node("AveragePool", VOLUME, kernel_shape=[2, 2], dilations=[2, 2]),
    },
}


def faults_of(outputs, expected):
    pairs = zip(outputs, expected, strict=True)
    return [fault for pair in pairs if (fault := difference(*pair, TOLERANCE).fault)]


@pytest.mark.parametrize("release", [NCNN, OPENVINO])
def test_what_the_release_lacks_or_gets_wrong(release):
    faults = {}
    with started(device := DEVICES[release]) as run:
        for cases, profile in (BY_DEFAULT, None), (BY_PROFILE, release):
            for title, proto in cases[release].items():
                arrays = feeds(proto, sizes=SIZES)
                outputs = run(compiled(proto, f"onnx-to-{device.target}", profile=profile), arrays)
                faults[title] = faults_of(outputs, reference(proto, arrays))
    assert {title: found for title, found in faults.items() if found} == {}


def test_softmax_on_several_threads():
    proto = node("Softmax", "float[3,7]", axis=0)
    arrays, expected = feeds(proto), reference(proto)
    with started(DEVICES[NCNN]._replace(runner="tests.devices.threads")) as run:
        assert not faults_of(run(compiled(proto, "onnx-to-ncnn", profile=NCNN), arrays), expected)
        assert faults_of(run(compiled(proto, "onnx-to-ncnn"), arrays), expected), "no old release"


@pytest.mark.parametrize("release", [NCNN, OPENVINO])
def test_random_graphs_are_right_or_refused(release):
    modules = {}
    with started(device := DEVICES[release]) as run:
        graphs = {seed: generate(seed) for seed in range(GRAPHS)}
        for seed, graph in graphs.items():
            with suppress(CompileError):
                modules[seed] = compiled(graph.model(), f"onnx-to-{device.target}", profile=release)
        for seed, module in modules.items():
            for inputs, expected in graphs[seed].feeds():
                if reaches(graphs[seed], inputs, program.least_sizes(module)):
                    assert not faults_of(run(module, inputs), expected), f"seed {seed}"
    assert len(modules) >= 0.8 * GRAPHS


def test_decoders_keep_their_cache_on_the_oldest_openvino():
    steps = [feed | {"encoded": random(1, 7, models.WIDTH)} for feed in models.steps()]
    cases = [(models.decoder(form), models.expected_logits) for form in models.FORMS[:2]]
    with started(DEVICES[OPENVINO], models.run_steps) as run:
        for proto, expected in [*cases, (models.merged(), models.expected_of_merged)]:
            logits = run(compiled(proto, "onnx-to-ngraph", decoder=True), steps)
            assert_close(logits, expected(proto, steps))
