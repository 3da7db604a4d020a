"""Decoders that keep their cache, step by step against onnxruntime."""

from collections import Counter

import numpy as np
import onnx
import pytest

from pycomp.compiler import api
from pycomp.compiler.cli import main
from pycomp.compiler.run import runtimes
from pycomp.testing import assert_round_trips
from tests.decoders.models import (
    FORMS,
    LAYERS,
    WIDTH,
    decoder,
    expected_logits,
    expected_of_merged,
    merged,
    steps,
)
from tests.support import assert_close, compiled, needs, random, refusal

TARGETS = ("ngraph", "ncnn", "webnn")


def assert_generates(proto, target, folder, feeds, tolerance=None, **options):
    module = compiled(proto, f"onnx-to-{target}", decoder=True, **options)
    written = api.write(module, folder)
    with needs(target):
        logits = runtimes.run_steps(target, folder, "model", feeds).outputs
    assert_close(logits, expected_logits(proto, feeds), tolerance)
    return module, written.interface


def loaded(folder):
    with needs("ngraph"):
        from tests.ngraph.layers import CORE, EXACT
    return CORE.compile_model(folder / "model.xml", "CPU", EXACT)


def fed(request, feed):
    return {name: feed[name] for port in request.model_inputs for name in port.names}


def executed(folder, feed):
    """The kinds of the nodes that OpenVINO runs."""
    request = (model := loaded(folder)).create_infer_request()
    request.infer(fed(request, feed))
    nodes = model.get_runtime_model().get_ops()
    return Counter(node.get_rt_info()["layerType"].astype(str) for node in nodes)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("form", FORMS)
def test_steps(form, target, tmp_path):
    module, interface = assert_generates(decoder(form), target, tmp_path, list(steps()))
    assert [port["name"] for port in interface["outputs"]] == ["logits"]
    assert len(interface.get("cache", ())) == (2 * LAYERS if target == "ncnn" else 0)
    assert_round_trips(module)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("counts", [(1, 1, 1), (1, 5, 2), (19, 17, 1)])
def test_any_number_of_new_tokens(counts, target, tmp_path):
    assert_generates(decoder("products"), target, tmp_path, list(steps(counts)))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("form", FORMS)
def test_one_token_at_a_time(form, target, tmp_path):
    assert_generates(decoder(form, batch=1, count=1), target, tmp_path, list(steps([1, 1, 1])))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "edit", [("And(earlier, real)", "Identity(real)"), ("Add(scaled1, mask)", "Identity(scaled1)")]
)
def test_masks_that_broadcast_or_are_missing(edit, target, tmp_path):
    proto = decoder("products", edit=lambda text: text.replace(*edit))
    assert_generates(proto, target, tmp_path, list(steps((1, 4, 1, 20))))


@pytest.mark.parametrize("form", ["products", "attention"])
def test_padded_beams_on_openvino(form, tmp_path):
    feeds = list(steps(batch=2))
    for feed, beams in zip(feeds, ([0, 1], [0, 1], [1, 0], [1, 1]), strict=True):
        feed["attention_mask"][:, 0] = 0
        feed["beam_idx"] = np.int32(beams)
    assert_generates(decoder(form), "ngraph", tmp_path, feeds)


@pytest.mark.parametrize("form", FORMS)
def test_openvino_fuses_the_cache_into_its_attention(form, tmp_path):
    api.write(compiled(decoder(form), "onnx-to-ngraph", decoder=True), tmp_path)
    kinds = executed(tmp_path, next(steps()))
    assert kinds["ScaledDotProductAttention"] == LAYERS
    assert kinds["MatMul"] == 0


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("form", ["group-query", "causal-attention", "merged"])
def test_check(form, target, tmp_path, capsys):
    onnx.save(merged() if form == "merged" else decoder(form), file := tmp_path / "chat.onnx")
    flags = ["--decoder", "--check", "--pipeline", f"onnx-to-{target}", "-o", str(tmp_path)]
    with needs(target), needs("onnx"):
        assert main([str(file), *flags]) == 0
        report = capsys.readouterr().err
        assert "against onnxruntime" in report
        assert report.count("ok    'logits' at step") == 4
        assert main([str(file), *flags, "--tolerance", "0"]) == 1
        assert "'logits' at step 1 differs" in capsys.readouterr().err


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("masked", [True, False])
def test_the_encoders_keys_are_computed_once(masked, target, tmp_path):
    """Later steps are fed another encoder's output, which they must not read."""
    proto, encoded = merged(masked=masked), random(1, 7, WIDTH)
    feeds = [feed | {"encoded": -encoded} for feed in steps([3 if masked else 1, 1, 1])]
    feeds[0]["encoded"] = encoded
    written = api.write(compiled(proto, f"onnx-to-{target}", decoder=True), tmp_path)
    ids, *others = written.interface["inputs"]
    assert {port["name"] for port in others} - {"beam_idx"} == {"encoded", "attention_mask"}
    assert ids["onnx_shape"][1] == ("n" if masked else 1)
    with needs(target):
        logits = runtimes.run_steps(target, tmp_path, "model", feeds).outputs
    assert_close(logits, expected_of_merged(proto, feeds))


def test_beams_reorder_the_encoders_keys(tmp_path):
    """The first step's beams are zeros, as openvino-genai feeds them. Then the batch grows."""
    proto, encoded = merged(), random(2, 7, WIDTH)
    api.write(compiled(proto, "onnx-to-ngraph", decoder=True), tmp_path)
    request = loaded(tmp_path).create_infer_request()
    for _ in range(2):
        request.reset_state()
        origins, tokens = np.arange(2), np.zeros((2, 0), int)
        for at, beams in enumerate([[0, 0], [1, 0], [0, 1], [1, 0, 0], [2, 0]]):
            origins, tokens = (each[beams] if at else each for each in (origins, tokens))
            tokens = np.c_[tokens, np.arange(len(beams)) + 3 * at]
            feed = {"input_ids": tokens[:, -1:], "encoded": encoded[origins]}
            given = feed | {"attention_mask": np.ones_like(tokens), "beam_idx": np.int32(beams)}
            for row, logits in enumerate(request.infer(given)["logits"]):
                alone = {"input_ids": tokens[[row]], "encoded": feed["encoded"][[row]]}
                assert_close([logits[None]], expected_of_merged(proto, [alone]))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("form", ["group-query", "causal-attention"])
def test_padding_that_cannot_be_honoured_gives_nan(form, target, tmp_path):
    feeds = list(steps([3, 1]))
    feeds[1]["attention_mask"][:, 2] = 0
    api.write(compiled(decoder(form), f"onnx-to-{target}", decoder=True), tmp_path)
    with needs(target):
        first, padded = runtimes.run_steps(target, tmp_path, "model", feeds).outputs
    assert np.isfinite(first).all()
    assert np.isnan(padded).all()


def test_openvino_starts_anew_after_a_reset(tmp_path):
    proto = merged()
    api.write(compiled(proto, "onnx-to-ngraph", decoder=True), tmp_path)
    request = loaded(tmp_path).create_infer_request()
    for length in (1, 7, 4):
        feeds = [feed | {"encoded": random(1, length, WIDTH)} for feed in steps((1, 3, 1))]
        request.reset_state()
        logits = [request.infer(fed(request, feed))["logits"] for feed in feeds]
        assert_close(logits, expected_of_merged(proto, feeds))


@pytest.mark.parametrize(("int8", "cache", "group"), [(False, "f32", 0), (True, "f16", 32)])
def test_openvino_rounds_only_on_request(int8, cache, group, tmp_path):
    assert_generates(
        decoder("products"), "ngraph", tmp_path, list(steps()), 5e-3 if int8 else None, int8=int8
    )
    model = loaded(tmp_path)
    assert model.get_property("KV_CACHE_PRECISION").get_type_name() == cache
    assert model.get_property("DYNAMIC_QUANTIZATION_GROUP_SIZE") == group


def test_an_ncnn_without_the_cache():
    assert "ncnn-20260114" in refusal(
        decoder("products"), "ncnn", decoder=True, profile="ncnn-20250916"
    )


@pytest.mark.parametrize("target", TARGETS)
def test_run_needs_only_the_prompt(target, pycomp_command):
    proto, feed = decoder("products"), next(steps([5]))
    np.savez("in.npz", input_ids=feed["input_ids"])
    flags = ["--decoder", "--pipeline", f"onnx-to-{target}", "--inputs", "in.npz", "-o", "out.npz"]
    with needs(target):
        assert pycomp_command("run", proto, *flags)[0] == 0
    assert_close(list(np.load("out.npz").values()), expected_logits(proto, [feed]))
