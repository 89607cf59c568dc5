"""Makes the virtual environment of one of pyproject.toml's dependency groups, and prints its path.

An environment is named after its contents, so checkouts share it and a changed pin gets a new one.
This file runs before anything is installed, so it uses the standard library only.
"""

import argparse
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tilewright-dev"


def requirements(group: str) -> list[str]:
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]
    found: set[str] = set()
    for entry in groups[group]:
        found.update([entry] if isinstance(entry, str) else requirements(entry["include-group"]))
    return sorted(found)


def environment(group: str) -> Path:
    """Returns the folder of the group's environment, installing it on first use."""
    packages = requirements(group)
    key = hashlib.sha256("\n".join([sys.version, *packages]).encode()).hexdigest()[:12]
    folder = CACHE / "venvs" / f"{group}-{key}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    finished = folder / "finished"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            print(f"Installing with pip into {folder}: {' '.join(packages)}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            install = [str(folder / "bin/pip"), "install", "--quiet", "--no-compile", *packages]
            for command in ([sys.executable, "-m", "venv", str(folder)], install):
                if subprocess.run(command, stdout=sys.stderr).returncode != 0:
                    sys.exit(f"error: could not make the Python environment {folder}")
            finished.touch()
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group")
    print(environment(parser.parse_args().group))
