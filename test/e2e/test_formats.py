"""Files of each format version, and writes that are cut short.

Each package in formats/ holds Relu(x @ w), where w is 8x4 and counts up from -16. From version 4
the rows of x are open, and in version 5 a branch on x chooses that result. Each database holds
trials and a winner for that kernel.
"""

import resource
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from command_line import BAD_INPUT, assert_error
from records import query
from reference import assert_close

SAMPLES = Path(__file__).with_name("formats")
X = np.linspace(-1, 2, 24, dtype=np.float32).reshape(3, 8)
EXPECTED = {"y": np.maximum(X @ np.arange(-16, 16, dtype=np.float32).reshape(8, 4), 0)}


@pytest.mark.parametrize("version", [2, 3, 4, 5])
def test_package_of_each_version_runs(tw, version):
    package = SAMPLES / f"version-{version}.twp"
    assert package.read_bytes()[8] == version
    assert_close(tw.run(package, {"x": X}), EXPECTED)


def test_examples_of_an_old_package_still_hold(tw, driver):
    package = SAMPLES / "version-2.twp"
    tw("check", package)
    tw("tune", package, "--candidates-only", "--budget", "1h")
    assert tw.bench(package)["tuned_kernels"] == 1


@pytest.fixture
def released_database(tw) -> Path:
    """Its records become this machine's."""
    database = Path(shutil.copy(SAMPLES / "version-2.db", tw.folder))
    assert query(database, "PRAGMA user_version") == [(2,)]
    device = tw.json("devices")[0]
    with closing(sqlite3.connect(database)) as connection, connection:
        columns = ["api", "vendor", "hardware_id", "name", "compute_units", "driver"]
        connection.execute(
            f"UPDATE devices SET {', '.join(f'{c} = :{c}' for c in columns)}", device
        )
    return database


def test_released_schedule_is_still_used(tw, g, released_database):
    weight = g.constant(np.arange(-16, 16).reshape(8, 4), np.float32)
    g.output(g.op("Relu", g.op("MatMul", g.input_of(X, name="x"), weight), name="y"))
    ((flat,),) = query(released_database, "SELECT schedule FROM winners")
    (kernel,) = tw.json("inspect", tw.check(g, "--db", released_database))["targets"][0]["kernels"]
    assert kernel["origin"] == "tuned"
    assert kernel["schedule"] == flat.replace("#tw.schedule", "direct")


def test_released_database_opens_whole(tw, released_database):
    database = released_database
    before = database.read_bytes()
    listing = tw.json("db", "list", "--db", database)["devices"]
    assert listing[0]["kernels"][0]["trials"] > 1
    package = SAMPLES / "version-2.twp"
    assert_close(tw.run(package, {"x": X}, "--db", database), EXPECTED)
    tw("db", "merge", database, "-o", "copy.db")
    tw("db", "export", "--db", database, "-o", "records.jsonl")
    tw("db", "import", "records.jsonl", "--db", "imported.db")
    tw("db", "report", "--db", database, "-o", "report.html")
    tw("db", "prune", "--db", database, "--dry-run")
    assert database.read_bytes() == before

    tw("db", "merge", "copy.db", "-o", database)
    for path in [database, tw.folder / "copy.db", tw.folder / "imported.db"]:
        assert query(path, "PRAGMA user_version") == [(2,)]
        assert tw.json("db", "list", "--db", path)["devices"] == listing


def test_newer_versions_are_refused_by_number(tw):
    package = bytearray((SAMPLES / "version-2.twp").read_bytes())
    package[8] = 6
    (tw.folder / "newer.twp").write_bytes(package)
    tw.fails("inspect", "newer.twp", mentions=["version 6", "upgrade"])
    database = shutil.copy(SAMPLES / "version-2.db", tw.folder)
    query(database, "PRAGMA user_version = 3")
    tw.fails("db", "list", "--db", database, mentions=["version 3", "upgrade"])
    tw.fails("db", "merge", database, "-o", "out.db", mentions=["version 3"])


def cut_short(tw, arguments, size: int, *, killed: bool):
    """Past `size` bytes, a write kills the process, or fails as on a full disk."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    result = tw.attempt(*arguments, preexec_fn=limit)
    if killed:
        assert result.returncode == -signal.SIGXFSZ
    else:
        assert_error(result, BAD_INPUT)


@pytest.mark.parametrize("killed", [False, True], ids=["full", "killed"])
def test_package_outlives_a_failed_write(tw, model, package, killed):
    before, files = package.read_bytes(), set(tw.folder.iterdir())
    cut_short(tw, ["compile", model, "--target", "amd", "-o", package], 9000, killed=killed)
    assert package.read_bytes() == before
    assert set(tw.folder.iterdir()) == files


@pytest.mark.parametrize("killed", [False, True], ids=["full", "killed"])
def test_database_outlives_a_failed_write(tw, killed):
    database = Path(shutil.copy(SAMPLES / "version-2.db", tw.folder))
    large = shutil.copy(database, tw.folder / "large.db")
    query(large, "UPDATE trials SET detail = hex(zeroblob(100000))")
    before = tw.json("db", "list", "--db", database)
    cut_short(tw, ["db", "merge", large, "-o", database], 150_000, killed=killed)
    assert tw.json("db", "list", "--db", database) == before
    assert query(database, "PRAGMA integrity_check") == [("ok",)]
