"""The strategies, and what is learned from other kernels' records."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from command_line import BAD_USAGE
from graphs import Graph
from records import query, trials
from reference import assert_close, onnx_runtime

ON_HOST = ["--device", "host", "--budget", "1h"]


def schedules(tw, model, name, *flags) -> list[str]:
    """Those that the run tried, the default first."""
    tw("tune", model, "--db", name, *ON_HOST, *flags)
    return [schedule for _, schedule in trials(tw.folder / name)]


def layer(rows: int, weights=True) -> Graph:
    g = Graph()
    g.output(g.op("MatMul", g.input(rows, 96), g.weight(96, 128) if weights else g.input(96, 128)))
    return g


@pytest.mark.parametrize("strategy", ["learned", "random"])
def test_seed_fixes_the_draws(tw, product, strategy):
    model = tw.save(product)
    # Later rounds of the learned search depend on the clock.
    first, again, other = (
        schedules(tw, model, f"{n}.db", "--strategy", strategy, "--seed", seed, "--trials", 3)
        for n, seed in enumerate([1, 1, 2])
    )
    assert len(set(first)) == 4
    assert first == again != other


def test_seed_is_any_unsigned_number_of_64_bits(tw, product):
    tune = ["tune", tw.save(product), "--db=lab.db", *ON_HOST, "--trials=1"]
    tw.fails(*tune, "--seed=-1", status=BAD_USAGE, mentions=["negative"])
    tw(*tune, f"--seed={2**64 - 1}")
    assert len(trials(tw.folder / "lab.db")) == 2


@pytest.mark.parametrize("strategy", ["learned", "random", "exhaustive"])
def test_search_of_a_small_space_ends(tw, g, strategy):
    g.output(g.op("Relu", g.input(3)))
    model = tw.save(g)
    tried = schedules(tw, model, "lab.db", "--strategy", strategy)
    assert len(set(tried)) == len(tried) > 1


def test_exhaustive_search_goes_on_where_it_stopped(tw, product):
    model, flags = tw.save(product), ["--strategy", "exhaustive", "--trials"]
    schedules(tw, model, "parts.db", *flags, 3)
    parts = schedules(tw, model, "parts.db", *flags, 3)
    assert list(dict.fromkeys(parts)) == schedules(tw, model, "whole.db", *flags, 6)


def test_search_works_on_each_driver(tw, driver, g):
    g.output(g.op("Softmax", g.op("MatMul", g.input(24, 40), g.weight(40, 32))))
    tw("tune", tw.save(g), "--db", "lab.db", "--trials", 4, "--budget", "1h", "-o", "tuned.twp")
    assert query(tw.folder / "lab.db", "SELECT DISTINCT outcome FROM trials") == [("ok",)]
    assert_close(tw.run("tuned.twp", g.inputs), onnx_runtime(g.model(), g.inputs))


def test_only_chosen_kernels_are_tuned(tw, model, package):
    first, second, *_ = tw.json("inspect", package)["kernels"]
    chosen = ["--kernel", first["name"], "--kernel", second["key"][:10]]
    tw("tune", package, *ON_HOST, "--trials", 0, *chosen)
    (device,) = tw.json("db", "list")["devices"]
    assert {kernel["key"] for kernel in device["kernels"]} == {first["key"], second["key"]}
    tw.fails("tune", package, *ON_HOST, "--kernel", "nothing", mentions=["nothing", "inspect"])
    tw.fails("tune", package, "--strategy", "best", status=BAD_USAGE, mentions=["exhaustive"])
    tw.fails("tune", package, "--seed", "-1", status=BAD_USAGE)


def test_clear_win_carries_to_a_similar_shape_only(tw):
    database = tw.folder / "lab.db"
    default, *_ = schedules(tw, tw.save(layer(96)), "lab.db", "--trials", 0)
    rival = default.replace("pack = true", "pack = false").replace(", prefetch = true", "")
    assert rival != default

    def compiled(graph, gain):
        query(
            database, "UPDATE winners SET schedule = ?, baseline_seconds = ? * seconds", rival, gain
        )
        said = tw("compile", tw.save(graph), "--target=host", "--db", database, "-o", "new.twp")
        (kernel,) = tw.json("inspect", "new.twp")["targets"][0]["kernels"]
        assert ("for similar shapes" in said.stderr) == (kernel["origin"] == "borrowed")
        found = tw.run("new.twp", graph.inputs, "--device", "host")
        assert_close(found, onnx_runtime(graph.model(), graph.inputs))
        return kernel["origin"], "pack = true" in kernel["schedule"]

    assert compiled(layer(77), 2) == ("borrowed", False)
    assert compiled(layer(77), 1.03) == ("default", True)
    assert compiled(layer(960), 2) == ("default", True)
    assert compiled(layer(77, weights=False), 2)[0] == "default"
    # A kernel that this compiler cannot read is no precedent.
    query(database, "UPDATE kernels SET source = 'tw.kernel from the future'")
    assert compiled(layer(77), 2) == ("default", True)
    assert len(schedules(tw, tw.save(layer(77)), "lab.db", "--trials", 1)) == 3


@pytest.mark.parametrize("command", ["tune", "sweep"])
def test_short_run_under_a_new_driver_times_what_was_borrowed(tw, command):
    model, database = tw.save(layer(96)), tw.folder / "lab.db"
    # No search would start with a schedule from so far down the list.
    *_, lent = schedules(tw, model, "lab.db", "--strategy=random", "--trials", 5)
    query(database, "UPDATE winners SET schedule = ?, baseline_seconds = 2 * seconds", lent)
    query(database, "UPDATE devices SET driver = 'older'")
    known = len(trials(database))
    plan = f'budget = "1s"\ndevices = ["host"]\nmodel = [{{path = "{model}"}}]'
    (tw.folder / "plan.toml").write_text(plan)
    arguments = {"tune": [model, *ON_HOST, "--trials=0"], "sweep": ["plan.toml"]}
    tw(command, *arguments[command], "--db", database)
    assert lent in [schedule for _, schedule in trials(database)[known:]]


def test_search_learns_from_the_trials_of_other_kernels(tw):
    def packed_share(factor):
        """Of the first proposals, once packing is on record as so many times slower."""
        database = Path(shutil.copy(tw.folder / "lessons.db", tw.folder / f"{factor}.db"))
        sql = "UPDATE trials SET baseline_seconds = 1, seconds = iif(schedule LIKE '%pack%', ?, 1)"
        query(database, sql, factor)
        known = len(trials(database))
        tried = schedules(tw, tw.save(layer(77)), database.name, "--blind", "--trials", 3)
        return sum("pack = true" in schedule for schedule in tried[known + 1 :])

    schedules(tw, tw.save(layer(96)), "lessons.db", "--strategy=random", "--trials", 48)
    assert packed_share(1.5) < packed_share(1 / 1.5)


def test_records_of_two_devices_stay_apart(tw, product):
    tw.env["TILEWRIGHT_DEVICE"] = "opencl:0"
    model, database = tw.save(product), tw.folder / "lab.db"
    tw("tune", model, "--db", database, "--trials", 0)
    tw("devices", "--save-profile", "mine.json")
    mine = json.loads((tw.folder / "mine.json").read_text())

    def origin(**changes):
        (tw.folder / "other.json").write_text(json.dumps(mine | changes))
        package = tw.compile(model, "--target", "other.json", "--db", database)
        return tw.json("inspect", package)["targets"][0]["kernels"][0]["origin"]

    assert origin(name=mine["name"].replace(" ", "(TM)  ", 1) + " ") == "tuned"
    for change in [
        {"compute_units": 999},
        {"name": "Other"},
        {"hardware_id": "1"},
        {"driver": "0"},
    ]:
        assert origin(**change) == "default"


def test_loops_of_one_length_are_tried_in_both_orders(tw, g):
    x = g.input(8, 8)
    g.output(g.op("Add", g.op("Transpose", x), x))
    tried = schedules(tw, tw.save(g), "lab.db", "--strategy", "exhaustive")
    for order in ("[0, 1]", "[1, 0]"):
        assert any(f"tile = [1, 1], block = [8, 8], order = {order}" in text for text in tried)


def test_variants_of_a_kernel_can_share_a_program(tw, product):
    """A turn's variants are built together, with macros that rename their entry points."""
    package = tw.compile(tw.save(product), "--target", "generic-cpu", "--no-host")
    tw("inspect", package, "--extract", "code")
    (file,) = (tw.folder / "code").rglob("*.cl")
    source = f"{file.read_text()}\n#define {file.stem} second\n{file.read_text()}"
    subprocess.run(["clang-22", "-xcl", "-fsyntax-only", "-"], input=source, text=True, check=True)
