"""Measures the tuner: its search, what a short budget gives, and a large database's cost."""

import json
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmark import models, packages, search
from benchmark.baseline import Baseline, relative_error
from benchmark.comparison import choose_inputs
from benchmark.library import Session
from benchmark.turns import Spread, alternate, take_turn

MEASURES = ["search", "budget", "database"]
TUNED, RELATIVE = "resnet50", "resnet101-192"
SHORT_SECONDS, LONG_SECONDS = 120, 1800
# What one short run finds is partly luck. The long run goes on from the last.
SEEDS = [3, 2, 1]
TRIALS = 1_000_000


@dataclass(frozen=True)
class Budgets:
    seconds_used: list[float]  # By each short run, and by the long one.
    speeds: dict[str, Spread]  # Over that after the long run.
    borrowed_kernels: dict[str, int]  # Of the relative, by database.
    relative_speeds: dict[str, Spread]  # Over its default's.


@dataclass(frozen=True)
class LargeDatabase:
    trials: int
    mib: float
    load_ms: Spread
    extra_load_ms: Spread


def race(name: str, entrants: Mapping[str, Path], device: str, rounds: int) -> dict[str, Spread]:
    """Checks each package, and returns its speed over the first's."""
    model = models.locate(name)
    with ExitStack() as lifetime:
        sessions = {label: Session(lifetime, device, path) for label, path in entrants.items()}
        inputs = choose_inputs(next(iter(sessions.values())).inputs, models.sample_inputs(model))
        turns = {label: partial(take_turn, partial(s.run, inputs)) for label, s in sessions.items()}
        seconds = alternate(turns, rounds)
        expected = Baseline(model, {}).run(inputs)
        for label, session in sessions.items():
            if not relative_error(session.run(inputs), expected) <= models.tolerance_of(name):
                sys.exit(f"error: too far from ONNX Runtime's outputs: {name} ({label})")
    first = next(iter(seconds.values()))
    return {label: Spread.of_ratios(first, times) for label, times in seconds.items()}


def compile_with(name: str, device: str, database: Path | None, folder: Path) -> Path:
    out = folder / f"{name}-{database.stem if database else 'untuned'}.twp"
    flags = [f"--target={device}", f"--db={database or 'none'}", f"--output={out}"]
    packages.execute([packages.PROGRAM, "compile", models.locate(name), *flags])
    return out


def measure_budgets(device: str, rounds: int, folder: Path, kept: Path | None) -> Budgets:
    # Either may have to be exported, which is not the tuner's time.
    model, _ = models.locate(TUNED), models.locate(RELATIVE)
    long = kept or folder / "long.db"
    if long.exists():
        sys.exit(f"error: {long}: this measure starts from an empty database; name a new file")
    used = []

    def tune(database: Path, seconds: int, seed: int) -> None:
        flags = [f"--device={device}", f"--db={database}", f"--budget={seconds}s", f"--seed={seed}"]
        start = time.monotonic()
        packages.execute([packages.PROGRAM, "tune", model, *flags])
        used.append(time.monotonic() - start)

    shorts = {seed: folder / f"short-{seed}.db" for seed in SEEDS}
    for seed, short in shorts.items():
        tune(short, SHORT_SECONDS, seed)
    shutil.copy(shorts[SEEDS[-1]], long)
    tune(long, LONG_SECONDS - SHORT_SECONDS, SEEDS[-1])
    labelled = {f"2 minutes, {seed}": short for seed, short in shorts.items()}
    databases = {"30 minutes": long, **labelled, "untuned": None}
    tuned = {label: compile_with(TUNED, device, db, folder) for label, db in databases.items()}
    relatives = {
        label: compile_with(RELATIVE, device, db, folder)
        for label, db in reversed(databases.items())
    }
    return Budgets(
        used,
        race(TUNED, tuned, device, rounds),
        {
            label: sum(
                k["origin"] == "borrowed" for k in packages.inspect(path)["targets"][0]["kernels"]
            )
            for label, path in relatives.items()
        },
        race(RELATIVE, relatives, device, rounds),
    )


def measure_large_database(device: str, rounds: int, folder: Path) -> LargeDatabase:
    """The trials are copies of a short run's, so they belong to the package's own kernels."""
    package, database = compile_with(TUNED, device, None, folder), folder / "large.db"
    flags = [f"--device={device}", f"--db={database}", "--trials=0"]
    packages.execute([packages.PROGRAM, "tune", package, *flags])
    with closing(sqlite3.connect(database)) as connection, connection:
        columns = "device, kernel, schedule, generator, outcome, detail, seconds, baseline_seconds"
        while (count := connection.execute("SELECT count(*) FROM trials").fetchone()[0]) < TRIALS:
            connection.execute(
                f"INSERT INTO trials ({columns}, recorded) SELECT {columns}, recorded - ?"
                " FROM trials LIMIT ?",
                (count, TRIALS - count),
            )

    def load(source: Path | str) -> float:
        flags = [f"--device={device}", f"--db={source}", "--runs=1", "--json"]
        output = subprocess.check_output([packages.PROGRAM, "bench", package, *flags])
        return float(json.loads(output)["load_ms"])

    loads = {"none": partial(load, "none"), "large": partial(load, database)}
    alternate(loads, 1)  # This fills the driver's cache.
    times = alternate(loads, rounds)
    extra = [large - none for none, large in zip(times["none"], times["large"], strict=True)]
    mib = database.stat().st_size / 2**20
    return LargeDatabase(count, mib, Spread.of(times["none"]), Spread.of(extra))


def spell(spread: Spread, digits: int = 2) -> str:
    return f"{spread.median:.{digits}f} ({spread.low:.{digits}f} to {spread.high:.{digits}f})"


def describe_budgets(found: Budgets) -> str:
    used = ", ".join(f"{seconds:.0f}" for seconds in found.seconds_used)
    lines = [f"{TUNED}, tuned for {used} s: speed over that after the last two"]
    lines += [f"  {label:14}{spell(speed)}" for label, speed in found.speeds.items()]
    lines += [f"{RELATIVE}, compiled with each database: speed over its default's"]
    lines += [
        f"  {label:14}{spell(speed)}, with {found.borrowed_kernels[label]} kernels borrowed"
        for label, speed in found.relative_speeds.items()
    ]
    return "\n".join(lines)


def report(measure: str, device: str, rounds: int, kept: Path | None, *, as_json: bool) -> None:
    figures: object
    with TemporaryDirectory(prefix="tilewright-bench-") as name:
        if measure == "search":
            results = search.measure(device, Path(name))
            figures, text = [asdict(result) for result in results], search.describe(results)
        elif measure == "budget":
            budgets = measure_budgets(device, rounds, Path(name), kept)
            figures, text = asdict(budgets), describe_budgets(budgets)
        else:
            large = measure_large_database(device, rounds, Path(name))
            figures = asdict(large)
            text = (
                f"{TUNED} loads in {spell(large.load_ms, 0)} ms with no database. One of"
                f" {large.trials:,} trials ({large.mib:.0f} MiB) adds"
                f" {spell(large.extra_load_ms, 0)}."
            )
    print(json.dumps(figures, indent=2) if as_json else text)
