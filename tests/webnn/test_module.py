"""The written module, as an application uses it."""

import numpy as np
import pytest

from pycomp.dialects import webnn
from pycomp.dialects.core import FLOAT16, FLOAT32, INT4, INT8, UINT8, CompileError
from pycomp.dialects.webnn import weights
from pycomp.dialects.webnn.target import WebNN
from tests.webnn.graphs import adapted, graph, random, write

X = random(2, 3)
ODD_NAMES = ["__proto__", "</script>", 'a "b"\n\\', "größe\u2028", "constructor"]


def dense(emit, x):
    return emit(webnn.Relu(emit(webnn.Gemm(x, emit.constant(random(3, 4)), alpha=0.1))))


def error_of(site, folder, statement):
    """The message that a statement throws, with the module's exports in scope."""
    return site.page.evaluate(
        f"""async (url) => {{
          const {{load, buildGraph}} = await import(url);
          try {{ {statement} }} catch (error) {{ return error.message; }}
        }}""",
        site.url(folder / "model.mjs"),
    )


def test_calls_read_as_if_written_by_hand(tmp_path):
    write(adapted(graph(dense, X)), tmp_path)
    assert """
  let x = builder.input("x0", { dataType: "float32", shape: [2, 3] });
  x = builder.gemm(x, weight(0, "float32", [3, 4]), { alpha: 0.1 });
  x = builder.relu(x);
  x = builder.reshape(x, [2, 4]);
  return builder.build({ y0: x });
""" in (tmp_path / "model.mjs").read_text()


def test_declarations_name_the_ports(tmp_path):
    write(adapted(graph(lambda emit, x, _: dense(emit, x), X, X)), tmp_path)
    declarations = (tmp_path / "model.d.mts").read_text()
    assert '"x0": Arrays["float32"] | Numbers;' in declarations
    assert '"x1"?: unknown;' in declarations
    assert '"y0": Arrays["float32"];' in declarations


def test_scalars_written_as_text_are_exact(site, tmp_path):
    numbers = np.array([0.1, 1e-5, -0.0, -3.4028235e38, 7.038531e-26, -np.inf, np.nan], np.float32)
    write(adapted(graph(lambda emit: [emit.constant(each) for each in numbers])), tmp_path)
    np.testing.assert_array_equal(site.run(tmp_path), numbers)


def test_any_name_is_a_port(site, tmp_path):
    arrays = [X + index for index in range(len(ODD_NAMES))]
    module = graph(lambda _, *xs: xs, *arrays, inputs=ODD_NAMES, outputs=ODD_NAMES)
    write(adapted(module), tmp_path)
    np.testing.assert_array_equal(site.run(tmp_path, *arrays), arrays)
    assert "</script>" not in (tmp_path / "model.mjs").read_text()


def test_a_repeated_output_gets_a_port_of_its_own(tmp_path):
    module = graph(lambda _, x: [x, x, x], X, outputs=["y", "y", "y_1"])
    interface = write(adapted(module), tmp_path)
    assert [port["port"] for port in interface["outputs"]] == ["y", "y_2", "y_1"]


def test_an_unread_input_has_no_port(site, tmp_path):
    interface = write(adapted(graph(lambda _, unread, x: x, X, X)), tmp_path)
    assert [port["port"] for port in interface["inputs"]] == [None, "x1"]
    np.testing.assert_array_equal(site.run(tmp_path, X, -X), [-X])


def test_results_in_arrays_reuse_variables(site, tmp_path):
    def build(emit, x):
        first, _, last = emit.results(webnn.Split(x, (1, 1, 1), axis=1))
        return emit.sub(first, last)

    write(adapted(graph(build, X)), tmp_path)
    np.testing.assert_array_equal(site.run(tmp_path, X), [X[:, :1] - X[:, 2:]])


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("await load({weights: new ArrayBuffer(5)})", "model.weights should have 48 bytes, not 5"),
        ("await buildGraph(null, new Uint8Array(48))", "must be the ArrayBuffer of model.weights"),
        ("await load({weights: 'absent.weights'})", "absent.weights: HTTP 404"),
        ("await (await load()).run({x0: [1, 2]})", '"x0" needs 6 values [2,3], not 2'),
        ("await (await load()).run({})", '"x0" needs 6 values [2,3], not none'),
    ],
)
def test_misuse_is_explained(statement, message, site, tmp_path):
    write(adapted(graph(dense, X)), tmp_path)
    assert message in error_of(site, tmp_path, statement)


def test_an_integer_that_does_not_fit_its_port_is_refused(site, tmp_path):
    write(adapted(graph(lambda _, x: x, np.zeros(2, np.int32))), tmp_path)
    statement = "await (await load()).run({x0: new BigInt64Array([1n, 2n ** 40n])})"
    assert "int32, which cannot hold 1099511627776" in error_of(site, tmp_path, statement)


def test_missing_support_shows_before_the_download(site, tmp_path):
    write(graph(lambda emit, x: emit.add(x, x), np.zeros([1] * 8, np.int8)), tmp_path)
    (tmp_path / "model.weights").unlink()
    assert "lacks add with a of int8 and rank 8" in error_of(site, tmp_path, "await load()")


def quantized_weight(emit, codes, scale, zero_point, dtype, float_type=FLOAT32):
    parts = zip((codes, scale, zero_point), (dtype, float_type, dtype), strict=True)
    return emit(webnn.DequantizeLinear(*(emit.constant(*part) for part in parts)))


def quantization(shape, blocks, dtype):
    generator, (low, high) = np.random.default_rng(0), dtype.bounds
    codes, zero_point = (generator.integers(low, high + 1, each) for each in (shape, blocks))
    scale = generator.integers(1, 9, blocks) / 8
    block = np.ones(np.floor_divide(shape, blocks))
    return (codes, scale, zero_point), (codes - np.kron(zero_point, block)) * np.kron(scale, block)


@pytest.mark.parametrize("float_type", [FLOAT32, FLOAT16])
@pytest.mark.parametrize(("dtype", "blocks"), [(UINT8, (1, 1)), (INT8, (1, 9)), (INT4, (5, 3))])
def test_weights_are_dequantized_while_loading(dtype, blocks, float_type, site, tmp_path):
    parts, expected = quantization((15, 9), blocks, dtype)
    write(adapted(graph(lambda emit: quantized_weight(emit, *parts, dtype, float_type))), tmp_path)
    assert "builder.dequantizeLinear" not in (tmp_path / "model.mjs").read_text()
    np.testing.assert_array_equal(site.run(tmp_path), [expected])


@pytest.mark.parametrize("shape", [(4, 48), (8, 24), (4, 6, 2, 4), (192,), (3, 64), (2, 96)])
def test_quantized_weights_can_be_reshaped(shape, site, tmp_path):
    parts, expected = quantization((4, 6, 8), (4, 3, 1), INT8)
    module = graph(lambda emit: emit.reshape(quantized_weight(emit, *parts, INT8), shape))
    write(adapted(module), tmp_path)
    np.testing.assert_array_equal(site.run(tmp_path), [expected.reshape(shape)])


PARTS, TABLE = quantization((12, 10), (3, 10), INT8)
ROWS = np.array([[0, 11, -1], [5, -12, 7]], np.int32)
READERS = {
    "gather": (webnn.Gather, lambda w, x: (w, x), ROWS, TABLE[ROWS]),
    "matmul": (webnn.Matmul, lambda w, x: (x, w), random(2, 1, 12), random(2, 1, 12) @ TABLE),
    "gemm": (webnn.Gemm, lambda w, x: (x, w), random(2, 12), random(2, 12) @ TABLE),
    "other": (webnn.Add, lambda w, x: (x, w), random(10), random(10) + TABLE),
}


@pytest.mark.parametrize("is_quantized", [False, True])
@pytest.mark.parametrize(("kind", "order", "x", "expected"), READERS.values(), ids=READERS)
def test_large_weights_are_split(
    kind, order, x, expected, is_quantized, site, tmp_path, monkeypatch
):
    def build(emit, x):
        plain = emit.constant(TABLE, FLOAT32)
        return emit(
            kind(*order(quantized_weight(emit, *PARTS, INT8) if is_quantized else plain, x))
        )

    monkeypatch.setattr(weights, "MAX_CONSTANT_BYTES", 130)
    module = adapted(graph(build, x))
    held = [value for op in module.walk() for value in op.results if weights.is_weight(value)]
    assert max(map(weights.byte_length, held)) <= 130
    write(module, tmp_path)
    np.testing.assert_allclose(site.run(tmp_path, x), [expected], rtol=1e-4, atol=1e-4)


def test_the_verifier_refuses_an_input_as_output():
    with pytest.raises(CompileError, match="the output 'y0' is an input"):
        WebNN().verify(graph(lambda _, x: x, X))
