"""The tuner's trials: those that check each kind of schedule, and the file that they all go to."""

import lzma
import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from gpu_lab.kit import Facts, Kit, precision_flag

# A driver may decline to build a schedule, but one that it builds must work.
HARMLESS = ("ok", "build-failed")


def database(kit: Kit) -> Path:
    return kit.work / "tuning.db"


def rows_of(file: Path, query: str, values: Facts) -> list[Facts]:
    with closing(sqlite3.connect(file)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(query, values)]


def trials_in(file: Path, device: Facts, after: int = 0) -> list[Facts]:
    query = """
        SELECT key, kernels.name AS kernel, schedule, outcome, detail FROM trials
        JOIN kernels ON kernels.id = kernel JOIN devices ON devices.id = device
        WHERE api = :api AND devices.name = :name AND trials.id > :after"""
    return rows_of(file, query, device | {"after": after})


def last_trial_before(kit: Kit) -> int:
    """The number of the last trial when this build first asked, as it may have mended those."""
    if not (mark := kit.own / "last-trial").exists():
        query = "SELECT coalesce(max(id), 0) AS id FROM trials"
        rows = rows_of(database(kit), query, {}) if database(kit).exists() else [{"id": 0}]
        mark.write_text(str(rows[0]["id"]))
    return int(mark.read_text())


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
        search = ["--strategy=coverage", "--budget=1h", precision_flag(name)]
        kit.tilewright("tune", model, *where, *search, *flags)
        trials = trials_in(own, device)
        kit.tilewright("db", "merge", own, "-o", database(kit))
    choices: defaultdict[str, Counter[str]] = defaultdict(Counter)
    # A matrix unit that no schedule even tried would otherwise go unnoticed.
    if name.endswith("f16") and any(re.search(r"\dx\d+x\d", f) for f in device["features"]):
        choices["matrix_unit"] = Counter()
    for trial in trials:
        for choice in re.findall(r"(\w+)(?:<| = )", trial["schedule"]):
            choices[choice][trial["outcome"]] += 1
    unchecked = [f"no schedule with {c} ran" for c, seen in choices.items() if "ok" not in seen]
    return {"trials": len(trials), "choices": choices, "faults": faults_among(trials) + unchecked}


def tune_package(kit: Kit, device: Facts, package: str, seconds: float) -> Facts:
    """Reports on this build's trials of its kernels, also those of an attempt that was cut off."""
    earlier = last_trial_before(kit)
    where = ["--device", device["address"], "--db", database(kit)]
    kit.tilewright("tune", package, *where, f"--budget={seconds}s")
    keys = {kernel["key"] for kernel in kit.query("inspect", package)["kernels"]}
    trials = [trial for trial in trials_in(database(kit), device, earlier) if trial["key"] in keys]
    outcomes = Counter(trial["outcome"] for trial in trials)
    found = {"budget": seconds, "trials": len(trials), "outcomes": outcomes}
    return found | {"faults": faults_among(trials)}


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
