"""The long differential run: python -m tests.differential --count 5000"""

import argparse
import sys
from collections import Counter

import onnx.printer

from tests import support
from tests.differential.generator import generate
from tests.differential.judge import REFUSED, shrink, verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=support.TARGETS)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1)
    parser.add_argument(
        "--refusals", action="store_true", help="show why static graphs are refused"
    )
    args = parser.parse_args()
    counts = {target: Counter(right=0, refused=0, faults=0) for target in args.targets}
    for seed in range(args.first, args.first + args.count):
        graph = generate(seed)
        for target, count in counts.items():
            found = verdict(graph, target)
            count[{None: "right", REFUSED: "refused"}.get(found, "faults")] += 1
            if found == REFUSED and args.refusals and len(graph.feeds()) == 1:
                print(f"seed {seed} on {target}: {support.refusal(graph.model(), target)}")
            if found not in (None, REFUSED):
                small = shrink(graph, target)
                text = onnx.printer.to_text(small.model().graph)
                print(f"seed {seed} on {target}: {verdict(small, target)}\n{text}\n", flush=True)
    for target, count in counts.items():
        print(f"{target}: {', '.join(f'{number} {what}' for what, number in count.items())}")
    return int(any(count["faults"] for count in counts.values()))


if __name__ == "__main__":
    sys.exit(main())
