"""Tuning with no compiler, kits for a lab, and the way of their records back.

Which variant wins depends on the clock, so nothing here asserts a speed.
"""

import json
import shutil

import pytest

from command_line import BUILD, DEVICE_FAILURE
from graphs import Graph
from records import query
from reference import assert_close, onnx_runtime

PORTABLE = ["--target", "generic-gpu", "--emit", "opencl-c"]
ALL_CANDIDATES = ["--candidates-only", "--budget", "1h"]


@pytest.fixture
def lookup() -> Graph:
    g = Graph()
    rows = g.op("Gather", g.weight(30, 200), g.input_of(g.integers(0, 30, 96)))
    g.output(g.op("Softmax", g.op("MatMul", rows, g.weight(200, 300))))
    return g


def origins(tw, package) -> set[str]:
    return {kernel["origin"] for kernel in tw.json("inspect", package)["targets"][-1]["kernels"]}


def test_runtime_alone_tries_every_candidate_once(tw, driver, lookup):
    model = tw.save(lookup)
    package = tw.compile(model, "--candidates", 3)
    (target,) = tw.json("inspect", package)["targets"]
    counts = [kernel["variants"] for kernel in target["kernels"]]
    assert max(counts) == 3
    for name in ["tilewright", "tilewright-worker"]:
        shutil.copy(BUILD / "bin" / name, tw.home)
    tw.program = tw.home / "tilewright"

    tw("tune", package, "--budget", "1h", "--db", "mine.db", "-o", "tuned.twp")
    found = query(tw.folder / "mine.db", "SELECT DISTINCT kernel, schedule, outcome FROM trials")
    assert [outcome for *_, outcome in found] == ["ok"] * sum(counts)
    assert " 0 trials" in tw("tune", package, "--budget", "1h", "--db", "mine.db").stdout
    for arguments in [(package, "--db", "mine.db"), ("tuned.twp", "--db", "none")]:
        assert tw.bench(*arguments)["tuned_kernels"] == len(counts)
        found = tw.run(arguments[0], lookup.inputs, *arguments[1:])
        assert_close(found, onnx_runtime(model, lookup.inputs))
    tw.fails("tune", model, mentions=["compiler"])


def test_package_without_candidates_says_so(tw, package):
    tw.fails("tune", package, "--candidates-only", mentions=["--candidates N"])


@pytest.mark.drivers("pocl")
def test_driver_that_computes_wrongly_gets_no_winner(tw, driver, g):
    g.output(g.op("Relu", g.input(100)))
    package = tw.compile(tw.save(g), "--candidates", 2)
    tw.probe("wrong")
    flags = [*ALL_CANDIDATES, "--db", tw.home / "mine.db"]
    tw.fails("tune", package, *flags, status=DEVICE_FAILURE, mentions=["wrong-result"])
    assert query(tw.home / "mine.db", "SELECT * FROM winners") == []


def test_kit_goes_to_a_lab_and_its_records_come_back(tw, lookup):
    model = tw.save(lookup)
    kit = tw.compile(model, *PORTABLE, "--candidates", 2, "--no-weights", name="kit.twp")
    facts = tw.json("inspect", kit)
    assert not facts["has_weights"]
    assert kit.stat().st_size < facts["weight_bytes"] / 2
    assert lookup.model().graph.initializer[-1].raw_data[:16] not in kit.read_bytes()
    tw.fails("bench", kit, mentions=["no weights"])

    tw("tune", kit, *ALL_CANDIDATES, "--db", "lab.db")
    tw("db", "merge", "lab.db", "-o", "home.db")
    shipped = tw.compile(model, *PORTABLE, "--db", "none")
    assert tw.bench(shipped, "--db", "home.db")["tuned_kernels"] == len(facts["kernels"])
    assert_close(
        tw.run(shipped, lookup.inputs, "--db", "home.db"), onnx_runtime(model, lookup.inputs)
    )

    # Beating code for a GPU says nothing against the code that was made for this CPU.
    own = tw.compile(model, "--db", "home.db", name="own.twp")
    assert tw.bench(own, "--db", "home.db")["tuned_kernels"] == 0

    # The compiler needs no weights either, and its winners suit any package.
    tw("tune", kit, "--budget", "2s", "--db", "lab.db", "-o", "kit.twp")
    assert tw.bench(own, "--db", "lab.db")["tuned_kernels"] > 0
    general = "SELECT kernel FROM winners WHERE baseline = '' ORDER BY kernel"
    before = query(tw.folder / "lab.db", general)
    tw("tune", kit, *ALL_CANDIDATES, "--db", "lab.db")
    assert query(tw.folder / "lab.db", general) == before


def test_packages_of_one_model_keep_their_own_winners(tw, g):
    g.output(g.op("Relu", g.input(4096)))
    packages = [
        tw.compile(tw.save(g), "--target", target, "--candidates", 1, name=f"{target}.twp")
        for target in ["generic-gpu", "generic-cpu"]
    ]
    for package in packages:
        tw("tune", package, *ALL_CANDIDATES)
    assert [tw.bench(package)["tuned_kernels"] for package in packages] == [1, 1]


def test_similar_devices_borrow_clear_wins(tw, g):
    tw.env["TILEWRIGHT_DEVICE"] = "opencl:0"
    g.output(g.op("MatMul", g.input(64, 64), g.weight(64, 64)))
    model, database = tw.save(g), tw.folder / "lab.db"
    tw("tune", model, "--trials", 1, "--db", database)
    query(database, "UPDATE winners SET schedule = (SELECT schedule FROM trials ORDER BY id DESC)")
    tw("devices", "--save-profile", "mine.json")
    updated = json.loads((tw.folder / "mine.json").read_text()) | {"driver": "newer"}
    (tw.folder / "updated.json").write_text(json.dumps(updated))

    def origin(target):
        return origins(tw, tw.compile(model, "--target", target, "--db", database))

    query(database, "UPDATE winners SET baseline_seconds = seconds")
    assert [origin("mine.json"), origin("updated.json")] == [{"tuned"}, {"default"}]
    query(database, "UPDATE winners SET baseline_seconds = 2 * seconds")
    assert [origin("updated.json"), origin("generic-cpu")] == [{"borrowed"}, {"default"}]
    result = tw("compile", model, "--target", "updated.json", "--db", database, "-o", "said.twp")
    assert "1 of 1 kernels borrow schedules that were tuned under another driver" in result.stderr


def test_family_borrows_from_its_devices(tw, g):
    g.output(g.op("Relu", g.input(4096)))
    model, database = tw.save(g), tw.folder / "lab.db"
    tw("tune", tw.compile(model, *PORTABLE, "--candidates", 1), *ALL_CANDIDATES, "--db", database)
    query(database, "UPDATE winners SET baseline = '', baseline_seconds = 2 * seconds")
    query(database, "UPDATE devices SET family = 'amd'")
    query(database, "UPDATE winners SET schedule = replace(schedule, 'group = 64', 'group = 32')")
    for target, origin in [("amd", "borrowed"), ("nvidia", "default")]:
        flags = ["--target", target, "--emit", "opencl-c", "--db", database]
        assert origins(tw, tw.compile(model, *flags)) == {origin}
