"""run, bench, inspect, check and tuning kits, on packages with open dimensions."""

import numpy as np
import pytest

from command_line import BAD_USAGE
from graphs import Graph
from reference import assert_close, onnx_runtime


def layer() -> Graph:
    g = Graph()
    x = g.input(3, 8, name="x", declared=["rows", 8])
    bias = g.input(3, 4, name="bias", declared=[None, 4])
    product = g.op("MatMul", x, g.weight(8, 4))
    g.output(g.op("Concat", product, bias, axis=1, name="y"))
    return g


def feed(rows: int, others: int | None = None) -> dict:
    g = Graph()
    return {"x": g.random(rows, 8), "bias": g.random(rows if others is None else others, 4)}


@pytest.fixture
def open_package(tw):
    flags = ["--dim", "rows=1..100", "--typical", "rows=16", "--typical", "bias:0=16"]
    return tw.compile(tw.save(layer()), *flags, "--self-check")


def test_shapes_come_from_the_arrays(tw, driver, open_package):
    assert open_package.read_bytes()[8] == 4
    for rows in [1, 16, 97]:
        assert_close(tw.run(open_package, feed(rows)), onnx_runtime(layer().model(), feed(rows)))
    tw("check", open_package)


@pytest.mark.parametrize(
    ("inputs", "mentions"),
    [
        (feed(5, 7), ["input 'bias': dimension 0 is 7", "node 'y'", "input 'x'"]),
        (feed(101), ["input 'x': dimension 0 is 101", "'rows' from 1 to 100"]),
        (feed(2) | {"x": np.zeros((2, 9))}, ["input 'x': dimension 1 is 9", "only 8"]),
        (feed(2) | {"x": np.zeros(8)}, ["input 'x'", "rows x 8"]),
    ],
    ids=["unequal", "bounds", "fixed", "rank"],
)
def test_shapes_that_the_model_cannot_take(tw, open_package, inputs, mentions):
    archive = tw.save_inputs(inputs)
    tw.fails("run", open_package, "--inputs", archive, "-o", "out.npz", mentions=mentions)


def test_inspect(tw, open_package):
    facts = tw.json("inspect", open_package)
    x, y = facts["inputs"][0], facts["outputs"][0]
    assert (x["shape"], x["typical_shape"], y["shape"]) == ([-1, 8], [16, 8], [-1, 8])
    rows = {"name": "rows", "input": "x", "axis": 0, "lowest": 1, "highest": 100, "typical": 16}
    assert facts["dimensions"][0] == rows
    assert facts["dimensions"][1]["name"] == "bias:0"
    assert facts["arena_bytes"] >= 16 * 8 * 4
    assert "rows x 8" in tw("inspect", open_package).stdout


def test_bench(tw, open_package):
    assert tw.bench(open_package)["shapes"] == {"x": [16, 8], "bias": [16, 4]}
    report = tw.bench(open_package, "--dim", "rows=5", "--shape", "bias=5x4", "--profile")
    assert report["shapes"] == {"x": [5, 8], "bias": [5, 4]}
    assert report["profile"]
    assert tw.bench(open_package, "--inputs", tw.save_inputs(feed(9)))["shapes"]["x"] == [9, 8]
    tw.fails("bench", open_package, "--dim", "cols=5", mentions=["'cols'", "'bias:0', 'rows'"])
    tw.fails("bench", open_package, "--shape", "z=5", mentions=["no input 'z'"])
    tw.fails("bench", open_package, "--dim", "rows=1..5", status=BAD_USAGE, mentions=["NAME=N"])


def test_open_package_races_a_fixed_one(tw, open_package):
    shapes = ["--shape", "x=7x8", "--shape", "bias=7x4"]
    fixed = tw.compile(tw.save(layer()), *shapes, name="fixed.twp")
    assert tw.bench(fixed, "--against", open_package)["against"]["speed_up"] > 0
    assert tw.bench(open_package, *shapes, "--against", fixed)["against"]["speed_up"] > 0
    tw.fails("bench", open_package, "--against", fixed, mentions=["fixed.twp", "7x8"])


def product() -> Graph:
    g = Graph()
    g.output(g.op("MatMul", g.input(3, 32, name="x", declared=["rows", 32]), g.weight(32, 32)))
    return g


def test_nearest_class_of_size_runs(tw):
    package = tw.compile(tw.save(product()), "--typical", "rows=1,100")
    chosen = [tw.bench(package, "--dim", f"rows={rows}")["program"] for rows in [1, 9, 11, 900]]
    assert chosen == [0, 0, 1, 1]


def test_candidates_are_tuned_without_the_compiler(tw):
    g = product()
    package = tw.compile(tw.save(g), "--candidates", 3)
    tw("tune", package, "--candidates-only", "--budget", "1h")
    assert tw.bench(package)["tuned_kernels"] == 1
    assert_close(tw.run(package, g.inputs), onnx_runtime(g.model(), g.inputs))
