"""Seeded damage to a text, as slips of the hand and broken transfers cause it."""

import random
import re
from collections.abc import Iterator

_NUMBERS = ["0", "-1", "7", "1.5", "99999999999999999999", "1e999"]


def damaged(text: str, count: int, seed: int = 0) -> Iterator[str]:
    rng = random.Random(seed)
    tokens = re.findall(r'"[^"\n]*"|[\d.]+|x|[\w.]+|\s+|.', text)
    numbers = [index for index, token in enumerate(tokens) if token[0].isdigit()]
    for _ in range(count):
        copy, at = tokens.copy(), rng.randrange(len(tokens))
        match rng.randrange(6):
            case 0:
                del copy[at:]
            case 1:
                del copy[at : at + rng.randint(1, 6)]
            case 2:
                copy.insert(at, rng.choice([*tokens, *'"\\<>()[]{}\0é']))
            case 3:
                copy[rng.choice(numbers)] = rng.choice(_NUMBERS)
            case _:
                alike = [token for token in tokens if token[0].isalnum() == copy[at][0].isalnum()]
                copy[at] = rng.choice(alike)
        yield "".join(copy)
