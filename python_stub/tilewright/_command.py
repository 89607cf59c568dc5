"""Runs the `tilewright` command, whose compiler must never share a process with a driver."""

import signal
import subprocess
import sys
import time
import warnings
from collections.abc import Sequence
from threading import Event, Thread

from tilewright import _installation
from tilewright._errors import Error, TilewrightWarning, error_for

PATIENCE_SECONDS = 5


def announce(activity: str, finished: Event) -> None:
    """Shows that silent work is still going on."""
    start = time.monotonic()
    while not finished.wait(PATIENCE_SECONDS):
        print(f"{activity}: {time.monotonic() - start:.0f} s", file=sys.stderr, flush=True)


def stop(process: subprocess.Popen[str]) -> None:
    """Lets a tuner end by itself, which removes its temporary files."""
    # On Windows only a console can interrupt it, and has if the user pressed Ctrl-C.
    if sys.platform != "win32":
        process.send_signal(signal.SIGINT)
    try:
        process.wait(PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()


def execute(arguments: Sequence[str], *, progress: bool) -> None:
    """Passes on its warnings and its error, and with `progress` the rest of what it prints."""
    error, line, finished = "", "", Event()
    with subprocess.Popen(
        [_installation.command(), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            if progress and arguments[0] == "compile":
                Thread(target=announce, args=("Compiling", finished), daemon=True).start()
            for line in process.stdout or ():
                severity, _, message = line.rstrip().partition(": ")
                if severity == "error":
                    error = message
                elif severity == "warning":
                    warnings.warn(message, TilewrightWarning, stacklevel=4)
                elif progress:
                    print(line, end="", file=sys.stderr, flush=True)
        except BaseException:
            stop(process)
            raise
        finally:
            finished.set()
    if process.returncode != 0:
        ending = f"'tilewright {arguments[0]}' ended with status {process.returncode}"
        other = Error(f"{ending}: {line.strip()}" if line.strip() else ending)
        raise error_for(process.returncode, error) if error else other
