"""One step of a small Llama-like decoder, with the ports that exported decoders have.

Its weights are seeded random numbers, so its tokens mean nothing, but each depends on all before.
"""

import numpy as np
import onnx
import onnx.parser

VOCABULARY, WIDTH, LAYERS, POSITIONS = 96, 64, 2, 128
HEADS, SHARED_HEADS, HEAD_SIZE = 4, 2, 16

LAYER = """
    a{i} = RMSNormalization(x{i}, gain)
    q{i} = MatMul(a{i}, wq{i})
    k{i} = MatMul(a{i}, wk{i})
    v{i} = MatMul(a{i}, wv{i})
    rq{i} = RotaryEmbedding<num_heads={heads}>(q{i}, cos, sin, position_ids)
    rk{i} = RotaryEmbedding<num_heads={shared}>(k{i}, cos, sin, position_ids)
    seen{i}, present_key{i}, present_value{i} =
        Attention<q_num_heads={heads}, kv_num_heads={shared}>(
            rq{i}, rk{i}, v{i}, visible, past_key{i}, past_value{i})
    mixed{i} = MatMul(seen{i}, wo{i})
    h{i} = Add(x{i}, mixed{i})
    b{i} = RMSNormalization(h{i}, gain)
    up{i} = MatMul(b{i}, wu{i})
    active{i} = Gelu(up{i})
    down{i} = MatMul(active{i}, wd{i})
    x{following} = Add(h{i}, down{i})
"""


def weights() -> dict[str, np.ndarray]:
    generator, shared = np.random.default_rng(0), SHARED_HEADS * HEAD_SIZE
    layer = {"wq": WIDTH, "wk": shared, "wv": shared, "wo": WIDTH, "wu": WIDTH, "wd": WIDTH}
    widths = {f"{name}{i}": width for i in range(LAYERS) for name, width in layer.items()}
    angles = np.outer(np.arange(POSITIONS), 1e4 ** -np.linspace(0, 1, HEAD_SIZE // 2, False))
    return {
        "embedding": generator.normal(0, 1, (VOCABULARY, WIDTH)),
        "head": generator.normal(0, 1, (WIDTH, VOCABULARY)),
        "gain": np.ones(WIDTH),
        "cos": np.cos(angles),
        "sin": np.sin(angles),
        **{name: generator.normal(0, 0.2, (WIDTH, width)) for name, width in widths.items()},
    }


def caches(prefix: str, length: str) -> str:
    kind = f"float[1, {SHARED_HEADS}, {length}, {HEAD_SIZE}]"
    names = (f"{prefix}_{part}{i}" for i in range(LAYERS) for part in ("key", "value"))
    return ", ".join(f"{kind} {name}" for name in names)


def make_model() -> onnx.ModelProto:
    layers = (
        LAYER.format(i=i, following=i + 1, heads=HEADS, shared=SHARED_HEADS) for i in range(LAYERS)
    )
    model = onnx.parser.parse_model(f"""
        <ir_version: 11, opset_import: ["": 23]>
        decoder (
            int32[1, 1] input_ids, int64[1, 1] position_ids, int32[1, total] attention_mask,
            {caches("past", "past")}
        ) => (float[1, 1, {VOCABULARY}] logits, {caches("present", "total")}) {{
            x0 = Gather(embedding, input_ids)
            visible = Cast<to={onnx.TensorProto.BOOL}>(attention_mask)
            {"".join(layers)}
            last = RMSNormalization(x{LAYERS}, gain)
            logits = MatMul(last, head)
        }}""")
    for name, array in weights().items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array.astype(np.float32), name))
    return model
