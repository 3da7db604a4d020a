"""One module and one weights file, at sizes chosen in the browser."""

import numpy as np
import pytest

import pycomp
from pycomp.dialects.core import program
from tests.support import (
    assert_close,
    assert_matches,
    compiled,
    feeds,
    model,
    needs,
    node,
    random,
    reference,
    refusal,
    run,
)

END = 2**63 - 1
IMAGE = "float[1,2,h,w]"
IMAGES = [{"h": 1, "w": 1}, {"h": 2, "w": 5}, {"h": 7, "w": 4}]
ROWS = [{"n": 1}, {"n": 2}, {"n": 7}]
CACHE = model(
    "all = Concat<axis=0>(past, x)  y = Softmax<axis=0>(all)  twice = Add(past, past)",
    x="float[n,3]",
    past="float[p,3]",
)


def resize(mode, **attributes):
    return node("Resize", IMAGE, None, [1.0, 1, 2, 3], mode=mode, **attributes)


MODELS = {
    "a cache that starts empty": (CACHE, [{"n": 2, "p": 0}, {"n": 1, "p": 3}]),
    "an input that one token does not need": (
        model(
            "head = Slice(x, a, b)  h = Relu(head)  y = Concat<axis=0>(start, h)",
            x="float[n,3]",
            a=[0],
            b=[-1],
            start=random(1, 3),
        ),
        ROWS,
    ),
    "padding what may be empty": (
        model("h = Slice(x, a, b)  y = Pad(h, p)", x="float[n,3]", a=[0], b=[-1], p=[1, 0, 0, 0]),
        ROWS,
    ),
    "padding an empty cache": (
        node("Pad", "float[p,3]", [0, 0, 2, 0], -np.inf),
        [{"p": 0}, {"p": 2}],
    ),
    "sizes and positions as data": (
        model(
            """s = Shape(x)  n = Gather(s, zero)  r = Range(one, n, two)  all = Range(zero, n, one)
            f = Cast<to=1>(n)  y = Div(x, f)  z = Gather(x, all)  m = Trilu(x)  t = Mul(s, s)""",
            x="float[n,3]",
            zero=0,
            one=1,
            two=2,
        ),
        ROWS,
    ),
    "strided and reversed slices": (
        model(
            "y = Slice(x, zero, end, zero, three)  z = Slice(x, last, start, zero, back)",
            x="float[n,3]",
            zero=[0],
            end=[END],
            three=[3],
            last=[-1],
            start=[-END],
            back=[-2],
        ),
        ROWS,
    ),
    "indices from the end": (
        model("y = Gather(x, a)  z = Gather(x, b)", x="float[n,3]", a=-1, b=[0, -1, 0]),
        ROWS,
    ),
    "uneven halves": (node("Split", "float[n,3]", num_outputs=2, outputs=2), ROWS[1:]),
    "expanding": (
        model("s = Shape(x)  y = Expand(v, s)", x="float[n,3]", v="float[3]"),
        ROWS,
    ),
    "the last of the greatest": (node("ArgMax", "float[n,3]", select_last_index=1), ROWS),
    "a stride beyond the image": (node("Conv", IMAGE, random(3, 2, 1, 1), strides=[2, 3]), IMAGES),
    "same padding": (
        node("Conv", IMAGE, random(3, 2, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
        IMAGES,
    ),
    "a transposed convolution": (
        node("ConvTranspose", IMAGE, random(2, 3, 3, 3), strides=[2, 4], pads=[1, 1, 0, 0]),
        IMAGES,
    ),
    **{
        f"{pool} by {stride}": (
            node(pool, IMAGE, kernel_shape=[3, 3], strides=[stride] * 2, pads=[1] * 4, ceil_mode=1),
            IMAGES[1:],
        )
        for pool in ("MaxPool", "AveragePool")
        for stride in (1, 2)
    },
    "nearest resizing": (resize("nearest"), IMAGES),
    "linear resizing": (resize("linear"), IMAGES),
    "linear resizing to a fixed size": (
        node("Resize", IMAGE, None, None, [1, 2, 3, 4], mode="linear"),
        IMAGES,
    ),
    **{
        f"{mode} padding by {width}": (
            node("Pad", "float[n,2]", [width, 0, 1, 0], mode=mode),
            [{"n": width + 1}, {"n": width + 4}],
        )
        for mode in ("edge", "reflect", "wrap")
        for width in (2, 20)
    },
    "scattering": (
        model(
            "y = ScatterND(x, at, u)  z = ScatterElements(x, last, row)",
            x="float[n,3]",
            at=[[0], [-1]],
            u="float[2,3]",
            last=[[-1, 0, -1]],
            row="float[1,3]",
        ),
        ROWS,
    ),
    "scattering nothing": (
        model(
            """u = Slice(x, one, end)  m = ArgMax<axis=1>(u)  at = Mul(m, zero)
            y = ScatterND(x, at, u)""",
            x="float[n,3]",
            zero=0,
            one=[1],
            end=[END],
        ),
        ROWS,
    ),
    "scattering any number": (
        model(
            "at = ArgMax<axis=1>(u)  y = ScatterElements(x, at, first)",
            x="float[3,1]",
            u="float[n,3]",
            first="float[n,1]",
        ),
        ROWS,
    ),
    **{
        kind: (
            node(
                kind,
                "float[n,b,3]",
                random(2, gates * 4, 3),
                random(2, gates * 4, 4),
                random(2, gates * 8),
                hidden_size=4,
                direction="bidirectional",
                outputs=2,
            ),
            [{"n": 1, "b": 2}, {"n": 5, "b": 1}],
        )
        for kind, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1))
    },
}


@pytest.mark.parametrize(("proto", "sizes"), MODELS.values(), ids=MODELS)
def test_one_compilation_is_right_at_every_size(proto, sizes):
    assert_matches(proto, "webnn", sizes=sizes)


@pytest.mark.parametrize(("proto", "sizes"), MODELS.values(), ids=MODELS)
def test_the_graph_survives_text_and_raising(proto, sizes):
    module = pycomp.parse(pycomp.to_text(compiled(proto, "onnx-to-webnn")))
    pycomp.run_passes(module, "webnn-to-onnx")
    arrays = feeds(proto, sizes=sizes[-1])
    narrowed = {n: a.astype(np.int32) if a.dtype == np.int64 else a for n, a in arrays.items()}
    expected = reference(proto, arrays)
    results = run(module, narrowed, "numpy")
    assert_close([a.astype(b.dtype) for a, b in zip(results, expected, strict=True)], expected)


def test_least_sizes_leave_a_cache_free_to_be_empty():
    assert program.least_sizes(compiled(CACHE, "onnx-to-webnn")) == {"n": 1}


def test_a_size_that_depends_on_data_is_refused():
    assert "NonZero" in refusal(node("NonZero", "float[n]"), "webnn")


def test_check_runs_one_compilation_at_two_sizes(pycomp_command, tmp_path):
    with needs("webnn"):
        status, _, said = pycomp_command(CACHE, "-p", "onnx-to-webnn", "-o", tmp_path, "--check")
    assert status == 0
    assert said.count("ok    'y'") == 2


def in_page(site, folder, proto, body, **options):
    """What a function body gives that sees the module as `m`, or the message that it throws."""
    pycomp.compile(proto, "onnx-to-webnn", folder, **options)
    return site.page.evaluate(
        f"""async (url) => {{
          const m = await import(url);
          const ones = (a, b) => ({{data: Array(a * b).fill(1), shape: [a, b]}});
          try {{ {body} }} catch (error) {{ return error.message; }}
        }}""",
        site.url(folder / "model.mjs"),
    )


def test_run_takes_and_gives_shapes(site, tmp_path):
    body = """const {y, twice} = await (await m.load()).run({x: ones(2, 3), past: ones(0, 3)});
              return [[...y.data], y.shape, twice.data.length, twice.shape];"""
    assert in_page(site, tmp_path, CACHE, body) == [[0.5] * 6, [2, 3], 0, [0, 3]]


def test_a_bare_array_takes_its_shape_from_the_others(site, tmp_path):
    proto = node("Add", "float[n,2]", "float[n,2]")
    body = "return [...(await (await m.load()).run({x0: ones(2, 2), x1: [1, 2, 3, 4]})).y0.data];"
    assert in_page(site, tmp_path, proto, body) == [2, 3, 4, 5]


def test_an_empty_port_is_null(site, tmp_path):
    body = """return [0, 4].map((p) => Object.values(m.portsFor({n: 1, p})).flat().map(
                ({port, shape}) => [port, shape[0]]));"""
    assert in_page(site, tmp_path, CACHE, body) == [
        [["x", 1], [None, 0], ["y", 1], [None, 0]],
        [["x", 1], ["past", 4], ["y", 5], ["twice", 4]],
    ]


def test_the_most_recent_graphs_are_kept_and_runs_may_overlap(site, tmp_path):
    body = """const {build} = MLGraphBuilder.prototype;
              let builds = 0;
              MLGraphBuilder.prototype.build = function (outputs) {
                builds++;
                return build.call(this, outputs);
              };
              const model = await m.load({graphs: 2});
              const past = ones(0, 3);
              const runs = [1, 2, 1, 4, 1, 2].map((n) => model.run({x: ones(n, 3), past}));
              const results = await Promise.all(runs);
              MLGraphBuilder.prototype.build = build;
              return [builds, results.map(({y}) => y.data[0])];"""
    assert in_page(site, tmp_path, CACHE, body) == [4, [1, 0.5, 1, 0.25, 1, 0.5]]


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ("x: ones(0, 3), past: ones(1, 3)", '"n" must be at least 1, not 0'),
        ("x: ones(1, 4), past: ones(1, 3)", '"x" must have the shape [n,3]'),
        ("x: ones(1, 3), past: [1, 1, 1]", 'from the input "past", given as { data, shape }'),
        ("x: {data: [1], shape: [1, 3]}, past: ones(1, 3)", '"x" needs 3 values'),
    ],
)
def test_a_wrong_size_is_named(inputs, words, site, tmp_path):
    assert words in in_page(site, tmp_path, CACHE, f"await (await m.load()).run({{{inputs}}});")


def test_what_no_least_size_can_say_is_checked_by_node(site, tmp_path):
    proto = model(
        "n = Shape(b)  rest = Slice(a, n, end)  y = ReduceMax(rest)",
        a="float[n]",
        b="float[k]",
        end=[END],
    )
    assert "ReduceMax node 'y'" in in_page(site, tmp_path, proto, "m.portsFor({n: 2, k: 2});")


def test_any_name_is_a_size(site, tmp_path):
    names = ["__proto__", '"</script> + 1']
    body = "return (await (await m.load()).run({x0: ones(2, 3)})).y0.shape;"
    proto = node("Transpose", "float[a,b]")
    assert in_page(site, tmp_path, proto, body, input_shapes={"x0": names}) == [3, 2]


def test_a_quantized_weight_serves_every_size(site, tmp_path):
    proto = model(
        "w = DequantizeLinear(q, s)  y = MatMul(x, w)",
        x="float[n,64]",
        q=np.ones((64, 64), np.int8),
        s=0.5,
    )
    body = """const model = await m.load();
              const runs = [1, 2].map((n) => model.run({x: ones(n, 64)}));
              return (await Promise.all(runs)).map(({y}) => y.data.at(-1));"""
    assert in_page(site, tmp_path, proto, body) == [32, 32]
    assert "constant(dequantizeOnce(" in (tmp_path / "model.mjs").read_text()
