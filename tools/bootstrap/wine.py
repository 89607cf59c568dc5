"""Runs programs for Windows under Debian's Wine."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

WINE = "/usr/lib/wine/wine64"
SERVER = "/usr/lib/wine/wineserver"


def spelt(path: Path) -> str:
    """As a program under Wine names it."""
    return "Z:" + str(path).replace("/", "\\")


@contextmanager
def installation(folder: Path) -> Iterator[dict[str, str]]:
    """Gives the variables for a Wine of its own in `folder`, and ends its programs afterwards."""
    variables = {
        "WINEPREFIX": str(folder),
        "WINEDEBUG": "-all",
        # These would offer downloads, and write to the user's menus.
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
        # Wine reads the names of files in the locale's encoding.
        "LC_ALL": "C.UTF-8",
    }

    def run(*command: str) -> None:
        quiet = subprocess.DEVNULL
        subprocess.run(command, env=os.environ | variables, stdout=quiet, stderr=quiet, check=True)

    folder.mkdir(parents=True, exist_ok=True)
    # Otherwise each program would start the services again, and they would hold its pipes open.
    run(SERVER, "--persistent")
    try:
        run(WINE, "wineboot")
        yield variables
    finally:
        run(SERVER, "--kill")
