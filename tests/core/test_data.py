import io

import numpy as np
import onnx.numpy_helper
import pytest

from pycomp.dialects.core import FLOAT16, FLOAT32, CompileError, TensorData, WeightFile, dtypes
from pycomp.dialects.core.data import Span
from tests.support import random

WEIGHT = random(600, 40, 30)
SCALE = random(600, 1, 1)
MATRIX = random(30, 7)


@pytest.fixture
def stored(tmp_path):
    (path := tmp_path / "weights").write_bytes(b"head" + WEIGHT.tobytes())
    return TensorData(FLOAT32, WEIGHT.shape, Span(path, 4))


@pytest.mark.parametrize(
    ("deferred", "expected"),
    [
        (lambda w: w.transpose([0, 2, 1]), WEIGHT.transpose(0, 2, 1)),
        (lambda w: w.transpose([2, 0, 1]), WEIGHT.transpose(2, 0, 1)),
        (lambda w: (w * SCALE + 1).astype(FLOAT16), (WEIGHT * SCALE + 1).astype(np.float16)),
        (lambda w: (w * SCALE).reshape([1000, 720]) - 2, (WEIGHT * SCALE).reshape(1000, 720) - 2),
        (lambda w: w.slice(0, 5, 590).slice(1, 3, 9), WEIGHT[5:590, 3:9]),
        (lambda w: w.take([4, 0, 4], 2).repeat(3, 1), WEIGHT[..., [4, 0, 4]].repeat(3, 1)),
        (lambda w: w.pad([(0, 0), (1, 2), (0, 3)]), np.pad(WEIGHT, [(0, 0), (1, 2), (0, 3)])),
        (lambda w: TensorData.concat([w, w * 2], 1), np.concatenate([WEIGHT, WEIGHT * 2], 1)),
        (lambda w: w @ TensorData.of(MATRIX), WEIGHT @ MATRIX),
    ],
)
def test_a_deferred_computation_streams_what_numpy_computes(stored, deferred, expected):
    data = deferred(stored)
    assert data.shape == expected.shape
    assert b"".join(data.chunks()) == expected.tobytes() == data.array().tobytes()


def test_a_transpose_is_made_in_bands(stored, monkeypatch):
    monkeypatch.setattr("pycomp.dialects.core.data.BAND", 100_000)
    pieces = list((stored.transpose([2, 0, 1]) + 1).slice(0, 1, 30).pieces())
    assert max(piece.size for piece in pieces) < WEIGHT.size / 2
    assert np.concatenate(pieces).tobytes() == (WEIGHT.transpose(2, 0, 1) + 1)[1:].tobytes()


def test_nothing_is_read_until_the_result_is(stored):
    stored.source.path.write_bytes(b"")
    deferred = (stored * SCALE).transpose([2, 1, 0])
    with pytest.raises(CompileError, match="ends before the weights"):
        deferred.array()


@pytest.mark.parametrize("name", ["int4", "uint4", "int2", "uint2", "float4_e2m1fn"])
def test_elements_below_a_byte_are_packed_as_onnx_packs_them(name):
    element = dtypes.BY_NAME[name]
    values = np.clip([1, -2, 0, 3, -1, 1, 2], *element.bounds)
    array = values.astype(onnx.helper.tensor_dtype_to_np_dtype(element.code))
    data = TensorData.of(values, element)
    assert data.tobytes() == onnx.numpy_helper.from_array(array).raw_data
    assert data.slice(0, 3, 7).array().tolist() == values[3:].tolist()


def test_a_weight_file_aligns_constants_and_stores_equal_bytes_once(stored):
    almost = WEIGHT.copy()
    almost[-1, -1, -1] += 1
    weights = WeightFile(file := io.BytesIO())
    constants = [TensorData.of(MATRIX), stored, TensorData.of(almost), stored * 1]
    offsets = [weights.add(each) for each in constants]
    assert offsets == [0, 896, 896 + WEIGHT.nbytes, 896]
    assert file.getvalue()[offsets[2] :] == almost.tobytes()
