"""Where the library and the programs are."""

import os
import sys
from pathlib import Path

from tilewright._errors import Error

WHEEL_TREE = Path(__file__).with_name("_tree")
CHECKOUT_BUILD = Path(__file__).parents[2] / "build"
if sys.platform == "win32":
    COMMAND, LIBRARY = "bin/tilewright.exe", "bin/tilewright.dll"
else:
    COMMAND, LIBRARY = "bin/tilewright", "lib/libtilewright.so.0"


def locate(name: str) -> Path:
    """A file of the tree or build in $TILEWRIGHT_ROOT, else of the wheel's or the checkout's."""
    own = WHEEL_TREE if WHEEL_TREE.exists() else CHECKOUT_BUILD
    return Path(os.environ.get("TILEWRIGHT_ROOT") or own) / name


def require(name: str) -> Path:
    if not (path := locate(name)).exists():
        raise Error(f"{path} is missing; install or build Tilewright, or set TILEWRIGHT_ROOT")
    return path


def command() -> Path:
    return require(COMMAND)
