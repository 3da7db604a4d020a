"""Tiny decoders with random weights, in the forms that exporters give them."""

import tempfile
from pathlib import Path

import numpy as np

from pycomp.compiler import api
from pycomp.compiler.run import runtimes
from tests.support import feeds as drawn
from tests.support import model, needs, random, reference

VOCABULARY, WIDTH, HEADS, GROUPS, SIZE, LAYERS = 50, 64, 4, 2, 16, 2
FORMS = ("products", "group-query", "attention", "causal-attention")

_ANGLES = np.arange(64)[:, None] * 100.0 ** -np.linspace(0, 1, SIZE // 2)
_TABLES = {"cos": np.float32(np.cos(_ANGLES)), "sin": np.float32(np.sin(_ANGLES))}
_NUMBERS = {
    "i0": 0,
    "i1": 1,
    "l0": [0],
    "l1": [1],
    "l2": [2],
    "l3": [3],
    "l12": [1, 2],
    "half": [SIZE // 2],
    "whole": [SIZE],
    "zero": 0.0,
    "scale": SIZE**-0.5,
    "lowest": np.finfo(np.float32).min,
    "split": [0, 0, -1, SIZE],
    "merged": [0, 0, -1],
    "repeats": [1, 1, HEADS // GROUPS, 1, 1],
    "heads": [0, HEADS, -1, SIZE],
}
_SPELLED_MASK = """
    past_shape = Shape(old_k0)  old = Gather(past_shape, two)
    ids_shape = Shape(input_ids)  count = Gather(ids_shape, i1)  total = Add(old, count)
    keys = Range(i0, total, i1)  rows = Range(old, total, i1)  queries = Unsqueeze(rows, l1)
    earlier = LessOrEqual(keys, queries)
    flags = Cast<to=9>(attention_mask)  real = Unsqueeze(flags, l12)
    visible = And(earlier, real)  mask = Where(visible, zero, lowest)
    c = Gather(cos, position_ids)  cc = Concat<axis=-1>(c, c)  cosines = Unsqueeze(cc, l1)
    s = Gather(sin, position_ids)  ss = Concat<axis=-1>(s, s)  sines = Unsqueeze(ss, l1)
"""
_LENGTHS = """
    sums = ReduceSum<keepdims=0>(attention_mask, l1)  last = Sub(sums, l1)
    lengths = Cast<to=6>(last)
    mask_shape = Shape(attention_mask)  columns = Gather(mask_shape, i1)
    total = Cast<to=6>(columns)
"""
_PADDING = """
    flags = Cast<to=9>(attention_mask)  real = Unsqueeze(flags, l12)
    ids_shape = Shape(input_ids)  count = Slice(ids_shape, l1, l2)
    rows = Concat<axis=0>(count, l1)  mask = Expand(real, rows)
"""


def _products() -> str:
    text = "".join(
        f"{x}s# = Reshape({x}#, split)  {x}h# = Transpose<perm=[0,2,1,3]>({x}s#)\n" for x in "qkv"
    )
    for x in "qk":
        text += f"""
            {x}a# = Slice({x}h#, l0, half, l3)  {x}b# = Slice({x}h#, half, whole, l3)
            {x}n# = Neg({x}b#)  {x}t# = Concat<axis=-1>({x}n#, {x}a#)
            {x}c# = Mul({x}h#, cosines)  {x}d# = Mul({x}t#, sines)  {x}r# = Add({x}c#, {x}d#)
        """
    for x, new in (("k", "kr#"), ("v", "vh#")):
        text += f"""
            new_{x}# = Concat<axis=-2>(old_{x}#, {new})  {x}u# = Unsqueeze(new_{x}#, l2)
            {x}e# = Expand({x}u#, repeats)  {x}all# = Reshape({x}e#, heads)
        """
    return f"""{text}
        swapped# = Transpose<perm=[0,1,3,2]>(kall#)  raw# = MatMul(qr#, swapped#)
        scaled# = Mul(raw#, scale)  scores# = Add(scaled#, mask)  shares# = Softmax(scores#)
        mixed# = MatMul(shares#, vall#)  back# = Transpose<perm=[0,2,1,3]>(mixed#)
        a# = Reshape(back#, merged)
    """


def _attention(mask: str) -> str:
    return f"""
        qr# = RotaryEmbedding<num_heads={HEADS}>(q#, cos, sin, position_ids)
        kr# = RotaryEmbedding<num_heads={GROUPS}>(k#, cos, sin, position_ids)
        a#, new_k#, new_v# = Attention<is_causal=1, q_num_heads={HEADS}, kv_num_heads={GROUPS}>(
            qr#, kr#, v#, {mask}, old_k#, old_v#)
    """


_GROUP_QUERY = f"""
    a#, new_k#, new_v# = com.microsoft.GroupQueryAttention
        <num_heads={HEADS}, kv_num_heads={GROUPS}, do_rotary=1>
        (q#, k#, v#, old_k#, old_v#, lengths, total, cos, sin)
"""


def decoder(form: str, *, batch="b", count="n", edit=lambda text: text, outputs=()):
    """Its caches have no exporter's names, and the presents are in another order than the pasts."""
    start, attention, ports = {
        "products": (_SPELLED_MASK, _products(), ["attention_mask", "position_ids"]),
        "group-query": (_LENGTHS, _GROUP_QUERY, ["attention_mask"]),
        "attention": (_PADDING, _attention("mask"), ["attention_mask", "position_ids"]),
        "causal-attention": ("", _attention('""'), ["position_ids"]),
    }[form]
    values = {
        name: f"int64[{batch},{'t' if name == 'attention_mask' else count}]"
        for name in ["input_ids", *ports]
    }
    text = f"{start} x0 = Gather(table, input_ids)\n"
    for layer in range(LAYERS):
        text += f"""
            q# = MatMul(x#, wq#)  k# = MatMul(x#, wk#)  v# = MatMul(x#, wv#)
            {attention}
            o# = MatMul(a#, wo#)  bent# = Tanh(o#)  x{layer + 1} = Add(x#, bent#)
        """.replace("#", str(layer))
        for seed, (x, heads) in enumerate(zip("qkvo", (HEADS, GROUPS, GROUPS, HEADS), strict=True)):
            values[f"w{x}{layer}"] = random(WIDTH, heads * SIZE, seed=4 * layer + seed) / 8
        values |= {f"old_{x}{layer}": f"float[{batch},{GROUPS},p,{SIZE}]" for x in "kv"}
    table = random(VOCABULARY, WIDTH)
    values |= _NUMBERS | _TABLES | {"two": 2, "table": table, "head": table.T.copy()}
    presents = [f"new_{x}{layer}" for x in "vk" for layer in range(LAYERS)]
    text = edit(f"{text} logits = MatMul(x{LAYERS}, head)")
    return model(text, opset=23, outputs=["logits", *presents, *outputs], **values)


def steps(counts=(3, 1, 1, 1), batch=1):
    """The inputs of each step, of which a model takes those that it has."""
    ids, done = np.random.default_rng(0).integers(0, VOCABULARY, (batch, sum(counts))), 0
    for count in counts:
        yield {
            "input_ids": ids[:, done : done + count].copy(),
            "attention_mask": np.ones((batch, done + count), np.int64),
            "position_ids": np.tile(np.arange(done, done + count), (batch, 1)),
            "beam_idx": np.arange(batch, dtype=np.int32),
        }
        done += count


def expected_logits(proto, feeds):
    """The last token's logits at each step, by onnxruntime."""
    names = [info.name for info in proto.graph.output]
    empty = np.zeros((len(feeds[0]["input_ids"]), GROUPS, 0, SIZE), np.float32)
    cache, logits = {name.replace("new", "old"): empty for name in names if "new" in name}, []
    for feed in feeds:
        pasts = {name: past[feed["beam_idx"]] for name, past in cache.items()}
        results = dict(zip(names, reference(proto, feed | pasts), strict=True))
        cache = {name: results[name.replace("old", "new")] for name in cache}
        logits.append(results["logits"][:, -1:])
    return logits


def merged(*, masked=True, encoded="encoded"):
    """An encoder's decoder with an If between its first step and the later ones, as Whisper's."""

    def heads(name, x):
        return f"""{name}p = MatMul({x}, w{name[:-1]})  {name}s = Reshape({name}p, split)
            {name} = Transpose<perm=[0,2,1,3]>({name}s)
        """

    def branch(at, cached, crossed, presents):
        return f"""b{at} () => (float[b,n,{VOCABULARY}] y{at}, {presents}) {{
            x{at} = Gather(table, input_ids)
            {heads(f"q{at}", f"x{at}")} {heads(f"k{at}", f"x{at}")} {heads(f"v{at}", f"x{at}")}
            {cached} {crossed}
            c{at} = Attention(a{at}, ek{at}, ev{at})  t{at} = Transpose<perm=[0,2,1,3]>(c{at})
            m{at} = Reshape(t{at}, merged)  y{at} = MatMul(m{at}, head)
        }}"""

    first = branch(
        0,
        "a0 = Attention<is_causal=1>(q0, k0, v0)",
        heads("ek0", encoded) + heads("ev0", encoded),
        "k0, v0, ek0, ev0",
    )
    later = branch(
        1,
        f'a1, k2, v2 = Attention<is_causal={int(masked)}>(q1, k1, v1, "", old_k, old_v)',
        "ek1 = Identity(old_ek)  ev1 = Identity(old_ev)  no1 = Neg(none)  no2 = Neg(none)",
        "k2, v2, no1, no2",
    )
    outputs = ["logits", "new_k", "new_v", "new_ek", "new_ev"]
    table, parts = random(VOCABULARY, WIDTH), ("q", "k", "v", "ek", "ev")
    return model(
        f"{', '.join(outputs)} = If<then_branch={later}, else_branch={first}>(is_later)",
        opset=23,
        outputs=outputs,
        input_ids="int64[b,n]",
        **{encoded: f"float[b,e,{WIDTH}]"},
        **{f"old_{x}": f"float[b,{HEADS},p,{SIZE}]" for x in ("k", "v")},
        **{f"old_{x}": f"float[b,{HEADS},e,{SIZE}]" for x in ("ev", "ek")},
        is_later="bool[1]",
        **{f"w{x}": random(WIDTH, WIDTH, seed=seed) / 8 for seed, x in enumerate(parts)},
        **{name: _NUMBERS[name] for name in ("split", "merged")},
        table=table,
        head=table.T.copy(),
        none=np.zeros((0, HEADS, 1, SIZE), np.float32),
    )


def run_steps(module, feeds, target):
    """A compiled decoder's outputs, step after step."""
    with tempfile.TemporaryDirectory() as folder, needs(target):
        api.write(module, folder)
        return runtimes.run_steps(target, Path(folder), "model", feeds).outputs


def expected_of_merged(proto, feeds):
    """Each step's logits, from all tokens so far in the first step's branch."""
    tokens, encoded = np.concatenate([feed["input_ids"] for feed in feeds], 1), feeds[0]["encoded"]
    given = {"input_ids": tokens, "encoded": encoded, "is_later": [False]}
    logits = reference(proto, drawn(proto, given, {"b": 1, "p": 0, "e": encoded.shape[1]}))[0]
    ends = np.cumsum([feed["input_ids"].shape[1] for feed in feeds])
    return [logits[:, end - 1 : end] for end in ends]
