"""Packs a kit: the wheel, the cases, the drivers' loaders, and this program."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from zipfile import ZIP_LZMA, ZipFile

from bootstrap.folders import ROOT

# Of the kit and the source tree together.
LIMIT_MIB = 60
# Containers often have a driver and not these. NVIDIA's Vulkan driver needs the last two.
LOADERS = ["libvulkan.so.1", "libOpenCL.so.1", "libEGL.so.1", "libGLdispatch.so.0"]
LAUNCHER = """#!/bin/sh
kit=$(dirname "$0")
PYTHONPATH="$kit/code" exec python3 -m gpu_lab --kit "$kit" "$@"
"""


def size_mib(files: list[Path]) -> float:
    return sum(file.stat().st_size for file in files if file.is_file()) / 2**20


def pack(wheel: Path, cases: Path, kit: Path) -> None:
    shutil.rmtree(kit, ignore_errors=True)
    (kit / "loaders").mkdir(parents=True)
    shutil.copy(wheel, kit)
    with ZipFile(kit / "cases.zip", "w", ZIP_LZMA) as archive:
        for file in sorted(cases.rglob("*")):
            archive.write(file, file.relative_to(cases))
    for name in LOADERS:
        shutil.copy(Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), name), kit / "loaders")
    for package in ("benchmark", "bootstrap", "gpu_lab"):
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / "tools" / package, kit / "code" / package, ignore=caches)
    (kit / "lab").write_text(LAUNCHER)
    (kit / "lab").chmod(0o755)

    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    own, sources = size_mib(list(kit.rglob("*"))), size_mib([ROOT / name for name in names])
    print(f"{kit} takes {own:.1f} MiB, and {own + sources:.1f} MiB with the source tree")
    if own + sources > LIMIT_MIB:
        sys.exit(f"error: that is over the limit of {LIMIT_MIB} MiB")


if __name__ == "__main__":
    pack(*map(Path, sys.argv[1:]))
