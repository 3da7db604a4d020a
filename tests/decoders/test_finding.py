"""The shared pass: what it finds, what it leaves, and what it refuses."""

import pytest

from pycomp.compiler import api
from pycomp.dialects import onnx
from pycomp.dialects.core import CompileError, program, shape
from pycomp.dialects.core.errors import collect_warnings
from pycomp.testing import assert_round_trips
from tests.decoders.models import FORMS, VOCABULARY, decoder
from tests.support import compiled, node, refusal

PIPELINE = "make-decoder"


def ops_of(module, kind):
    return [op for op in program.body(module).ops if isinstance(op, kind)]


@pytest.mark.parametrize("form", FORMS)
def test_the_cache_becomes_state(form):
    module = compiled(decoder(form), PIPELINE)
    caches = [(op.key_cache, op.value_cache) for op in ops_of(module, onnx.CachedAttention)]
    assert caches == [("old_k0", "old_v0"), ("old_k1", "old_v1")]
    assert {port.name for port in program.inputs(module)} - {"position_ids"} == {
        "input_ids",
        "attention_mask",
    }
    (logits,) = program.outputs(module)
    assert shape(logits.value) == (1, 1, VOCABULARY)
    assert shape(ops_of(module, onnx.MatMul)[-1].a)[1] == 1
    assert_round_trips(module)


def test_a_model_without_a_cache():
    with pytest.raises(CompileError, match="has no key-value cache"):
        compiled(node("Relu", "float[2]"), PIPELINE)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"dims": {"p": 4}}, "'old_k0' cannot start empty and grow"),
        ({"dims": {"b": 2}}, "the batch is 2"),
    ],
)
def test_sizes_that_state_cannot_have(options, reason):
    with pytest.raises(CompileError, match=reason):
        compiled(decoder("products"), PIPELINE, **options)


def test_a_cache_with_another_reader():
    proto = decoder("products", edit=lambda text: f"{text} more = Neg(new_k1)", outputs=["more"])
    with pytest.raises(CompileError, match="'old_k1' is read by more than its attention"):
        compiled(proto, PIPELINE)


def test_attention_that_is_not_plain():
    capped = decoder("attention", edit=lambda text: text.replace("is_c", "softcap=9.0, is_c", 1))
    with pytest.raises(CompileError, match="'old_k0' is not the key or value of a plain attention"):
        compiled(capped, PIPELINE)


def test_group_query_attention_warns_of_padding():
    with collect_warnings() as warnings:
        api.run_passes(api.load(decoder("group-query")), PIPELINE)
    assert sum("no padding" in each.message for each in warnings) == 1


def test_a_target_without_state(tmp_path):
    assert "needs a target that can keep state" in refusal(
        decoder("products"), "onnx", decoder=True
    )
    with pytest.raises(CompileError, match="CachedAttention"):
        api.write(compiled(decoder("products"), PIPELINE), tmp_path)
