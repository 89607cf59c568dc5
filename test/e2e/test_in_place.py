"""Scatters that cost their updates, and concatenations that copy nothing."""

import numpy as np
import pytest

from graphs import Graph
from records import query
from reference import assert_close, onnx_evaluator, onnx_runtime


def summaries(tw, package) -> list[str]:
    """Of each launch's kernel, in order."""
    return [step["summary"] for step in tw.bench(package, "--profile")["profile"]]


def copies(tw, package) -> list[str]:
    """The launches that do nothing but a Concat."""
    steps = tw.bench(package, "--profile")["profile"]
    return [s["summary"] for s in steps if all(n.startswith("Concat") for n in s["nodes"])]


COMBINERS = {
    "none": lambda _, new: new,
    "add": np.add,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


@pytest.mark.parametrize("reduction", COMBINERS)
def test_updates_that_meet_take_turns(tw, g, reduction):
    table = g.op("Sigmoid", g.input(40, 20, 12))
    indices = g.input_of(g.integers(-9, 9, 300, 2))
    placed = g.op("ScatterND", table, indices, g.input(300, 12), reduction=reduction)
    g.output(g.op("Neg", placed, name="y"))

    def one_by_one(_, inputs):
        x, places, updates = inputs.values()
        x = 1 / (1 + np.exp(-x))
        for place, update in zip(map(tuple, places), updates, strict=True):
            x[place] = COMBINERS[reduction](x[place], update)
        return {"y": -x}

    launches = summaries(tw, tw.check(g, reference=one_by_one))
    # Making the table, finding the rows, the scatter, and the negation.
    assert sorted(launches) == ["map 300", "map 9600", "map 9600", "scatter 300x12"]


def test_scatters_on_each_driver(tw, g, driver):
    x, indices = g.input(4, 50, 3), g.integers(-50, 50, 3, 140, 2)
    updates = g.input(3, 140, 2)
    g.output(g.op("ScatterElements", x, g.constant(indices), updates, axis=1, reduction="max"))
    bytes_ = (g.input_of(g.integers(0, 9, *shape, dtype=np.uint8)) for shape in [(70, 3), (99, 3)])
    rows = g.input_of(g.integers(0, 70, 99, 1))
    g.output(g.op("ScatterND", next(bytes_), rows, next(bytes_), reduction="add"))
    # More steps than some drivers take in one loop.
    many = g.input_of(g.integers(0, 500, 70_000))
    g.output(g.op("ScatterElements", g.input(500), many, g.input(70_000), reduction="add"))
    launches = summaries(tw, tw.check(g))
    assert sum(launch.startswith("scatter") for launch in launches) == 3


def test_scatter_spares_a_table_that_is_still_needed(tw, g):
    table = g.op("Sigmoid", g.input(300, 8))
    rows = g.input_of(np.arange(1, 101)[:, None])
    # The updates are the table's own rows, each of which the one before replaces.
    own = g.op("Slice", table, g.constant([0]), g.constant([100]))
    first = g.op("ScatterND", table, rows, own)
    second = g.op("ScatterND", first, rows, g.input(100, 8), reduction="add")
    weight = g.op("ScatterND", g.weight(300, 8), rows, own, reduction="add")
    g.output(second, weight, g.op("Add", table, first))
    package = tw.check(g)
    tw("check", tw.compile(tw.save(g), "--self-check"))
    expected = onnx_runtime(g.model(), g.inputs)
    assert_close(tw.run(package, g.inputs), expected)


def test_large_input_and_output_of_a_scatter(tw, g):
    """They are large enough for a CPU to work in the caller's own memory."""
    rows = g.input_of(g.integers(0, 9000, 50, 1))
    g.output(g.op("ScatterND", g.input(9000, 64), rows, g.input(50, 64), reduction="add"))
    for device in ["host", "opencl:0"]:
        tw.env["TILEWRIGHT_DEVICE"] = device
        tw.check(g)


@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_cache_is_appended_to_in_place(tw, mode):
    g = Graph(opset=24)
    starts = g.input_of(np.array([3, 498 if mode == "linear" else 1499]))
    cache = g.op("Neg", g.input(2, 3, 500, 8))
    g.output(g.op("TensorScatter", cache, g.input(2, 3, 2, 8), starts, mode=mode))
    launches = summaries(tw, tw.check(g, reference=onnx_evaluator))
    assert sum(launch.startswith("map 24000") for launch in launches) == 1
    assert launches[-1].startswith("scatter")


@pytest.mark.parametrize("reduction", ["add", "none"])
def test_scatter_of_constants_is_known_when_compiling(tw, g, reduction):
    zeros, ones = g.constant(np.zeros(2000, np.int64)), g.constant(np.arange(100) % 3)
    places = g.constant(g.integers(0, 40, 100))
    counts = g.op("ScatterElements", zeros, places, ones, reduction=reduction)
    g.output(g.op("Slice", g.input(50), g.constant([0]), g.op("ReduceMax", counts)))
    g.output(g.op("NonZero", counts))
    tw.check(g)


def dense_block(g: Graph, layers: int, extends: bool, batch=1) -> None:
    """Each layer reads all before it: by extending one Concat, or by listing them all."""
    features = [g.conv(g.input(batch, 3, 6, 5), 32, 3, 3, 3, pads=[1] * 4)]
    whole = features[0]
    for layer in range(layers):
        channels = 32 + 16 * layer
        x = g.op("Relu", g.batch_norm(whole, channels))
        x = g.op("Relu", g.conv(x, 16, channels, 1, 1))
        features.append(g.conv(x, 16, 16, 3, 3, pads=[1] * 4))
        whole = g.op("Concat", *([whole, features[-1]] if extends else features), axis=1)
    g.output(g.conv(whole, 4, 32 + 16 * layers, 1, 1))


@pytest.mark.parametrize("extends", [False, True])
def test_dense_block_copies_nothing(tw, g, extends):
    dense_block(g, 18, extends, batch=2)
    tw.env["TILEWRIGHT_DEVICE"] = "host"
    package = tw.check(g, "--target", "host")
    assert copies(tw, package) == []
    # The 3x3 layers start at four places within 256 bytes.
    kernels = tw.json("inspect", package)["kernels"]
    assert sum(k["summary"].endswith("over 3x3x16") for k in kernels) == 4


def branches(g: Graph) -> None:
    """Parts that are read beside the whole, and that read each other."""
    first = g.op("Relu", g.conv(g.input(1, 3, 7, 6), 16, 3, 1, 1))
    second = g.op("MaxPool", first, kernel_shape=[3, 3], pads=[1] * 4)
    third = g.op("Add", first, g.conv(second, 16, 16, 3, 3, pads=[1] * 4))
    whole = g.op("Concat", first, second, third, axis=1)
    g.output(g.op("Add", g.conv(whole, 16, 48, 1, 1), second))


def test_branches_on_each_driver(tw, g, driver):
    branches(g)
    assert copies(tw, tw.check(g, "--self-check")) == []


def test_branches_in_half_precision(tw, g):
    branches(g)
    package = tw.compile(tw.save(g), "--precision", "f16")
    assert copies(tw, package) == []
    ((name, expected),) = onnx_runtime(g.model(), g.inputs).items()
    np.testing.assert_allclose(tw.run(package, g.inputs)[name], expected, atol=0.02)


def test_large_output_is_joined_in_place(tw, g):
    """The part that starts the whole is written last."""
    x = g.input(600, 16)
    late = g.op("MatMul", x, g.weight(16, 256))
    g.output(g.op("Concat", g.op("MatMul", late, g.weight(256, 256)), late, axis=0))
    tw.env["TILEWRIGHT_DEVICE"] = "host"
    assert copies(tw, tw.check(g, "--target", "host", "--self-check")) == []


def test_parts_that_cannot_move_are_copied(tw, g):
    x = g.input(5, 8)
    a, b, c, d, e, f, odd = (g.op("MatMul", x, g.weight(8, n)) for n in [16] * 6 + [7])
    rounded = g.op("Cast", g.op("Cast", f, to=10), to=1)
    for parts in [(a, a), (b, g.input(5, 16)), (odd, c), (c, d), (d, c), (e, b), (rounded, a)]:
        g.output(g.op("Concat", *parts, axis=1))
    g.output(e, g.op("Gather", a, g.input_of(np.array([4, 0]))))
    tw.check(g, reference=onnx_evaluator)


@pytest.mark.parametrize("widths", [(16, 80), (80, 16), (32, 32)])
def test_concatenations_along_two_axes(tw, g, widths):
    x, width = g.input(1, 9, 8), sum(widths)
    inner = g.op("Concat", *(g.op("MatMul", x, g.weight(8, n)) for n in widths), axis=2)
    first = g.op("MatMul", g.input(1, 1, 8), g.weight(8, width))
    for tokens in [inner, g.op("Concat", first, inner, axis=1)]:
        g.output(g.op("MatMul", tokens, g.weight(width, 5)))
    tw.check(g)


def test_scatter_into_a_concatenation_spares_its_parts(tw, g):
    x = g.input(200, 8)
    a, b = (g.op("MatMul", x, g.weight(8, 16)) for _ in range(2))
    rows = g.input_of(g.integers(0, 200, 30, 1))
    placed = g.op("ScatterND", g.op("Concat", a, b, axis=1), rows, g.input(30, 32))
    g.output(g.op("Add", g.op("MatMul", placed, g.weight(32, 16)), a))
    tw.check(g)


def test_kernels_that_work_in_place_are_tuned(tw, g):
    branches(g)
    rows = g.input_of(g.integers(0, 300, 100, 1))
    g.output(g.op("ScatterND", g.input(300, 8), rows, g.input(100, 8), reduction="add"))
    tw.env["TILEWRIGHT_DEVICE"] = "host"
    package = tw.compile(tw.save(g), "--target", "host", "--candidates", 2)
    for number, flags in enumerate([["--candidates-only"], ["--trials", 1]]):
        tw("tune", package, "--db", f"{number}.db", "--budget", "1h", *flags)
        (device,) = tw.json("db", "list", "--db", f"{number}.db")["devices"]
        assert min(kernel["trials"] for kernel in device["kernels"]) > 1
        assert query(tw.folder / f"{number}.db", "SELECT DISTINCT outcome FROM trials") == [("ok",)]
