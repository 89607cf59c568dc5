"""The places where generated code departs from the plainest arithmetic."""

import math
import sqlite3

import numpy as np
import pytest

from command_line import TARGETS
from reference import assert_close

TINY = np.finfo(np.float32).tiny
EXTREMES = np.float32([np.nan, np.inf, -np.inf, 0, 1e-30, -1e-30, 3e38, -3e38])


def test_inlined_functions_keep_their_stated_error(tw, g):
    x = np.concatenate([np.linspace(-110, 95, 200_001), np.linspace(-10, 10, 200_001), EXTREMES])
    x = x.astype(np.float32)
    name = g.input_of(x)
    g.output(*(g.op(function, name, name=function) for function in ["Exp", "Erf", "Tanh"]))
    found = tw.run(tw.compile(tw.save(g)), g.inputs)
    wide = x.astype(np.float64)
    with np.errstate(over="ignore"):
        exp = np.exp(wide).astype(np.float32)
    np.testing.assert_allclose(found["Exp"], exp, rtol=2e-7, atol=TINY * 2e-7)
    np.testing.assert_allclose(found["Erf"], np.vectorize(math.erf)(wide), rtol=6e-7)
    np.testing.assert_allclose(found["Tanh"], np.tanh(wide), rtol=6e-7)
    assert np.nanmax(np.abs(found["Erf"])) == np.nanmax(np.abs(found["Tanh"])) == 1


def test_inlined_angles_and_expm1_keep_their_stated_error(tw, driver, g):
    small = np.geomspace(1e-20, 1e3, 20_000)
    x = np.concatenate([np.linspace(-9000, 9000, 200_000), small, -small, EXTREMES[:6], [1e5, -1]])
    name = g.input_of(x.astype(np.float32))
    g.output(*(g.op(function, name, name=function) for function in ["Sin", "Cos", "Atan", "Elu"]))
    found = tw.run(tw.compile(tw.save(g)), g.inputs)
    x = g.inputs[name].astype(np.float64)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found["Sin"], np.sin(x), rtol=0, atol=2e-7)
        np.testing.assert_allclose(found["Cos"], np.cos(x), rtol=0, atol=2e-7)
        np.testing.assert_allclose(found["Sin"][abs(x) < 1], np.sin(x[abs(x) < 1]), rtol=6e-7)
        np.testing.assert_allclose(found["Atan"], np.arctan(x), rtol=6e-7)
        np.testing.assert_allclose(found["Elu"], np.where(x < 0, np.expm1(x), x), rtol=6e-7)


@pytest.mark.parametrize("target", TARGETS)
def test_masked_attention_is_one_launch(tw, g, target):
    rows, keys = 19, 150
    mask = np.zeros((rows, keys), np.float32)
    mask[1, :120] = -np.inf
    mask[2, 5:] = np.finfo(np.float32).min
    mask[3] = np.finfo(np.float32).min
    mask[4] = -np.inf
    q, k, v = g.input(2, rows, 8), g.input(2, 8, keys), g.input(2, keys, 10)
    weights = g.op("Softmax", g.op("Add", g.op("MatMul", q, k), g.input_of(mask)))
    weights = g.op("Where", g.op("IsNaN", weights), g.constant(0, np.float32), weights)
    g.output(g.op("MatMul", weights, v, name="mixed"))
    package = tw.compile(tw.save(g), "--target", target)

    scores = g.inputs[q] @ g.inputs[k] + mask
    with np.errstate(invalid="ignore"):
        powers = np.exp(scores - scores.max(-1, keepdims=True))
    expected = np.nan_to_num(powers / powers.sum(-1, keepdims=True)) @ g.inputs[v]
    assert_close(tw.run(package, g.inputs), {"mixed": expected})
    assert tw.json("inspect", package)["launches"] == 1


@pytest.mark.parametrize("rows", [1, 16])
@pytest.mark.parametrize("target", TARGETS)
def test_weights_of_an_attention_are_accurate_until_they_vanish(tw, g, target, rows):
    scores = np.float32([*np.linspace(0, -87, 59), -89, -104, -1e4, -3e38, -np.inf])
    queries, keys = g.input_of(np.ones((rows, 1), np.float32)), g.input_of(scores[None])
    weights = g.op("Softmax", g.op("MatMul", queries, keys))
    g.output(g.op("MatMul", weights, g.input_of(np.eye(64, dtype=np.float32)), name="y"))
    package = tw.compile(tw.save(g), "--target", target)
    assert "attend" in str(tw.json("inspect", package))
    powers = np.exp(np.float64(scores))
    expected = np.tile(powers / powers.sum(), (rows, 1))
    np.testing.assert_allclose(tw.run(package, g.inputs)["y"], expected, rtol=1e-6, atol=2e-38)


def test_division_by_a_shared_root_keeps_its_range(tw, g):
    squares = np.float32([0, 1e-44, 1e-30, 3, 3e38, np.inf, -1, np.nan])[:, None]
    x = np.tile(np.float32([0, -1e-15, 1, 7, 1e15, np.inf]), (len(squares), 1))
    g.output(g.op("Div", g.input_of(x), g.op("Sqrt", g.input_of(squares)), name="y"))
    with np.errstate(all="ignore"):
        expected = x / np.sqrt(squares)
    found = tw.run(tw.compile(tw.save(g), "--target", "host"), g.inputs, "--device", "host")
    np.testing.assert_allclose(found["y"], expected, rtol=3e-7)


def test_winograd_is_the_default_for_a_wide_convolution(tw, g):
    x = g.op("Relu", g.conv(g.input(1, 3, 30, 27), 64, 3, 1, 1))
    g.output(g.op("GlobalMaxPool", g.conv(x, 64, 64, 3, 3, pads=[1, 1, 1, 1])))
    package = tw.check(g, "--target", "generic-cpu")
    assert "winograd" in str(tw.json("inspect", package))


@pytest.mark.parametrize("target", TARGETS)
def test_each_sum_is_as_accurate_as_its_own_terms_allow(tw, g, target):
    """Rows and columns differ by 24 orders, so a tolerance of the largest would hide most."""
    x = g.random(37, 150) * np.geomspace(1e-6, 1e6, 37, dtype=np.float32)[:, None]
    w = g.random(150, 43) * np.geomspace(1e6, 1e-6, 43, dtype=np.float32)
    name = g.input_of(x)
    g.output(g.op("MatMul", name, g.constant(w), name="product"))
    g.output(g.op("ReduceSum", name, g.constant([1]), keepdims=0, name="sum"))
    found = tw.run(tw.compile(tw.save(g), "--target", target), g.inputs)
    x = x.astype(np.float64)
    assert np.all(np.abs(found["product"] - x @ w) <= 1e-6 * (np.abs(x) @ np.abs(w)))
    assert np.all(np.abs(found["sum"] - x.sum(1)) <= 1e-6 * np.abs(x).sum(1))


def test_long_sums_stay_accurate(tw, g):
    x = g.input_of(np.abs(g.random(600_000, 8)) + 1)
    g.output(g.op("ReduceMean", x, g.constant([0]), name="mean"))
    found = tw.run(tw.compile(tw.save(g)), g.inputs)["mean"]
    np.testing.assert_allclose(found[0], g.inputs[x].mean(0, np.float64), rtol=2e-6)


def test_tuning_accepts_kernels_that_magnify_rounding(tw, g):
    scale, zero = g.constant(0.01, np.float32), g.constant(0, np.int16)
    y = g.op("QuantizeLinear", g.conv(g.input(1, 32, 24, 24), 32, 32, 3, 3), scale, zero)
    g.output(g.op("DequantizeLinear", y, scale, zero))
    g.output(g.op("ReduceSumSquare", g.input(300_000, 8), g.constant([0])))
    x = g.input(20_000, 64)
    g.output(g.op("Div", x, g.op("ReduceSum", x, g.constant([1]))))
    g.opset = 21
    tw("tune", tw.save(g), "--db", "tuning.db", "--budget", "8s")
    outcomes = sqlite3.connect(tw.folder / "tuning.db").execute("SELECT outcome FROM trials")
    assert set(outcomes) == {("ok",)}


@pytest.mark.parametrize("side", [12, 28])
def test_winograd_keeps_infinities_and_nans_in_their_windows(tw, g, side):
    pixels = g.random(1, side, side, 64)
    pixels[0, 0, 1, 3], pixels[0, 6, 5, 40], pixels[0, -2, -1, 9] = np.inf, -np.inf, np.nan
    x = g.op("Transpose", g.input_of(pixels), perm=[0, 3, 1, 2])
    g.output(g.op("Transpose", g.conv(x, 64, 64, 3, 3, pads=[1] * 4), perm=[0, 2, 3, 1]))
    package = tw.check(g, "--target", "generic-cpu")
    (step,) = tw.bench(package, "--profile")["profile"]
    assert "winograd" in step["schedule"]
