"""Runs the `tilewright` command for a sweep, on the coordinator or on a worker."""

import json
import signal
import subprocess
from collections.abc import Callable
from typing import Any

from tilewright import _installation
from tilewright._errors import Error, error_for

POLL_SECONDS = 0.5


def run(
    *words: object,
    should_stop: Callable[[], bool] = lambda: False,
    on_message: Callable[[str], None] = lambda _: None,
) -> str:
    """Returns its standard output. Once `should_stop`, it gets one Ctrl-C, and none otherwise."""
    arguments = [str(word) for word in words]
    with subprocess.Popen(
        [_installation.command(), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        is_stopping = False
        try:
            while True:
                try:
                    output, messages = process.communicate(timeout=POLL_SECONDS)
                    break
                except subprocess.TimeoutExpired:
                    if not is_stopping and (is_stopping := should_stop()):
                        process.send_signal(signal.SIGINT)
        except BaseException:
            process.kill()
            raise
    if process.returncode == 0:
        for line in messages.splitlines():
            on_message(line)
        return output
    for line in messages.splitlines():
        if line.startswith("error: "):
            raise error_for(process.returncode, line.removeprefix("error: "))
    raise Error(f"'tilewright {arguments[0]}' ended with status {process.returncode}")


def query(*words: object) -> Any:
    return json.loads(run(*words, "--json"))
