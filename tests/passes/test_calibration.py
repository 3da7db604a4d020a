"""Reading samples, and observing a program on them."""

import weakref

import numpy as np
import pytest

from pycomp.compiler.run.samples import read_samples
from pycomp.dialects.core import CompileError, program
from pycomp.dialects.core.errors import collect_warnings
from pycomp.passes.calibration import observe
from tests.support import assert_close, compiled, model, random, reference

PROTO = model(
    "a = Relu(x) f = Cast<to=1>(k) b = Mul(a, f) y = Tanh(b)", x="float[1,n]", k="int64[1,n]"
)
X, K = random(3, 1, 4), random(3, 1, 4, dtype=np.int64)


def outputs(source):
    return list(observe(compiled(PROTO), read_samples(source), lambda value, array: None))


def saved(path, *listed, **named):
    np.savez(path, *listed, **named)
    return path


def refilled():
    x, k = np.empty_like(X[0]), np.empty_like(K[0])
    for x[:], k[:] in zip(X, K, strict=True):
        yield x, k


FORMS = {
    "file": lambda folder: saved(folder / "all.npz", x=X, k=K),
    "file without names": lambda folder: str(saved(folder / "all.npz", X, K)),
    "file without a batch axis": lambda folder: saved(folder / "all.npz", x=X[:, 0], k=K[:, 0]),
    "other types": lambda folder: {"x": X.astype(float), "k": K.astype(np.int8)},
    "mappings": lambda folder: [{"k": k, "x": x} for x, k in zip(X, K, strict=True)],
    "generator": lambda folder: refilled(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_samples_each_time(form, tmp_path):
    samples = read_samples(FORMS[form](tmp_path))
    for _ in range(2):
        for got, *inputs in zip(outputs(samples), X, K, strict=True):
            assert_close(got, reference(PROTO, inputs))


def test_a_folder_may_hold_samples_of_any_sizes(tmp_path):
    for size in (5, 2, 3):
        saved(tmp_path / f"{size}.npz", x=random(1, size), k=np.ones((1, size), int))
    (tmp_path / "notes.txt").write_text("not a sample")
    assert [y.shape for (y,) in outputs(tmp_path)] == [(1, 2), (1, 3), (1, 5)]


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"x": X, "kk": K}, "sample 0 of .*all.npz: .*'kk'"),
        ({"x": X}, "no array is given for the input 'k'"),
        ({"x": X, "k": K[:2]}, "same leading axis"),
        ({"x": X, "k": np.int64(1)}, "same leading axis"),
        ({"x": X[:0], "k": K[:0]}, "holds no samples"),
        ({"x": X.repeat(2, 1), "k": K}, r"'x' is .* has the shape \[2, 4\]"),
        ({"x": X, "k": K[..., :3]}, r"'k' is .* has the shape \[1, 3\]"),
        ({"x": X, "k": K + 0.5}, "'k' is int64, which cannot hold"),
        ({"x": X.astype(str), "k": K}, "not numbers"),
        ({"x": X * [[[1]], [[1]], [[np.nan]]], "k": K}, "sample 2 of .* 'x' holds NaN"),
    ],
)
def test_faults_are_named_before_any_work(arrays, words, tmp_path):
    with pytest.raises(CompileError, match=words):
        samples = read_samples(saved(tmp_path / "all.npz", **arrays))
        next(observe(compiled(PROTO), samples, lambda value, array: pytest.fail("it ran")))


def test_what_is_no_source_of_samples_is_refused(tmp_path):
    for source, words in (tmp_path, "no samples"), (tmp_path / "x", "cannot read"), (3, "a path"):
        with pytest.raises(CompileError, match=words):
            read_samples(source)


def test_samples_that_are_all_alike_get_one_warning():
    with collect_warnings() as warnings:
        outputs({"x": X, "k": K})
        outputs(alike := read_samples([(X[0], K[0])] * 3))
        outputs(alike)
    assert [each.message for each in warnings] == ["the 3 samples of calibration are all alike"]


def test_a_sample_that_the_model_cannot_run_on_is_named():
    lookup = compiled(model("y = Gather(table, i)", i="int64[1]", table=random(4, 2)))
    with pytest.raises(CompileError, match=r"Gather.*\(sample 1 of calibration\)"):
        list(observe(lookup, read_samples(np.array([[3], [4]])), lambda value, array: None))


def test_every_value_is_seen_and_then_freed():
    module, seen, alive = compiled(PROTO), [], []

    def see(value, array):
        seen.append(value)
        if value.owner is not program.body(module):
            alive.append(weakref.ref(array))

    for _ in observe(module, read_samples({"x": X, "k": K}), see):
        assert sum(each() is not None for each in alive) == 1  # the output
    block = program.body(module)
    assert seen == [*block.args, *(value for op in block.ops for value in op.results)] * 3
