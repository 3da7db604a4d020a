import itertools
import random

import pytest

from pycomp.dialects.core import Unsupported, symbol
from pycomp.dialects.core.dims import at_least, maximum, minimum, substitute, unknown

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
