"""The tuner's trials: those that check each kind of schedule, and the file that they all go to."""

import lzma
import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from gpu_lab.kit import Facts, Kit

# A driver may decline to build a schedule, but one that it builds must work.
HARMLESS = ("ok", "build-failed")


def database(kit: Kit) -> Path:
    return kit.work / "tuning.db"


def trials_in(file: Path, device: Facts) -> list[Facts]:
    query = """
        SELECT key, kernels.name AS kernel, schedule, outcome, detail FROM trials
        JOIN kernels ON kernels.id = kernel JOIN devices ON devices.id = device
        WHERE api = :api AND devices.name = :name"""
    with closing(sqlite3.connect(file)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(query, device)]


def faults_among(trials: list[Facts]) -> list[str]:
    return [
        "{outcome}: kernel {kernel} with {schedule}: {detail}".format_map(trial)
        for trial in trials
        if trial["outcome"] not in HARMLESS
    ]


def cover_schedules(kit: Kit, device: Facts, name: str, flags: list[str]) -> Facts:
    """The tuner checks each schedule against the reference before it times it."""
    with TemporaryDirectory(dir=kit.work) as scratch:
        # In the lab's database, what an interrupted attempt had tried would be left out.
        own = Path(scratch, "tuning.db")
        where = ["--device", device["address"], "--db", own]
        model = kit.cases / "kernels" / f"{name}.onnx"
        kit.tilewright("tune", model, *where, "--strategy=coverage", "--budget=1h", *flags)
        trials = trials_in(own, device)
        kit.tilewright("db", "merge", own, "-o", database(kit))
    choices: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for trial in trials:
        for choice in re.findall(r"(\w+) = ", trial["schedule"]):
            choices[choice][trial["outcome"]] += 1
    return {"trials": len(trials), "choices": choices, "faults": faults_among(trials)}


def tune_package(kit: Kit, device: Facts, package: str, seconds: float) -> Facts:
    """Reports on all the trials of its kernels, also those of an attempt that was cut off."""
    where = ["--device", device["address"], "--db", database(kit)]
    kit.tilewright("tune", package, *where, f"--budget={seconds}s")
    keys = {kernel["key"] for kernel in kit.query("inspect", package)["kernels"]}
    trials = [trial for trial in trials_in(database(kit), device) if trial["key"] in keys]
    outcomes = Counter(trial["outcome"] for trial in trials)
    return {"trials": len(trials), "outcomes": outcomes, "faults": faults_among(trials)}


def save(kit: Kit, file: Path) -> None:
    if database(kit).exists():
        export = kit.tilewright("db", "export", "--db", database(kit))
        draft = file.with_suffix(".part")
        draft.write_bytes(lzma.compress(export.encode(), preset=3))
        draft.replace(file)


def restore(kit: Kit, file: Path) -> None:
    """Results may have come from an earlier machine, whose database is gone."""
    if file.exists():
        with TemporaryDirectory(dir=kit.work) as scratch:
            export = Path(scratch, "trials.jsonl")
            export.write_bytes(lzma.decompress(file.read_bytes()))
            kit.tilewright("db", "import", export, "--db", database(kit))
