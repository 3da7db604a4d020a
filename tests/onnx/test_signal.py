import numpy as np
import pytest

from tests.onnx.nn_support import assert_right, floats
from tests.support import BACKENDS, assert_close, assert_matches, compiled, model, node, random, run


@pytest.mark.parametrize("length", [None, 4, 9])
@pytest.mark.parametrize(
    ("parts", "inverse", "onesided"), [(1, 0, 0), (1, 0, 1), (2, 0, 0), (2, 1, 0)]
)
def test_dft(parts, inverse, onesided, length):
    proto = node("DFT", floats("n", 6, 3, parts), length, 1, inverse=inverse, onesided=onesided)
    assert_right(proto, sizes=[{"n": 2}])


@pytest.mark.parametrize("length", [None, 7])
def test_a_half_spectrum_gives_a_real_signal(length):
    def expected(x):
        return [np.fft.irfft(x[..., 0] + 1j * x[..., 1], length)[..., None].astype(np.float32)]

    assert_right(node("DFT", "float[2,4,2]", length, inverse=1, onesided=1), expected=expected)


def test_a_long_transform():
    assert_right(node("DFT", "float[1,300,2]"))


def test_the_axis_was_an_attribute():
    assert_right(node("DFT", "float[2,4,3,1]", opset=17))


@pytest.mark.parametrize("onesided", [0, 1])
@pytest.mark.parametrize("framing", [[random(8)], ["float[8]"], [None, 8]])
def test_stft(framing, onesided):
    assert_right(
        node("STFT", "float[2,t,1]", 3, *framing, onesided=onesided), sizes=[{"t": 8}, {"t": 21}]
    )


@pytest.mark.parametrize("target", BACKENDS)
def test_stft_on_targets(target):
    assert_matches(node("STFT", "float[1,40,1]", 4, random(16)), target)


@pytest.mark.parametrize("periodic", [0, 1])
@pytest.mark.parametrize("op_type", ["HannWindow", "HammingWindow", "BlackmanWindow"])
def test_windows(op_type, periodic):
    assert_right(node(op_type, 11, periodic=periodic))


@pytest.mark.parametrize("settings", [(8, 16, 8192, 0.0, 4096.0), (20, 256, 16000, 80.0, 7600.0)])
def test_mel_filter_bank(settings):
    assert_right(node("MelWeightMatrix", *settings))


@pytest.mark.parametrize("target", BACKENDS)
def test_fourier_transforms_of_an_open_length(target):
    text = """half = DFT<onesided=1>(x) whole = DFT(x) back = DFT<inverse=1>(whole)
        s = Shape<start=1, end=2>(x) n = Squeeze(s) real = DFT<inverse=1, onesided=1>(half, n)"""
    proto = model(text, x="float[2,t,1]", outputs=["half", "back", "real"])
    module = compiled(proto, f"onnx-to-{target}")
    for length in (5, 8):
        x = random(2, length, 1)
        half = np.fft.rfft(x, axis=1).astype(np.complex64)
        expected = [np.concatenate(parts, 2) for parts in ([half.real, half.imag], [x, 0 * x], [x])]
        assert_close(run(module, {"x": x}, target), expected)
