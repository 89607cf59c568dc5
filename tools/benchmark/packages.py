"""Makes packages with the `tilewright` command."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bootstrap.environment import ROOT

PROGRAM = ROOT / "build/bin/tilewright"


@dataclass(frozen=True)
class CompileCost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def execute(command: Sequence[object]) -> None:
    """The program has printed its own error, so a failure only passes its status on."""
    status = subprocess.run([str(word) for word in command], stdout=sys.stderr).returncode
    if status != 0:
        sys.exit(status)


def dim_flags(dims: Mapping[str, int]) -> list[str]:
    return [f"--dim={name}={extent}" for name, extent in dims.items()]


def compile_untuned(model: Path, dims: Mapping[str, int], device: str, out: Path) -> CompileCost:
    # A child's peak memory starts from its parent's, so the small `time` program is that parent.
    usage = out.with_suffix(".usage")
    targets = ["--target", device, "--target", "generic-gpu"]
    command = [PROGRAM, "compile", model, *dim_flags(dims), *targets, "--db", "none", "-o", out]
    execute(["/usr/bin/time", "--format=%e %U %S %M", f"--output={usage}", *command])
    seconds, user, system, kib = map(float, usage.read_text().split())
    return CompileCost(seconds, user + system, kib / 1024)


def tune(
    model: Path, dims: Mapping[str, int], device: str, database: Path, budget: str, out: Path
) -> None:
    flags = ["--device", device, "--db", str(database), "--budget", budget]
    execute([PROGRAM, "tune", model, *dim_flags(dims), *flags, "-o", out])


def inspect(package: Path) -> Mapping[str, Any]:
    return dict(json.loads(subprocess.check_output([PROGRAM, "inspect", package, "--json"])))
