"""`loadDecoder` in a browser, against onnxruntime."""

import numpy as np
import onnx
import pytest

from pycomp.compiler import api
from pycomp.dialects import webnn
from pycomp.dialects.webnn import weights
from tests.decoders.models import (
    FORMS,
    VOCABULARY,
    WIDTH,
    decoder,
    expected_logits,
    expected_of_merged,
    merged,
    steps,
)
from tests.support import assert_close, assert_matches, compiled, model, random, refusal, tensor

SMALL = {"capacity": 4, "chunk": 8}
"""So that a few tokens outgrow the cache several times, and a prompt has several pieces."""
_TAKE_STEPS = """
  const logits = [];
  for (const step of given) {
    if (step === "reset") decoder.reset();
    else logits.push([...(await decoder.step(...step))]);
  }
  return logits;
"""


@pytest.fixture
def script(site, tmp_path):
    """Compiles a model, and gives a function that runs JavaScript on a fresh `decoder` of it."""

    def compile(proto, **flags):
        api.write(compiled(proto, "onnx-to-webnn", decoder=True, **flags), tmp_path)

        def run(body, given=None, **options):
            source = f"""async ([url, options, given]) => {{
              const module = await import(url);
              const failure = async (act) => {{
                try {{ await act(); }} catch (error) {{ return error.message; }}
              }};
              const decoder = await module.loadDecoder(options);
              try {{ {body} }} finally {{ decoder.destroy(); }}
            }}"""
            return site.page.evaluate(source, [site.url(tmp_path / "model.mjs"), options, given])

        return run

    return compile


def logits_of(run, calls, **options):
    return [np.float32([[each]]) for each in run(_TAKE_STEPS, calls, **options)]


def ids_of(feeds):
    return [[feed["input_ids"][0].tolist()] for feed in feeds]


def assert_steps(script, proto, counts, **options):
    feeds = list(steps(counts))
    logits = logits_of(script(proto), ids_of(feeds), **options)
    assert_close(logits, expected_logits(proto, feeds))


def edited(old, new, form="products"):
    def edit(text):
        assert old in text
        return text.replace(old, new)

    return decoder(form, edit=edit)


@pytest.mark.parametrize("form", FORMS)
def test_the_cache_grows_and_prompts_are_padded(form, script):
    assert_steps(script, decoder(form), (3, 1, 1, 1, 1, 1, 1, 19, 2, 1, 5, 1), **SMALL)


@pytest.mark.parametrize("options", [{}, {"chunk": 1}, {"capacity": 1, "shareWeights": True}])
def test_options_change_no_result(options, script):
    assert_steps(script, decoder("group-query"), (1, 1, 35, 1, 3), **options)


@pytest.mark.parametrize(
    "mask",
    [
        # Zeros for the past, joined with a triangle for the new tokens.
        """n1 = Unsqueeze(count, l0)  p1 = Unsqueeze(old, l0)  np = Concat<axis=0>(n1, p1)
        nn = Concat<axis=0>(n1, n1)  before = Expand(zero, np)  square = Expand(lowest, nn)
        after = Trilu(square, i1)  hard = Concat<axis=1>(before, after)
        mask = Where(real, hard, lowest)""",
        # A triangle whose diagonal is the past's length.
        """n1 = Unsqueeze(count, l0)  t1 = Unsqueeze(total, l0)  nt = Concat<axis=0>(n1, t1)
        oblong = Expand(lowest, nt)  k = Add(old, i1)  hard = Trilu(oblong, k)
        mask = Where(real, hard, lowest)""",
        # A bias that depends on the number of all tokens.
        """hard = Where(visible, zero, lowest)  far = Cast<to=1>(keys)  t = Cast<to=1>(total)
        bias = Div(far, t)  mask = Add(hard, bias)""",
        # One that counts from the end.
        """hard = Where(visible, zero, lowest)  far = Cast<to=1>(keys)  m1 = Neg(l1)
        huge = Constant<value_ints=[-1000000]>()  back = Slice(far, m1, huge, l0, m1)
        bias = Mul(back, scale)  mask = Sub(hard, bias)""",
    ],
    ids=["joined", "diagonal", "total", "reversed"],
)
def test_masks_see_the_actual_sizes(mask, script):
    proto = edited("mask = Where(visible, zero, lowest)", mask)
    assert_steps(script, proto, (3, 1, 1, 7, 1, 2), **SMALL)


@pytest.mark.parametrize(
    "op", ["Softmax<axis=1>(o0)", "ReduceMean(o0, l1)", "ReduceMin(o0, l1)", "CumSum(o0, i1)"]
)
def test_ops_along_the_tokens_leave_the_padding_out(op, script):
    assert_steps(script, edited("Tanh(o0)", op), (3, 1, 7))


def test_a_prompt_is_one_piece_if_its_tokens_see_later_ones(script):
    assert_steps(script, edited("And(earlier, real)", "Identity(real)"), (21, 1, 11), **SMALL)


@pytest.mark.parametrize("form", ["products", "attention"])
def test_a_mask_and_positions_of_ones_own(form, script):
    proto, feeds = decoder(form), list(steps((12, 1, 3)))
    calls = ids_of(feeds)
    for feed, call in zip(feeds, calls, strict=True):
        feed["attention_mask"][:, [1, 9]] = 0
        feed["position_ids"] *= 2
        call.append({name: feed[name][0].tolist() for name in ("attention_mask", "position_ids")})
    assert_close(logits_of(script(proto), calls, **SMALL), expected_logits(proto, feeds))


def test_a_reset_starts_anew(script):
    """The second text reuses the first's cache, and the third gets a smaller one."""
    proto = decoder("products")
    texts = [list(steps(counts)) for counts in ((40, 1), (9, 1, 1), (1, 1, 2))]
    for shift, feed in ((shift, feed) for shift, text in enumerate(texts) for feed in text):
        feed["input_ids"] = (feed["input_ids"] + shift) % VOCABULARY
    calls = [call for text in texts for call in ("reset", *ids_of(text))]
    expected = [each for text in texts for each in expected_logits(proto, text)]
    assert_close(logits_of(script(proto), calls, **SMALL), expected)


def test_a_nan_reaches_neither_other_tokens_through_the_padding_nor_the_next_text(script):
    """Prompts are padded with the id 0."""
    proto, feeds = decoder("products"), list(steps((3, 1, 2)))
    (table,) = (each for each in proto.graph.initializer if each.name == "table")
    rows = onnx.numpy_helper.to_array(table).copy()
    rows[0] = np.nan
    table.CopyFrom(onnx.numpy_helper.from_array(rows, "table"))
    for feed in feeds:
        feed["input_ids"] |= 1
    logits = logits_of(script(proto), [[[0] * 12], "reset", *ids_of(feeds)], **SMALL)
    assert_close(logits[1:], expected_logits(proto, feeds))


@pytest.mark.parametrize("masked", [True, False])
def test_each_text_has_its_own_encoder_output(masked, script):
    proto, calls, expected = merged(masked=masked), [], []
    for seed, length in enumerate((7, 7, 3)):
        encoded = random(1, length, WIDTH, seed=seed)
        feeds = [feed | {"encoded": encoded} for feed in steps((3, 1, 9, 1))]
        first, *later = ids_of(feeds)
        given = {"encoded": {"data": encoded.ravel().tolist(), "shape": list(encoded.shape)}}
        calls += ["reset", [*first, given], *later]
        expected += expected_of_merged(proto, feeds)
    run = script(proto)
    assert_close(logits_of(run, calls, **SMALL), expected)
    assert 'step(ids, { "encoded"' in run("return failure(() => decoder.step([1]))")


@pytest.mark.parametrize("form", FORMS)
def test_the_text_ends_where_the_table_of_positions_does(form, script):
    proto, feeds = decoder(form), list(steps((41, 22, 1)))
    run = script(proto)
    assert_close(logits_of(run, ids_of(feeds)), expected_logits(proto, feeds))
    limit, message = run("""
      await decoder.step(Array(63).fill(1));
      return [module.maxTokens, await failure(() => decoder.step([1, 2]))];
    """)
    assert limit == 64
    assert "positions for 64 tokens, and this step would make 65" in message


def test_a_mask_that_is_cut_from_a_table_limits_the_text_too(script):
    proto = edited(
        "earlier = LessOrEqual(keys, queries)",
        """twenty = Constant<value_int=20>()  all = Range(i0, twenty, i1)
        column = Unsqueeze(all, l1)  triangle = LessOrEqual(all, column)
        p1 = Unsqueeze(old, l0)  t1 = Unsqueeze(total, l0)
        band = Slice(triangle, p1, t1, l0)  earlier = Slice(band, l0, t1, l1)""",
    )
    assert_steps(script, proto, (3, 1, 13, 2, 1), **SMALL)
    assert script(proto)("return module.maxTokens") == 20


def test_wrong_calls_are_refused_and_change_nothing(script):
    proto, feeds = decoder("products"), list(steps((3, 1)))
    wrong = {
        "decoder.step([])": "at least one token",
        "decoder.step(3)": "an array of token ids",
        "decoder.step('text')": "an array of token ids",
        f"decoder.step([1, {VOCABULARY}])": f"from 0 to {VOCABULARY - 1}, not {VOCABULARY}",
        "decoder.step([-1])": "not -1",
        "decoder.step([1.5])": "not 1.5",
        "decoder.step([null])": "not null",
        "decoder.step([1], { position_ids: [64] })": "from 0 to 63, not 64",
        "decoder.step([1], { attention_mask: [1] })": "needs 4 values",
        "decoder.step([1], { mask: [1] })": 'not "mask"',
        "module.loadDecoder({ capacity: 0 })": "capacity must be a whole number",
    }
    attempts = ", ".join(f"await failure(() => {call})" for call in wrong)
    messages, busy, length, logits, destroyed = script(proto)(
        f"""
        const first = decoder.step(BigInt64Array.from(given[0][0], BigInt));
        const busy = [await failure(() => decoder.step([1])), await failure(() => decoder.reset())];
        await first;
        const [messages, length] = [[{attempts}], decoder.length];
        const logits = [...(await decoder.step(...given[1]))];
        const last = failure(() => decoder.step([1]));
        decoder.destroy();
        const destroyed = [await last, await failure(() => decoder.step([1]))];
        return [messages, busy, length, logits, destroyed];
        """,
        ids_of(feeds),
    )
    for message, words in zip(messages, wrong.values(), strict=True):
        assert words in message
    assert busy == [f"Await the last step before you call {name}." for name in ("step", "reset")]
    assert destroyed == ["The decoder has been destroyed."] * 2
    assert length == 3
    assert_close([np.float32([[logits]])], expected_logits(proto, feeds)[1:])


@pytest.mark.parametrize("share", [False, True])
def test_only_the_graph_for_one_token_gets_a_copy_of_the_weights(share, script, tmp_path):
    """The context is the caller's, and outlives all that the decoder made in it."""
    by_prompts, by_token, left = script(decoder("products"))(
        """
        const context = await navigator.ml.createContext();
        const [{ constant }, createTensor] = [MLGraphBuilder.prototype, context.createTensor];
        let [bytes, alive] = [0, 0];
        MLGraphBuilder.prototype.constant = function (descriptor, data) {
          bytes += data.byteLength ?? 0;
          return constant.call(this, descriptor, data);
        };
        context.createTensor = async (descriptor) => {
          const tensor = await createTensor.call(context, descriptor);
          const destroy = tensor.destroy.bind(tensor);
          alive++;
          return Object.assign(tensor, { destroy: () => (alive--, destroy()) });
        };
        const own = await module.loadDecoder({ context, shareWeights: given, capacity: 8 });
        await own.step([1, 2, 3]);
        await own.step(Array(40).fill(1));
        const byPrompts = bytes;
        await own.step([1]);
        MLGraphBuilder.prototype.constant = constant;
        own.destroy();
        (await createTensor.call(context, { dataType: "float32", shape: [1] })).destroy();
        return [byPrompts, bytes - byPrompts, alive];
        """,
        share,
    )
    stored = (tmp_path / "model.weights").stat().st_size
    assert by_prompts < stored / 10
    assert by_token < stored / 10 if share else stored * 0.9 < by_token < stored * 1.1
    assert left == 0


def test_a_tied_table_is_stored_once(tmp_path):
    api.write(compiled(decoder("products"), "onnx-to-webnn", decoder=True), tmp_path)
    table, stored = random(VOCABULARY, WIDTH), (tmp_path / "model.weights").read_bytes()
    assert stored.count(table.tobytes()) == 1
    assert table.T.tobytes() not in stored


@pytest.mark.parametrize("head", ["MatMul(x, head)", "Gemm(x, head, bias)"])
def test_a_tied_table_without_a_cache(head, tmp_path):
    table = random(VOCABULARY, WIDTH)
    values = {"table": table, "head": table.T.copy(), "bias": random(VOCABULARY)}
    proto = model(f"x = Gather(table, ids)  y = {head}", ids="int64[3]", **values)
    api.write(assert_matches(proto, "webnn"), tmp_path)
    assert (tmp_path / "model.weights").stat().st_size < 1.1 * table.nbytes


def test_a_table_above_the_browsers_limit_is_stored_once_in_pieces(script, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "MAX_CONSTANT_BYTES", 9000)
    assert_steps(script, decoder("products"), (11, 1, 1), **SMALL)
    stored = (tmp_path / "model.weights").read_bytes()
    assert {stored.count(row.tobytes()) for row in random(VOCABULARY, WIDTH)} == {1}


@pytest.mark.parametrize(
    "flags", [{"profile": "webnn-portable"}, {"weights": "fp16"}], ids=["portable", "fp16"]
)
def test_with_other_flags(flags, script):
    proto, feeds = decoder("group-query"), list(steps((11, 1, 1)))
    logits = logits_of(script(proto, **flags), ids_of(feeds), **SMALL)
    assert_close(logits, expected_logits(proto, feeds), 5e-3 if "weights" in flags else None)


@pytest.mark.parametrize("block", [0, 16], ids=["int8", "int4"])
def test_quantized_weights(block, script, tmp_path):
    proto = decoder("group-query")
    graph, floats = proto.graph, 0
    to = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4) if block else np.int8
    for weight in [each for each in graph.initializer if each.dims[:1] == [WIDTH]]:
        name, (rows, columns) = weight.name, weight.dims
        scales = abs(random(*([rows // block] if block else []), columns)) / 40
        codes = random(rows, columns, dtype=np.int8).clip(-8, 7).astype(to)
        graph.initializer.remove(weight)
        graph.initializer.extend([tensor(f"{name}_codes", codes), tensor(f"{name}_scales", scales)])
        parts, axis = (
            [f"{name}_codes", f"{name}_scales"],
            {"axis": 0, "block_size": block} if block else {},
        )
        graph.node.insert(0, onnx.helper.make_node("DequantizeLinear", parts, [name], **axis))
        floats += 4 * codes.size
    assert_steps(script, proto, (11, 1, 1), **SMALL)
    assert (tmp_path / "model.weights").stat().st_size < floats * 0.6


def test_the_textual_ir_keeps_what_the_module_needs():
    module = compiled(decoder("products"), "onnx-to-webnn", decoder=True)
    decoding = webnn.Decoding.of(api.parse(api.to_text(module)))
    assert decoding == ("input_ids", "t", VOCABULARY, True, "attention_mask", "position_ids", 64)


def test_an_op_that_would_read_the_padding_is_refused():
    interleaved = "Transpose<perm=[0,2,1]>(o0)  like = Shape(o0)  bent0 = Reshape(turned, like)"
    proto = edited("bent0 = Tanh(o0)", f"turned = {interleaved}")
    assert "would mix them with the padding" in refusal(proto, "webnn", decoder=True)


def test_other_outputs_are_refused():
    proto = decoder("products", outputs=["x1"])
    assert "just the last token's logits" in refusal(proto, "webnn", decoder=True)
