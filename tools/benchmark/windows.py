"""Measures the command for Windows, under Wine, beside the one for Linux on the same package."""

import json
import os
import statistics
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmark import models, packages
from benchmark.report import format_spread
from benchmark.turns import Spread, alternate
from bootstrap import wine
from bootstrap.folders import WINDOWS_BUILD

MODELS = models.STANDARD_MODELS
PROGRAMS = {
    "linux": [str(packages.PROGRAM)],
    "windows": [wine.WINE, str(WINDOWS_BUILD / "bin/tilewright.exe")],
}


def measure(name: str, device: str, rounds: int, variables: Mapping[str, str]) -> Spread:
    """Linux's time over that of Windows. Each turn is a process of its own."""
    with TemporaryDirectory(prefix="tilewright-bench-") as scratch:
        package = Path(scratch, "model.twp")
        packages.compile_untuned(models.locate(name), models.dims_of(name), device, package)

        def turn(program: Sequence[str]) -> float:
            command = [*program, "bench", package.name, f"--device={device}", "--db=none", "--json"]
            printed = subprocess.check_output(command, cwd=scratch, env={**os.environ, **variables})
            return float(json.loads(printed)["median_ms"])

        times = alternate({key: partial(turn, words) for key, words in PROGRAMS.items()}, rounds)
    return Spread.of_ratios(times["linux"], times["windows"])


def report(names: Sequence[str], device: str, rounds: int, as_json: bool) -> None:
    speeds = {}
    with wine.installation(WINDOWS_BUILD / "wine") as variables:
        for name in names:
            speeds[name] = measure(name, device, rounds, variables)
            if not as_json:
                print(f"{name:16}{format_spread(speeds[name], 2)}", flush=True)
    mean = statistics.geometric_mean(speed.median for speed in speeds.values())
    summary = f"Speed under Wine over Linux's, geometric mean: {mean:.2f}"
    print(json.dumps({k: asdict(v) for k, v in speeds.items()}, indent=2) if as_json else summary)
