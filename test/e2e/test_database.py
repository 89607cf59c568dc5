"""`tilewright db`: export, import, merge, prune and report."""

import csv
import json
import shutil
from html.parser import HTMLParser
from itertools import permutations
from pathlib import Path

import pytest

from command_line import BAD_USAGE, CommandLine
from graphs import small_cnn
from records import query

HOSTILE = "=cmd|' /C calc'!A0 \"<script>alert(1)</script><img src=x onerror=alert(2)>, é\n'"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory) -> Path:
    """A model's records on two devices, with a failure."""
    tw = CommandLine(tmp_path_factory.mktemp("recorded"))
    model = tw.save(small_cnn())
    for threads in "12":
        tw.env["TILEWRIGHT_THREADS"] = threads
        tw("tune", model, "--device=host", "--db=lab.db", "--trials=2", "--budget=1h")
    database = tw.folder / "lab.db"
    query(database, "UPDATE devices SET name = ?, driver = 'second' WHERE id = 2", HOSTILE)
    query(database, "UPDATE models SET name = ?", HOSTILE)
    query(
        database,
        "INSERT INTO trials (device, kernel, schedule, generator, outcome, detail, seconds,"
        " baseline_seconds, recorded) SELECT 1, 1, '#tw.schedule<group = 7>', generator,"
        " 'build-failed', ?, 0, 0, recorded FROM trials LIMIT 1",
        HOSTILE,
    )
    return database


@pytest.fixture
def database(tw, recorded) -> Path:
    return Path(shutil.copy(recorded, tw.folder))


def export(tw, database, *flags) -> str:
    return tw("db", "export", "--db", database, *flags).stdout


def count(database, table="trials") -> int:
    return query(database, f"SELECT count(*) FROM {table}")[0][0]


def test_json_lines_round_trip(tw, database):
    text = export(tw, database)
    kinds = [json.loads(line)["record"] for line in text.splitlines()]
    for kind in ["device", "kernel", "model", "winner", "trial"]:
        assert kinds.count(kind) == count(database, f"{kind}s") > 0
    # As an editor on another system might save it.
    (tw.folder / "a.jsonl").write_text(text, encoding="utf-8-sig", newline="\r\n")
    for _ in range(2):
        tw("db", "import", "a.jsonl", "--db", "copy.db")
        assert export(tw, "copy.db") == text
    variants = "SELECT variant FROM winners ORDER BY 1"
    assert query(tw.folder / "copy.db", variants) == query(database, variants)


def test_merge_is_idempotent_and_independent_of_order(tw, database):
    parts = []
    for n in range(3):
        parts.append(shutil.copy(database, tw.folder / f"part{n}.db"))
        query(parts[-1], "DELETE FROM trials WHERE id % 3 = ?", n)
        query(parts[-1], "UPDATE winners SET seconds = seconds * (1 + (kernel + ?) % 3 / 10.0)", n)
    results = set()
    for n, order in enumerate(permutations(parts)):
        for part in [*order, order[0]]:
            tw("db", "merge", part, "-o", f"all{n}.db")
        results.add(export(tw, f"all{n}.db"))
    assert results == {export(tw, database)}


@pytest.mark.parametrize(
    ("spoil", "mention"),
    [
        (lambda lines: lines[:-1], "ends before"),
        (lambda lines: [*lines[:4], "{", *lines[4:]], "bad.jsonl:5:"),
        (lambda lines: [lines[0].replace("1", "9"), *lines[1:]], "version 9"),
        (lambda lines: [line.replace('"ok"', '"fine"') for line in lines], "'fine'"),
        (lambda lines: [line.replace('"device":1', '"device":7') for line in lines], "unknown"),
        (lambda lines: [line.replace('"variant":"', '"variant":"00') for line in lines], "damaged"),
    ],
)
def test_bad_import_changes_nothing(tw, database, spoil, mention):
    (tw.folder / "bad.jsonl").write_text("\n".join(spoil(export(tw, database).splitlines())))
    tw.fails("db", "import", "bad.jsonl", "--db", "new.db", mentions=[mention])
    query(database, "DELETE FROM trials WHERE id > 3")
    tw.fails("db", "import", "bad.jsonl", "--db", database)
    assert count(database) == 3


def test_export_does_not_overwrite_its_database(tw, database):
    for command in ["export", "report"]:
        tw.fails("db", command, "--db", database, "-o", database.name, status=BAD_USAGE)


def test_csv_keeps_names_as_text(tw, database):
    tw("db", "export", "--db", database, "-o", "trials.csv")
    with (tw.folder / "trials.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == count(database)
    assert {row["device"] for row in rows} == {"host", f"'{HOSTILE}"}
    (failed,) = [row for row in rows if row["outcome"] != "ok"]
    assert (failed["detail"], failed["seconds"]) == (f"'{HOSTILE}", "")
    assert sum(int(row["winner"]) for row in rows) == count(database, "winners")


def test_t4_holds_one_search_space(tw, database):
    tw.fails(
        "db", "export", "--db", database, "--format=t4", status=BAD_USAGE, mentions=["--kernel"]
    )
    ((name,),) = query(database, "SELECT name FROM kernels WHERE id = 1")
    t4 = json.loads(export(tw, database, "--format=t4", "--device=host", "--kernel", name))
    assert (t4["schema_version"], t4["metadata"]["timeunit"]) == ("1.0.0", "milliseconds")
    (failed,) = [result for result in t4["results"] if result["invalidity"] != "correct"]
    assert (failed["invalidity"], failed["configuration"]["group"]) == ("compile", 7)
    # Kernel Tuner reads a table, in which each result has every parameter.
    assert len({tuple(result["configuration"]) for result in t4["results"]}) == 1
    times = query(database, "SELECT seconds * 1e3 FROM trials WHERE device = 1 AND kernel = 1")
    found = [(m["value"],) for r in t4["results"] for m in r["measurements"] if m["name"] == "time"]
    assert sorted(found) == sorted(time for time in times if time[0])


def test_prune(tw, database):
    def prune(*flags) -> str:
        return tw("db", "prune", "--db", database, *flags).stdout

    before, winners = count(database), count(database, "winners")
    assert prune() == "Removed 0 trials and 0 winners\n"
    query(database, "UPDATE trials SET generator = 1 WHERE id <= 2")
    query(database, "UPDATE trials SET recorded = recorded - 86400 * 10 WHERE id IN (3, 4, 5)")
    assert prune("--dry-run") == "Would remove 2 trials and 0 winners\n"
    assert count(database) == before
    assert prune().startswith("Removed 2 ")
    assert prune("--older-than=11d").startswith("Removed 0 ")
    assert prune("--older-than=9d").startswith("Removed 3 ")
    assert (count(database), count(database, "winners")) == (before - 5, winners)
    tw.fails("db", "prune", "--db", database, "--device=absent", mentions=["absent"])
    prune("--device=SECOND", "--winners")
    assert [d["name"] for d in tw.json("db", "list", "--db", database)["devices"]] == ["host"]
    assert count(database, "winners") == winners // 2
    assert query(database, "PRAGMA foreign_key_check") == []


class Page(HTMLParser):
    def __init__(self, path: Path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}
        assert not any("nan" in value or "inf" in value for _, value in attrs)

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_report_is_offline_and_keeps_names_as_text(tw, database):
    query(database, "UPDATE winners SET baseline_seconds = 4 * seconds WHERE device = 1")
    tw("db", "report", "--db", database, "-o", "report.html")
    page = Page(tw.folder / "report.html")
    assert not {"script", "img", "link"} & set(page.tags)
    assert not {"src", "href", "onerror"} & page.attributes
    # As a model in two rows and over a chart, as a device, and as a failure's reason.
    assert page.texts.count(HOSTILE.replace("\n", "\\x0a")) == 5
    assert page.texts.count("4.00\N{MULTIPLICATION SIGN}") == 1 + count(database, "kernels")
    assert "build-failed" in page.texts
    assert page.tags.count("svg") == 3
    assert page.tags.count("circle") == count(database, "winners")


def test_report_of_no_records(tw):
    (tw.folder / "blank.db").touch()
    tw("db", "report", "--db", "blank.db", "-o", "report.html")
    assert "no records" in (tw.folder / "report.html").read_text()
    tw.fails("db", "report", "--db", "absent.db", "-o", "other.html", mentions=["absent.db"])


@pytest.mark.parametrize(
    "command",
    [
        "tune model.onnx --device=host --trials=0 --db=lab.db -o lab.db",
        "tune model.onnx --device=host --trials=0 --db=new.db -o ./new.db",
        "tune model.twp --device=host --candidates-only --db=new.db -o new.db",
        "compile model.onnx --db=none -o lab.db",
        "run model.twp -o lab.db",
        "run model.twp -o model.twp",
        "bench model.twp --trace=lab.db",
        "bench model.twp --trace=model.twp",
        "devices --save-profile=lab.db",
    ],
)
def test_no_output_replaces_a_database_or_the_package(tw, product, command):
    model = tw.save(product)
    tw("tune", model, "--device=host", "--trials=0", "--db=lab.db")
    tw("compile", model, "--target=host", "--candidates=2", "-o", "model.twp")
    files = [tw.folder / "lab.db", tw.folder / "model.twp"]
    before = [file.read_bytes() for file in files]
    tw.fails(*command.split(), status=BAD_USAGE, mentions=["would replace"])
    assert [file.read_bytes() for file in files] == before
