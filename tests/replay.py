"""Shows which written files a change alters: `python -m tests.replay main`.

It compiles every conformance case for every target with two versions of pycomp, and compares the
hashes of the files. A refactoring should change none.
"""

import argparse
import hashlib
import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
TARGETS = ("webnn", "ngraph", "ncnn", "onnx")


def hashes(models: dict[str, bytes | Path], targets: list[str]) -> dict[str, dict[str, str]]:
    """By case and target, each file's hash. It uses only the public API, which every commit has."""
    import pycomp

    found = {}
    for name, model in models.items():
        for target in targets:
            with tempfile.TemporaryDirectory() as folder:
                try:
                    files = pycomp.compile(model, f"onnx-to-{target}", folder, stem="model").files
                    outcome = {path.name: _hash(path) for path in map(Path, files)}
                except pycomp.CompileError:
                    outcome = {"refusal": "refused"}
            found[f"{name} {target}"] = outcome
    return found


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def start(commit: str | None, job: Path) -> subprocess.Popen:
    """Run `hashes` in a process that imports that commit, or the working tree."""
    tree = ROOT
    if commit:
        tree = Path(tempfile.mkdtemp(dir=job.parent))
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "x", "-C", tree], input=archive, check=True)
    return subprocess.Popen(
        [sys.executable, "-P", __file__, "--job", job],
        env=os.environ | {"PYTHONPATH": str(tree / "src")},
        stdout=subprocess.PIPE,
    )


def changes(old: dict[str, dict[str, str]], new: dict[str, dict[str, str]]) -> list[str]:
    return [
        f"{case}: {', '.join(sorted({name for name, _ in old[case].items() ^ new[case].items()}))}"
        for case in old
        if old[case] != new[case]
    ]


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m tests.replay", description=__doc__)
    parser.add_argument("old", nargs="?", default="HEAD", help="a commit (default: HEAD)")
    parser.add_argument("new", nargs="?", help="another commit (default: the working tree)")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases to compile")
    parser.add_argument("--models", nargs="+", type=Path, help="compile these files instead")
    parser.add_argument("--job", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args(arguments)
    if args.job:
        print(json.dumps(hashes(*pickle.loads(args.job.read_bytes()))))
        return 0

    if args.models:
        models = {str(path): path.resolve() for path in args.models}
    else:
        from tests.conformance.cases import cases_by_op

        cases = (case for each in cases_by_op().values() for case in each)
        models = {
            c.name: c.model.SerializeToString() for c in cases if re.search(args.only, c.name)
        }
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.pickle")
        job.write_bytes(pickle.dumps((models, args.targets)))
        children = [start(commit, job) for commit in (args.old, args.new)]
        printed = [child.communicate()[0] for child in children]
    if any(child.returncode for child in children):
        return 2
    old, new = map(json.loads, printed)
    changed = changes(old, new)
    print(*changed, f"{len(old) - len(changed)} same, {len(changed)} changed", sep="\n")
    return 1 if changed else 0


if __name__ == "__main__":
    sys.exit(main())
