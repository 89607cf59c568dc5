"""Installs packages from conda-forge with micromamba, and prints the folder that holds them.

This file runs before anything is installed, so it uses the standard library only.
"""

import fcntl
import shutil
import subprocess
import sys
from pathlib import Path

from bootstrap.folders import CACHE

# What Debian lacks, or has too old. Each gets a folder of its own.
PACKAGES = {
    "intel": ["intel-opencl-rt=2026.2"],
    "lavapipe": ["mesa-lavapipe=26.2", "vulkan-validation-layers=1.4.341"],
    "llama.cpp": ["llama.cpp=9222=cpu_mkl_h261e0c4_0"],
    "pocl": ["pocl-cpu=7.1"],
    "ptxas": ["cuda-nvcc-tools=13.2", "cuda-nvdisasm=13.2"],
    # Our programs link this one, and must not find another libstdc++ beside it.
    "spirv-tools": ["--no-deps", "spirv-tools=2026.4"],
    "windows-python": ["--platform", "win-64", "python=3.11"],
}


def folder_of(name: str) -> Path:
    return CACHE / "conda" / "_".join(p for p in PACKAGES[name] if "=" in p).replace("=", "-")


def is_installed(name: str) -> bool:
    return (folder_of(name) / "finished").exists()


def install(name: str) -> Path | None:
    """Returns the folder, installing on first use. Says why, and returns None, if it cannot."""
    folder = folder_of(name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if is_installed(name):
            return folder
        wanted = " ".join(PACKAGES[name])
        if not shutil.which("micromamba"):
            print(f"There is no micromamba here to install {wanted}", file=sys.stderr)
            return None
        print(f"Installing with micromamba into {folder}: {wanted}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        create = ["micromamba", "create", "-q", "-y", "-p", str(folder), "-c", "conda-forge"]
        if subprocess.run([*create, *PACKAGES[name]], stdout=sys.stderr).returncode != 0:
            print(f"micromamba could not install {wanted}", file=sys.stderr)
            return None
        (folder / "finished").touch()
    return folder


if __name__ == "__main__":
    print(install(sys.argv[1]) or "")
