"""A tuner that is killed, crowded or lied to loses nothing, and crowns nothing wrong."""

import fcntl
import random
import re
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from command_line import BUILD, HANG_SECONDS
from records import query, trials, wait_for
from reference import assert_close, onnx_runtime

ENDLESS = ["--db", "lab.db", "--budget", "1h"]
ON_HOST = [*ENDLESS, "--device", "host"]


def test_twenty_kills_lose_and_repeat_nothing(tw, product):
    model, database, moments = tw.save(product), tw.folder / "lab.db", random.Random(0)
    finished = []
    for kill in range(20):
        with tw.start("tune", model, *ON_HOST, "-o", "out.twp") as tuner:
            # Every other run is first left to make headway, however slow the machine.
            if kill % 2:
                wait_for(lambda known=set(finished): set(trials(database)) - known, tuner)
            time.sleep(moments.uniform(0, 0.6))
            seen = trials(database)
        if database.exists():
            assert query(database, "PRAGMA integrity_check") == [("ok",)]
            assert query(database, "PRAGMA foreign_key_check") == []
        earlier, finished = finished, trials(database)
        assert finished[: len(seen)] == seen
        # A run opens by timing the default and at most two finalists, as its yardsticks.
        new = finished[len(earlier) :]
        assert len(set(new)) == len(new)
        assert not set(new[3:]) & set(earlier)
        for _, schedule in set(new[1:3]) & set(earlier):
            sql = (
                "SELECT min(seconds / baseline_seconds) FROM trials WHERE schedule = ? AND id <= ?"
            )
            assert query(database, sql, schedule, len(earlier))[0][0] < 1.01
    assert len(set(finished)) >= 10
    assert not (tw.folder / "out.twp").exists()
    tw("tune", model, *ON_HOST, "--trials", 1, "-o", "out.twp")
    found = tw.run("out.twp", product.inputs, "--device", "host")
    assert_close(found, onnx_runtime(model, product.inputs))


def test_eight_writers_lose_and_repeat_no_trial(tw, product):
    model = tw.save(product)
    with ExitStack() as stack:
        tuners = [
            stack.enter_context(
                tw.start("tune", model, *ON_HOST, "--trials=3", stdout=subprocess.PIPE)
            )
            for _ in range(8)
        ]
        outputs = [tuner.communicate(timeout=HANG_SECONDS)[0] for tuner in tuners]
    assert [tuner.returncode for tuner in tuners] == [0] * 8
    reported = sum(int(re.search(r"(\d+) trials", output)[1]) for output in outputs)
    recorded = trials(tw.folder / "lab.db")
    assert recorded.count(recorded[0]) == 8
    assert len(set(recorded)) - 1 == reported == 24
    assert query(tw.folder / "lab.db", "PRAGMA integrity_check") == [("ok",)]


def test_schedule_that_once_computed_wrongly_never_wins(tw, product):
    tune, database = ["tune", tw.save(product), *ON_HOST], tw.folder / "lab.db"
    tw(*tune, "--trials", 1)
    (_, default), (_, racy) = trials(database)
    query(database, "UPDATE winners SET schedule = ?", racy)
    query(database, "UPDATE trials SET baseline_seconds = 2 * seconds WHERE id = 2")
    query(
        database,
        "INSERT INTO trials (device, kernel, schedule, generator, outcome, detail, recorded)"
        " SELECT device, kernel, schedule, generator, 'wrong-result', '', recorded"
        " FROM trials WHERE id = 2",
    )
    tw(*tune, "--trials", 0)
    assert [schedule for _, schedule in trials(database)[3:]] == [default]
    assert query(database, "SELECT schedule FROM winners") == [(default,)]


def test_winner_outlasts_a_lock_on_the_database(tw, model):
    tune = ["tune", model, *ON_HOST]
    database = tw.folder / "lab.db"
    tw(*tune, "--trials", 3)
    # A winner that was passed over would not be timed again.
    rivals = set(query(database, "SELECT kernel, schedule FROM winners"))
    known = len(trials(database))
    with tw.start(*tune, "--trials", 0) as tuner:
        while tuner.poll() is None:
            with closing(sqlite3.connect(database, timeout=60)) as connection:
                connection.execute("BEGIN EXCLUSIVE")
                time.sleep(0.7)
            time.sleep(0.3)
    assert tuner.returncode == 0
    assert rivals <= set(trials(database)[known:])


def test_nothing_is_timed_while_another_tuner_has_the_device(tw, product):
    lock = tw.home / "cache/tilewright/locks" / socket.gethostname() / "cpu.turn"
    lock.parent.mkdir(parents=True)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        tw("tune", tw.save(product), "--device=host", "--db=lab.db", "--budget=2s")
    assert trials(tw.folder / "lab.db") == []


def test_ctrl_c_keeps_what_was_measured(tw, product):
    database = tw.folder / "lab.db"
    with tw.start(
        "tune", tw.save(product), *ON_HOST, "-o", "out.twp", stdout=subprocess.PIPE
    ) as tuner:
        wait_for(lambda: len(trials(database)) > 2, tuner)
        seen = trials(database)
        tuner.send_signal(signal.SIGINT)
        assert tuner.communicate(timeout=HANG_SECONDS)[0].startswith("Interrupted")
    assert tuner.returncode == 0
    assert trials(database)[: len(seen)] == seen
    assert tw.bench("out.twp", "--device=host", "--db=none")["tuned_kernels"] == 1


def test_ctrl_c_ends_a_reference_that_would_take_an_hour(tw, g):
    g.output(g.op("Conv", g.input(1, 1, 4096, 4096), g.input(1, 1, 2048, 2048)))
    with tw.start("tune", tw.save(g), *ON_HOST, stdout=subprocess.PIPE) as tuner:
        children = Path(f"/proc/{tuner.pid}/task/{tuner.pid}/children")
        # The worker, and the reference.
        wait_for(lambda: len(children.read_text().split()) == 2, tuner)
        tuner.send_signal(signal.SIGINT)
        assert tuner.communicate(timeout=HANG_SECONDS)[0].startswith("Interrupted")


@pytest.mark.parametrize("side", [700, 900], ids=["whole", "sampled"])
def test_large_kernel_is_checked_against_its_reference(tw, g, side):
    g.output(g.op("MatMul", g.input(side, side), g.weight(side, side)))
    tw("tune", tw.save(g), *ON_HOST, "--trials=1")
    assert query(tw.folder / "lab.db", "SELECT outcome FROM trials") == [("ok",)] * 2


@pytest.mark.drivers("pocl")
def test_wrong_default_of_a_sampled_kernel_is_caught(tw, driver, g):
    g.output(g.op("MatMul", g.input(900, 900), g.weight(900, 900)))
    tw.probe("others-idle")
    tw.env["PROBE_SPARED"] = "no such text"
    assert tw.attempt("tune", tw.save(g), *ENDLESS, "--trials=1").returncode == 3
    assert query(tw.folder / "lab.db", "SELECT outcome FROM trials") == [("wrong-result",)]


@pytest.mark.drivers("pocl")
def test_tuners_of_a_gpu_build_at_any_time_and_take_turns_to_time(tw, driver, product):
    tw.probe(gpu=True)
    tune, database = ["tune", tw.save(product), "--db=lab.db"], tw.folder / "lab.db"
    with ExitStack() as stack:
        tuners = [stack.enter_context(tw.start(*tune, "--budget=1h", "--trials=2")) for _ in "ab"]
        assert [tuner.wait(HANG_SECONDS) for tuner in tuners] == [0, 0]
    before = trials(database)
    assert len(set(before)) == 5
    assert query(database, "SELECT DISTINCT outcome FROM trials") == [("ok",)]
    (lock,) = tw.home.glob("cache/tilewright/locks/*/opencl*.turn")
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        tw(*tune, "--budget=3s")
    assert trials(database) == before


@pytest.fixture
def spoiled(tw, driver, product):
    """Tunes with a driver that mistreats all but the default, and returns the others' outcomes."""
    model, database = tw.save(product), tw.folder / "lab.db"
    tw("tune", model, *ENDLESS, "--trials", 0)
    ((_, default),) = trials(database)

    def tune(fault, *flags):
        tw.probe(fault)
        tw.env["PROBE_SPARED"] = f"// {default}\n"
        tw("tune", model, "--db", "lab.db", *flags)
        assert query(database, "SELECT schedule FROM winners") == [(default,)]
        rows = query(database, "SELECT outcome FROM trials WHERE schedule != ?", default)
        return [outcome for (outcome,) in rows]

    return tune


@pytest.mark.drivers("pocl")
@pytest.mark.parametrize(
    ("fault", "outcomes"),
    [
        ("hang", ["timeout"]),
        ("crash", ["crashed"] * 3),
        ("reset", ["crashed"] * 3),
        ("idle", ["wrong-result"] * 3),  # Which is also the fastest.
        ("lag", ["ok"] * 3),
    ],
)
def test_bad_candidates_are_recorded_and_never_win(spoiled, fault, outcomes):
    assert spoiled(f"others-{fault}", "--budget=1h", "--trials", len(outcomes)) == outcomes


@pytest.mark.drivers("pocl")
def test_budget_cuts_a_trial_short(spoiled):
    # The trial would be given up, and recorded, only after 15 s.
    assert spoiled("others-hang", "--budget=8s") == []


@pytest.mark.drivers("pocl")
def test_event_times_of_zero_mislead_nobody(tw, driver, product):
    tw.probe("no-clock")
    tw("tune", tw.save(product), *ENDLESS, "--trials", 1, "-o", "out.twp")
    assert query(tw.folder / "lab.db", "SELECT min(seconds) > 1e-6 FROM trials") == [(1,)]
    assert "disagree with the wall clock" in tw("bench", "out.twp", "--runs=2", "--profile").stderr


def test_database_on_a_network_gets_a_warning(tw, product):
    plan = 'budget = "1s"\ndevices = ["host"]\nmatmul = [{m = 8, n = 8, k = 8}]'
    (tw.folder / "plan.toml").write_text(plan)
    tw.env["LD_PRELOAD"] = str(BUILD / "probes/libnetwork-folders.so")
    for command in [
        ["tune", tw.save(product), *ON_HOST, "--trials", 0],
        ["db", "merge", "lab.db", "-o", "merged.db"],
        ["sweep", "plan.toml", "--db=lab.db"],
    ]:
        assert tw(*command).stderr.count("give each machine its own") == 1
