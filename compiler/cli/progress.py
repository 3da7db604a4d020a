"""Progress on a terminal, for work that takes long enough to wonder about."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def progress(doing: str, steps: int) -> Iterator[Callable[[], object]]:
    """Gives the function to call after each step."""
    if not sys.stderr.isatty():  # importing tqdm would cost scripts time for nothing
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(desc=doing, total=steps, delay=0.5, leave=False, unit="step") as bar:
        yield bar.update


def bar(items: Iterable[T], doing: str, steps: int) -> Iterator[T]:
    """Iterate over the items with a progress bar."""
    with progress(doing, steps) as advance:
        for item in items:
            yield item
            advance()
