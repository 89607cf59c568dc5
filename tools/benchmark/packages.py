"""Makes packages with the `tilewright` command."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark.library import api_of
from bootstrap.folders import BUILD

PROGRAM = BUILD / "bin/tilewright"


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


def target_flags(device: str, family: str | None) -> list[str]:
    if family is None:
        return ["--target", device, "--target", "generic-gpu"]
    if api_of(device) == "opencl":
        return ["--target", "generic-gpu", "--emit", "opencl-c", "--family", family]
    return ["--target", device, "--family", family]


def compile_untuned(
    model: Path,
    dims: Mapping[str, int],
    device: str,
    out: Path,
    family: str | None = None,
    program: Path = PROGRAM,
) -> CompileCost:
    # A child's peak memory starts from its parent's, so the small `time` program is that parent.
    usage = out.with_suffix(".usage")
    targets = target_flags(device, family)
    command = [program, "compile", model, *dim_flags(dims), *targets, "--db", "none", "-o", out]
    execute(["/usr/bin/time", "--format=%e %U %S %M", f"--output={usage}", *command])
    seconds, user, system, kib = map(float, usage.read_text().split())
    return CompileCost(seconds, user + system, kib / 1024)


def tune(
    model: Path,
    dims: Mapping[str, int],
    device: str,
    database: Path,
    budget: str,
    out: Path,
    family: str | None = None,
    program: Path = PROGRAM,
) -> None:
    flags = ["--device", device, "--db", str(database), "--budget", budget]
    flags += ["--family", family] if family else []
    execute([program, "tune", model, *dim_flags(dims), *flags, "-o", out])


def inspect(package: Path, extract_to: Path | None = None) -> Mapping[str, Any]:
    flags = ["--json", *([f"--extract={extract_to}"] if extract_to else [])]
    result = subprocess.run([PROGRAM, "inspect", package, *flags], stdout=subprocess.PIPE)
    if result.returncode != 0:
        sys.exit(result.returncode)
    return dict(json.loads(result.stdout))
