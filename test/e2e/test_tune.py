"""Tuning, and what the compiler and the runtime make of its database.

Which schedule wins depends on the clock, so nothing here asserts a speed.
"""

import re
import sqlite3
from contextlib import closing

from records import trials
from reference import assert_close, onnx_runtime


def winners(tw, *flags) -> dict[str, str]:
    """The winning schedule of each kernel that has one."""
    (device,) = tw.json("db", "list", *flags)["devices"]
    return {k["name"]: k["winner"]["schedule"] for k in device["kernels"] if k["winner"]}


def assert_tuned(tw, graph, package, count, *flags):
    assert count > 0
    assert tw.bench(package, *flags)["tuned_kernels"] == count
    assert_close(tw.run(package, graph.inputs, *flags), onnx_runtime(graph.model(), graph.inputs))


def test_winners_reach_the_tuner_the_compiler_and_the_runtime(tw, cnn, model, package):
    tw.env["TILEWRIGHT_DEVICE"] = "opencl:0"
    tw("tune", model, "--db", "lab.db", "--trials", 1, "-o", "tuned.twp")
    best = winners(tw, "--db", "lab.db")
    listing = tw("db", "list", "--db", "lab.db").stdout
    assert best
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
    tw("tune", package, "--trials", 3, "-o", "tuned.twp")
    assert (tw.home / "data/tilewright/tuning.db").exists()
    assert_tuned(tw, product, "tuned.twp", len(winners(tw)), "--db", "none")
    assert_tuned(tw, product, package, len(winners(tw)))


def test_second_run_continues_from_the_first(tw, product):
    tune = ["tune", tw.save(product), "--db", "lab.db", "--budget", "1h", "--trials", 4]
    tw(*tune)
    first = trials(tw.folder / "lab.db")
    tw(*tune)
    both = trials(tw.folder / "lab.db")
    assert both[: len(first)] == first
    # The default and the finalists are timed again, but the losers are not.
    second = set(both[len(first) :])
    assert second - set(first)
    assert set(first) - second


def test_unwritable_output_fails_before_tuning(tw, model):
    database = tw.home / "lab.db"
    flags = ["--db", database, "--budget", "1h", "-o", "absent/out.twp"]
    tw.fails("tune", model, *flags, mentions=["absent"])
    assert trials(database) == []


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


def test_winners_are_timed_in_the_whole_model(tw, cnn, model):
    """On a CPU, some of a GPU's candidates are far faster than its defaults."""
    package = tw.compile(model, "--target", "generic-gpu", "--no-host", "--candidates", 6)
    flags = ["--device", "opencl:0", "--candidates-only", "--budget", "1h", "-o", "tuned.twp"]
    report = tw("tune", package, *flags).stdout
    found = re.search(r"The whole model: (\S+) ms before, (\S+) ms after", report)
    assert found, report
    assert min(map(float, found.groups())) > 0
    outputs = tw.run("tuned.twp", cnn.inputs, "--device", "opencl:0")
    assert_close(outputs, onnx_runtime(cnn.model(), cnn.inputs))
