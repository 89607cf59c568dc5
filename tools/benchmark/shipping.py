"""Measures what matters to a package that is sent to other people's machines."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmark import models, packages
from benchmark.baseline import Baseline, relative_error
from benchmark.comparison import choose_inputs
from benchmark.library import Session
from benchmark.turns import Spread, alternate, take_turn
from bootstrap.drivers import HIDDEN

PROFILES = ["nvidia", "amd", "intel", "generic-cpu"]
PORTABLE = ["--target", "generic-gpu", "--emit", "opencl-c"]
CANDIDATES = 8
BUDGET = "30s"
COLD_STARTS = 5


@dataclass(frozen=True)
class Figures:
    model: str
    size_over_weights: float  # Of the package for PROFILES and the host.
    errors: dict[str, float]  # Of each contender, and of that package by where it ran.
    default_compile_seconds: float  # With no flag.
    default_first_answer_seconds: float  # Of a whole `tilewright run` of that, with no driver.
    first_answer_seconds: float  # Of a whole `tilewright run`, with device binaries.
    first_answer_without_binaries_seconds: float
    speeds: dict[str, Spread]  # Over that of the device's untuned package.


class Bench:
    def __init__(self, name: str, dims: Mapping[str, int], device: str, scratch: Path) -> None:
        self.model, self.device, self.scratch = models.locate(name), device, scratch
        self.dims = {**models.dims_of(name), **dims}

    def compile(self, name: str, *flags: str) -> Path:
        out = self.scratch / f"{name}.twp"
        dims = packages.dim_flags(self.dims)
        packages.execute(
            [packages.PROGRAM, "compile", self.model, *dims, *flags, "--db=none", "-o", out]
        )
        return out

    def tune(self, package: Path, *flags: str) -> Path:
        database = self.scratch / f"{package.stem}{''.join(flags)}.db"
        settings = ["--device", self.device, "--budget", BUDGET, "--db", str(database), *flags]
        packages.execute([packages.PROGRAM, "tune", package, *settings])
        return database

    def run_cold(self, package: Path, flags: Sequence[str], **variables: str) -> float:
        """Returns the seconds of a whole run in a new process, with every cache empty."""
        files = ["--inputs", self.scratch / "inputs.npz", "-o", self.scratch / "outputs.npz"]
        command = [packages.PROGRAM, "run", package, *files, "--db=none", *flags]
        with TemporaryDirectory() as cache:
            variables |= {"XDG_CACHE_HOME": cache, "POCL_CACHE_DIR": cache}
            start = time.perf_counter()
            subprocess.run(list(map(str, command)), env=os.environ | variables, check=True)
            return time.perf_counter() - start


def measure(name: str, dims: Mapping[str, int], device: str, rounds: int) -> Figures:
    with ExitStack() as lifetime:
        scratch = Path(lifetime.enter_context(TemporaryDirectory(prefix="tilewright-bench-")))
        bench = Bench(name, dims, device, scratch)
        targets = [f"--target={profile}" for profile in PROFILES]
        everywhere = bench.compile("everywhere", *targets, "--emit=host", "--self-check")
        start = time.perf_counter()
        default = bench.compile("default")
        compile_seconds = time.perf_counter() - start
        own = bench.compile("own", "--target", device)
        prebuilt = bench.compile("prebuilt", "--target", device, "--device-binaries")
        portable = bench.compile("portable", *PORTABLE, f"--candidates={CANDIDATES}")
        open_session = partial(Session, lifetime, device)
        sessions = {
            "untuned": open_session(own),
            "host": Session(lifetime, "host", everywhere),
            "untuned, after tune": open_session(own, bench.tune(own)),
            "generic-gpu": open_session(portable),
            "generic-gpu, after tune with no compiler": open_session(
                portable, bench.tune(portable, "--candidates-only")
            ),
            "generic-gpu, after tune": open_session(portable, bench.tune(portable)),
        }

        print(f"Timing {name}", file=sys.stderr)
        inputs = choose_inputs(sessions["untuned"].inputs, models.sample_inputs(bench.model))
        expected = Baseline(bench.model, bench.dims).run(inputs)
        turns = {label: partial(take_turn, partial(s.run, inputs)) for label, s in sessions.items()}
        seconds = alternate(turns, rounds)
        errors = {label: relative_error(s.run(inputs), expected) for label, s in sessions.items()}

        np.savez(scratch / "inputs.npz", allow_pickle=False, **inputs)
        hidden = {"OCL_ICD_VENDORS": HIDDEN, "VK_DRIVER_FILES": HIDDEN}
        for place in [device, "vulkan:0", "no driver"]:
            if place == "no driver":
                bench.run_cold(everywhere, [], **hidden)
            else:
                bench.run_cold(everywhere, ["--device", place])
            with np.load(scratch / "outputs.npz") as outputs:
                errors[place] = relative_error(dict(outputs), expected)
        default_starts = [bench.run_cold(default, [], **hidden) for _ in range(COLD_STARTS)]
        with np.load(scratch / "outputs.npz") as outputs:
            errors["no flag and no driver"] = relative_error(dict(outputs), expected)
        starts = [bench.run_cold(prebuilt, ["--device", device]) for _ in range(COLD_STARTS)]
        return Figures(
            model=name,
            size_over_weights=everywhere.stat().st_size / packages.inspect(own)["weight_bytes"],
            errors=errors,
            default_compile_seconds=compile_seconds,
            default_first_answer_seconds=statistics.median(default_starts),
            first_answer_seconds=statistics.median(starts),
            first_answer_without_binaries_seconds=bench.run_cold(own, ["--device", device]),
            speeds={k: Spread.of_ratios(seconds["untuned"], v) for k, v in seconds.items()},
        )


def report(figures: Figures, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(figures), indent=2))
    else:
        print(f"{figures.model}, for {', '.join(PROFILES)} and the host")
        print(f"  The package is {figures.size_over_weights:.3f} times its weights")
        print(
            f"  With empty caches, the first answer takes {figures.first_answer_seconds:.2f} s with"
            f" device binaries, and {figures.first_answer_without_binaries_seconds:.1f} s without"
        )
        print(
            f"  With no flag, compiling takes {figures.default_compile_seconds:.1f} s, and the"
            f" first answer {figures.default_first_answer_seconds:.2f} s with no driver"
        )
        print(f"  Speed over the untuned package; each tune takes {BUDGET}")
        for label, speed in figures.speeds.items():
            print(f"    {label:42} {speed.median:.2f} ({speed.low:.2f}-{speed.high:.2f})")
        print("  Error")
        for label, error in figures.errors.items():
            print(f"    {label:42} {error:.0e}")
    limit = models.tolerance_of(figures.model)
    if wrong := [label for label, error in figures.errors.items() if not error <= limit]:
        sys.exit(f"error: too far from ONNX Runtime's outputs: {', '.join(wrong)}")
