"""Where the checkout, its build and what checkouts share are."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
WINDOWS_BUILD = ROOT / "build-windows"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tilewright-dev"


def environment(group: str) -> Path:
    """The virtual environment of a group in pyproject.toml, installed if need be."""
    script = 'source "$0" && python_environment "$1"'
    command = ["bash", "-c", script, str(ROOT / "tools/bootstrap/prepare.sh"), group]
    return Path(subprocess.check_output(command, text=True).strip())
