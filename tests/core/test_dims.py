import itertools
import math
import random

import pytest
from numpy import float32 as f32

from pycomp.dialects.core import Unsupported, symbol
from pycomp.dialects.core.dims import (
    at_least,
    brief,
    compact,
    maximum,
    minimum,
    scaled,
    substitute,
    truncated,
    unknown,
    upper_bound,
    weight,
)
from pycomp.dialects.core.least_sizes import needed_for
from pycomp.dialects.onnx.slicing import run_along

a, b = symbol("a"), symbol("b")


def expression(rng, depth):
    """A random size, and the same arithmetic as a function of numbers."""
    if not depth:
        leaf = rng.choice(["a", "b", rng.randint(-3, 5)])
        return (
            (symbol(leaf), lambda env: env[leaf]) if leaf in ("a", "b") else (leaf, lambda _: leaf)
        )
    (x, f), (y, g), k = expression(rng, depth - 1), expression(rng, depth - 1), rng.randint(1, 4)
    return rng.choice(
        [
            (x + y, lambda env: f(env) + g(env)),
            (x - y, lambda env: f(env) - g(env)),
            (x * y, lambda env: f(env) * g(env)),
            (x // k, lambda env: f(env) // k),
            (x % k, lambda env: f(env) % k),
            (truncated(x, k), lambda env: int(f(env) / k)),
            (scaled(x, k * 325_000_000), lambda env: math.floor(f32(f(env)) * f32(k * 0.325))),
            (minimum(x, y), lambda env: min(f(env), g(env))),
            (maximum(x, y), lambda env: max(f(env), g(env))),
        ]
    )


@pytest.mark.parametrize("seed", range(10))
def test_simplifying_and_comparing_agree_with_arithmetic_on_numbers(seed):
    rng = random.Random(seed)
    for _ in range(15):
        (x, f), (y, g) = expression(rng, 3), expression(rng, 1)
        proven = at_least(x, y)
        for first, second in itertools.product([0, 1, 2, 7], repeat=2):
            env = {"a": first, "b": second}
            assert substitute(x, env) == f(env)
            assert f(env) >= g(env) or not proven


def test_equal_polynomials_are_equal_sizes():
    assert (a + b) * (a - b) == a * a - b * b
    assert (a * b * 384) // (a * 12) == 32 * b
    assert ((a + 1) // 2 + 1) // 2 == (a + 3) // 4


def test_remainders_are_bounded():
    total = 3 * ((a + 2) // 3) + 2 - a  # the padding that TensorFlow calls SAME
    assert [upper_bound(each) for each in (-a % 8, total // 2, total - total // 2)] == [7, 2, 2]
    assert upper_bound(a // 100) is None
    assert truncated(a - 2 * ((a + 1) // 2), 2) == 0


def test_messages_leave_out_long_formulas():
    assert brief([2, a + 1, (a + 1) // 3 * (b // 7) + maximum(a, b)]) == "[2, a + 1, f(a, b)]"


def test_a_symbol_may_be_zero():
    assert at_least(a + b, a)
    assert not at_least(a, 1)


def test_unknown_sizes_differ():
    assert unknown() != unknown()


@pytest.mark.parametrize("needs_number", [int, range, lambda size: size < 3, lambda size: size / 2])
def test_using_a_symbol_as_a_number_declines_and_names_it(needs_number):
    with pytest.raises(Unsupported) as caught:
        needs_number(2 * a + 1)
    assert caught.value.open_sizes == {"a"}


@pytest.mark.parametrize("seed", range(4))
def test_chains_of_slices_agree_with_python(seed):
    rng, bounds = random.Random(seed), [-3, -2, -1, 0, 1, 2, 5, 2**40, b, -b, b - 2, a // 2]
    for _ in range(25):
        size, cuts = a, [(*rng.choices(bounds, k=2), rng.choice([1, 1, 2])) for _ in range(3)]
        for cut in cuts:
            run = run_along(size, *cut)
            size = run.length
        for first, second in itertools.product(range(9), range(4)):
            env, taken = {"a": first, "b": second}, range(first)
            for cut in cuts:
                taken = taken[slice(*(substitute(bound, env) for bound in cut))]
            assert substitute(size, env) == len(taken)


@pytest.mark.parametrize("bounds", [(1, 2**40), (0, -1), (2, -1), (-3, 2**40), (0, 5)])
def test_repeating_a_slice_does_not_grow_its_size(bounds):
    size = a
    for _ in range(20):
        size = run_along(size, *bounds, 1).length
    assert weight(size) == 2


@pytest.mark.parametrize("at", [1, -1, 3, -3])
def test_the_two_sides_of_a_cut_make_up_the_whole(at):
    assert compact(run_along(a, 0, at, 1).length + run_along(a, at, 2**40, 1).length) == a


@pytest.mark.parametrize(
    ("size", "needed"),
    [
        (a + 1, {}),
        ((a - 400) // 320, {"a": 720}),
        (minimum(a, b - 2), {"a": 1, "b": 3}),
        ((a + 1) // 2 - (a + 1) // 4, {"a": 1}),
        (scaled(a, 300_000_000), {"a": 4}),
        (a % 4, None),
        (8 - a, None),
    ],
)
def test_the_least_sizes_that_keep_one_positive(size, needed):
    assert needed_for(size, {}) == needed
