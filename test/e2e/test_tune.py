"""Tuning, and what the compiler and the runtime make of its database.

Which schedule wins depends on the clock, so nothing here asserts a speed.
"""

import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from command_line import HANG_SECONDS
from graphs import Graph
from reference import assert_close, onnx_runtime


@pytest.fixture
def product() -> Graph:
    """One kernel, with far more schedules than a short search can try."""
    g = Graph()
    g.output(g.op("Relu", g.op("MatMul", g.input(190, 257), g.weight(257, 200))))
    return g


def trials(database) -> list[tuple[int, str]]:
    """The kernel and schedule of each trial, oldest first."""
    with closing(sqlite3.connect(f"file:{database}?mode=rw", uri=True)) as connection:
        return connection.execute("SELECT kernel, schedule FROM trials ORDER BY id").fetchall()


def winners(tw, *flags) -> dict[str, str]:
    """The winning schedule of each kernel that has one."""
    (device,) = tw.json("db", "list", *flags)["devices"]
    return {k["name"]: k["winner"]["schedule"] for k in device["kernels"] if k["winner"]}


def assert_tuned(tw, graph, package, count, *flags):
    assert count > 0
    assert tw.bench(package, *flags)["tuned_kernels"] == count
    assert_close(tw.run(package, graph.inputs, *flags), onnx_runtime(graph.model(), graph.inputs))


def test_winners_reach_the_tuner_the_compiler_and_the_runtime(tw, cnn, model, package):
    tw("tune", model, "--db", "lab.db", "--budget", "10s", "-o", "tuned.twp")
    best = winners(tw, "--db", "lab.db")
    listing = tw("db", "list", "--db", "lab.db").stdout
    assert all(name in listing for name in best)

    assert_tuned(tw, cnn, "tuned.twp", len(best), "--db", "none")

    recompiled = tw.compile(model, "--db", "lab.db", name="recompiled.twp")
    assert_tuned(tw, cnn, recompiled, len(best), "--db", "none")

    assert tw.bench(package, "--db", "none")["tuned_kernels"] == 0
    assert_tuned(tw, cnn, package, len(best), "--db", "lab.db")
    steps = tw.bench(package, "--db", "lab.db", "--profile")["profile"]
    assert {step["kernel"]: step["schedule"] for step in steps if step["tuned"]} == best

    tw.env["TILEWRIGHT_DB"] = str(tw.folder / "lab.db")
    assert tw.bench(package)["tuned_kernels"] == len(best)


def test_package_is_tuned_without_its_model(tw, product):
    model = tw.save(product)
    package = tw.compile(model)
    model.unlink()
    tw("tune", package, "--budget", "5s", "-o", "tuned.twp")
    assert (tw.home / "data/tilewright/tuning.db").exists()
    assert_tuned(tw, product, "tuned.twp", len(winners(tw)), "--db", "none")
    assert_tuned(tw, product, package, len(winners(tw)))


def test_second_run_continues_from_the_first(tw, product):
    tune = ["tune", tw.save(product), "--db", "lab.db", "--budget", "8s"]
    tw(*tune)
    first = trials(tw.folder / "lab.db")
    tw(*tune)
    both = trials(tw.folder / "lab.db")
    assert both[: len(first)] == first
    # The default and the finalists are timed again, but the losers are not.
    second = set(both[len(first) :])
    assert second - set(first)
    assert set(first) - second


def test_trials_survive_a_kill(tw, product):
    database = tw.folder / "lab.db"
    tune = [tw.program, "tune", tw.save(product), "--db", database, "--budget", "1h"]

    def recorded():
        try:
            return trials(database)
        except sqlite3.OperationalError:  # The file or its tables do not exist yet.
            return []

    deadline = time.monotonic() + HANG_SECONDS
    with subprocess.Popen([*tune, "-o", "out.twp"], cwd=tw.folder, env=tw.env) as tuner:
        while not (seen := recorded()) and tuner.poll() is None and time.monotonic() < deadline:
            time.sleep(0.1)
        tuner.kill()
    assert seen
    assert trials(database)[: len(seen)] == seen
    assert not (tw.folder / "out.twp").exists()
    tw(*tune[1:-1], "1s")


def test_unwritable_output_fails_before_tuning(tw, model):
    database = tw.home / "lab.db"
    flags = ["--db", database, "--budget", "1h", "-o", "absent/out.twp"]
    tw.fails("tune", model, *flags, mentions=["absent"])
    assert not database.exists() or trials(database) == []


def test_unwritable_database_fails_before_tuning(tw, model):
    flags = ["--db", "model.onnx/lab.db", "--budget", "1h", "-o", "out.twp"]
    tw.fails("tune", model, *flags, mentions=["lab.db"])


def test_foreign_database_is_left_alone(tw, model):
    database = tw.folder / "contacts.db"
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("CREATE TABLE contacts (name TEXT)")
    before = database.read_bytes()
    tw.fails("tune", model, "--db", database, "--budget", "1h", mentions=["contacts.db"])
    assert database.read_bytes() == before
