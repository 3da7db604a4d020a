"""Unpack other machines' runtimes into the cache, from Debian and PyPI. It needs no root.

python -m tests.devices.fetch [PART...]
"""

import getpass
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path

from tests.chromium import CACHE

_ARM_PLATFORMS = [f"--platform=manylinux{each}_aarch64" for each in ("2014", "_2_28", "_2_35")]


def unpack_debs(folder: Path, architecture: str, *packages: str) -> None:
    """The packages and all that they need, as apt would choose them for an empty system."""
    with tempfile.TemporaryDirectory() as name:
        state = Path(name)
        for part in ("lists", "archives"):
            (state / part / "partial").mkdir(parents=True)
        (state / "status").touch()
        options = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": getpass.getuser(),
            "Dir::Cache": state,
            "Dir::State::Lists": state / "lists",
            "Dir::State::Status": state / "status",
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in options.items())]
        subprocess.run([*apt, "update"], check=False)  # other vendors' sources may lack the CPU
        subprocess.run([*apt, "install", "--download-only", *packages], check=True)
        for package in state.glob("archives/*.deb"):
            subprocess.run(["dpkg", "--extract", package, folder], check=True)


def unpack_wheels(folder: Path, *arguments: str) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--only-binary=:all:", f"--target={folder}", *arguments], check=True)


def _qemu(folder: Path) -> None:
    unpack_debs(folder, "amd64", "qemu-user-static")
    for emulator in folder.glob("usr/bin/qemu-*"):
        if "aarch64" not in emulator.name:
            emulator.unlink()


def _arm(folder: Path) -> None:
    unpack_debs(folder, "arm64", "python3", "libstdc++6", "libgomp1")
    python = (folder / "usr/bin/python3").resolve().name.removeprefix("python")
    pinned = [f"{name}=={version(name)}" for name in ("numpy", "ncnn", "openvino")]
    unpack_wheels(folder / "wheels", f"--python-version={python}", *_ARM_PLATFORMS, *pinned)


def _vulkan(folder: Path) -> None:
    unpack_debs(folder, "amd64", "mesa-vulkan-drivers", "libvulkan1")
    manifest = next(folder.glob("usr/share/vulkan/icd.d/lvp_icd*.json")).read_text()
    (folder / "lavapipe.json").write_text(manifest.replace('"/usr/', '"./usr/'))


def _old_release(folder: Path, requirement: str) -> None:
    unpack_wheels(folder, requirement, "numpy==1.26.4")  # as old as the release


PARTS = {
    "qemu": _qemu,
    "arm": _arm,
    "vulkan": _vulkan,
    "ncnn-20250916": partial(_old_release, requirement="ncnn==1.0.20250916"),
    "openvino-2024.6": partial(_old_release, requirement="openvino==2024.6.0"),
}


def folder_of(part: str) -> Path:
    """It exists only once the part is whole. Other releases of the runtimes get other folders."""
    return CACHE / f"devices-{version('ncnn')}-{version('openvino')}" / part


def fetch(part: str) -> None:
    if not (folder := folder_of(part)).exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (unfinished := Path(scratch, part)).mkdir()
            PARTS[part](unfinished)
            unfinished.rename(folder)


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"no part is called {min(unknown)}; they are {', '.join(PARTS)}")
    with ThreadPoolExecutor() as pool:
        list(pool.map(fetch, sys.argv[1:] or PARTS))
