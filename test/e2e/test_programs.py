"""Packages with one program for each extent given with --dim."""

import pytest

from command_line import BAD_USAGE
from graphs import small_cnn
from reference import assert_close, onnx_runtime


def batched(batch: int):
    return small_cnn(batch, declared=["batch", 3, 20, 20])


def assert_runs(tw, package, batch: int):
    inputs = {"pixels": batched(batch).inputs["pixels"]}
    assert_close(tw.run(package, inputs), onnx_runtime(batched(1).model(), inputs))


@pytest.fixture
def model(tw):
    return tw.save(batched(1))


@pytest.fixture
def package(tw, model):
    return tw.compile(model, "--dim", "batch=1,3")


def test_inputs_choose_the_program(tw, package):
    assert_runs(tw, package, 3)
    assert_runs(tw, package, 1)
    assert tw.bench(package, "--inputs", tw.save_inputs(batched(3).inputs))["program"] == 1
    arguments = ["--inputs", tw.save_inputs(batched(2).inputs), "-o", "out.npz"]
    tw.fails("run", package, *arguments, mentions=["1x3x20x20", "3x3x20x20", "2x3x20x20"])


def test_bench_times_the_program_that_is_named(tw, package):
    assert tw.bench(package, "--program", 1, "--profile")["program"] == 1
    tw.fails("bench", package, "--program", 2, status=BAD_USAGE, mentions=["below 2"])


def test_weights_are_stored_once(tw, model, package):
    both = tw.json("inspect", package)
    alone = tw.json("inspect", tw.compile(model, "--dim", "batch=1", name="alone.twp"))
    assert both["weight_bytes"] == alone["weight_bytes"]
    assert [program["outputs"][0]["shape"] for program in both["programs"]] == [[1, 10], [3, 10]]
    assert "3x3x20x20" in tw("inspect", package).stdout


def test_every_combination_is_built_and_kernels_are_shared(tw, g):
    g.output(g.op("Neg", g.input(2, declared=["m"])), g.op("Exp", g.input(5, declared=["n"])))
    report = tw.json("inspect", tw.check(g, "--dim", "m=2,3", "--dim", "n=4,5"))
    assert (len(report["programs"]), len(report["kernels"])) == (4, 4)


@pytest.mark.full
def test_tuning_keeps_every_program(tw, package):
    tw("tune", package, "--budget", "3s", "-o", "tuned.twp")
    assert_runs(tw, tw.folder / "tuned.twp", 1)
    assert_runs(tw, tw.folder / "tuned.twp", 3)


def test_extents_must_differ_and_be_few(tw, model):
    for extents in ["1,1", "1,", ",".join(map(str, range(65)))]:
        tw.fails("compile", model, "--dim", f"batch={extents}", "-o", "out.twp", status=BAD_USAGE)
    flags = ["--dim", "batch=1,3", "--shape", "pixels=1x3x20x20"]
    tw.fails("compile", model, *flags, "-o", "out.twp", mentions=["--dim", "another extent"])
