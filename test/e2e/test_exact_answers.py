"""Answers that a shortcut or a device's freedom could spoil, each with its right value."""

from fractions import Fraction

import numpy as np
import pytest
from onnx import TensorProto

from bootstrap.drivers import DRIVERS
from reference import assert_close, onnx_runtime
from sampling_cases import grid_samples

INF, NAN = np.inf, np.nan


def assert_gives(tw, g, expected: dict, *flags, rtol=0.0) -> None:
    g.output(*expected)
    found = tw.run(tw.compile(tw.save(g), *flags), g.inputs)
    for name, wanted in expected.items():
        if rtol == 0:
            np.testing.assert_array_equal(found[name], wanted, err_msg=name)
        else:
            np.testing.assert_allclose(found[name], wanted, rtol=rtol, err_msg=name)


def floats(g, values) -> str:
    return g.input_of(np.float32(values))


def resize(g, x, scales, **attributes) -> str:
    return g.op("Resize", floats(g, x), "", g.constant(scales, np.float32), **attributes)


def test_nearest_resize_picks_what_the_scale_meant(tw, g):
    mode = {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
    expected = {resize(g, np.arange(10), [0.8], **mode): [0, 1, 2, 3, 5, 6, 7, 8]}
    for scale in map(Fraction, ["1/3", "0.1", "0.2", "0.4", "2/3", "1.2", "4/3", "1.6"]):
        picks = [int(position / scale) for position in range(int(30 * scale))]
        expected[resize(g, np.arange(30), [float(scale)], **mode)] = picks
    assert_gives(tw, g, expected)


def test_aligned_corners_stay_corners(tw, g):
    mode = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    x = np.arange(25).reshape(5, 5)
    assert_gives(tw, g, {resize(g, x, [0.5, 0.5], **mode): [[0, 4], [20, 24]]})


def test_cubic_samples_past_the_border(tw, driver, g):
    for case in grid_samples():
        wanted = case.attributes.items() >= {("mode", "cubic"), ("padding_mode", "border")}
        if wanted and case.arrays[0].shape[2] == 5 and np.abs(case.arrays[1]).max() < 2:
            case.add_to(g)
    tw.check(g)


def attention(q, k, v, visible) -> np.ndarray:
    weights = np.exp(q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3])) * visible
    return weights @ v / np.maximum(weights.sum(3, keepdims=True), 1e-30)


def test_query_that_sees_no_key_gives_zeros(tw, driver, g):
    g.opset = 24
    names = [g.input(2, 2, 3, 4), g.input(2, 2, 5, 4), g.input(2, 2, 5, 4)]
    g.inputs[names[0]][1, 1, 2, 0] = NAN
    visible = np.array([[1, 0, 1, 0, 0], [0] * 5, [1] * 5], bool)
    right = attention(*(g.inputs[name] for name in names), visible).astype(np.float32)
    assert np.isnan(right).sum() == 4
    masks = [g.input_of(visible), floats(g, np.where(visible, 0, -INF))]
    expected = {g.op("Attention", *names, mask): right for mask in masks}
    g.output(*expected)
    assert_close(tw.run(tw.compile(tw.save(g)), g.inputs), expected)


@pytest.mark.parametrize("queries", [1, 3])
def test_causal_queries_are_the_last_valid_positions(tw, g, queries):
    g.opset = 24
    names = [g.input(3, 2, queries, 4), g.input(3, 2, 8, 4), g.input(3, 2, 8, 4)]
    lengths = np.array([8, 5, 2])
    g.output(g.op("Attention", *names, "", "", "", g.input_of(lengths), is_causal=1, name="y"))
    latest = lengths[:, None, None, None] - queries + np.arange(queries)[:, None]
    right = attention(*(g.inputs[name] for name in names), np.arange(8) <= latest)
    assert_close(tw.run(tw.compile(tw.save(g)), g.inputs), {"y": np.float32(right)})


def test_integers_do_not_overflow_on_the_way(tw, driver, g):
    def reduced(operator, values, dtype):
        return g.op(operator, g.input_of(np.array(values, dtype)), keepdims=0)

    def count(*numbers):
        return {g.op("Range", *map(g.constant, numbers)): list(range(*numbers))}

    start, lowest = 1_700_000_000_000_000_000, -(2**63)
    expected = count(start, start + 5, 1) | count(-lowest - 1, lowest, -(2**62))
    expected[reduced("ReduceL2", [30000, 40000], np.int32)] = 50000
    expected[reduced("ReduceMean", [2**30, 2**30], np.int32)] = 2**30
    expected[reduced("ReduceMean", [2**62 + 1, 2**62 + 3, 2**62 + 6], np.int64)] = 2**62 + 3
    expected[reduced("ReduceMean", [lowest, lowest + 3], np.int64)] = lowest + 2
    expected[reduced("ReduceMean", [-7, 2], np.int64)] = -2
    expected[reduced("ReduceMean", [2**64 - 1, 2**64 - 3], np.uint64)] = np.uint64(2**64 - 2)
    for dtype in [np.int8, np.int32, np.int64]:
        x, y = np.array([[np.iinfo(dtype).min] * 3 + [-7, 7], [3, -3, -1, 2, -2]], dtype)
        rests = [
            (int(a) % int(b), -(-int(a) % abs(int(b))) if a < 0 else 1)
            for a, b in zip(x, y, strict=True)
        ]
        for fmod, wanted in enumerate(zip(*rests, strict=True)):
            expected[g.op("Mod", g.input_of(x), g.input_of(y), fmod=fmod)] = wanted
    assert_gives(tw, g, expected)


def test_float_that_no_integer_holds_is_cast_alike_everywhere(tw, driver, g):
    x = floats(g, [NAN, INF, -INF, 1e30, -2.5, 3e9])
    expected = {g.op("Cast", x, to=TensorProto.INT32): [-(2**31)] * 4 + [-2, -(2**31)]}
    expected[g.op("Cast", x, to=TensorProto.INT64)] = [-(2**63)] * 4 + [-2, 3_000_000_000]
    expected[g.op("Cast", x, to=TensorProto.UINT32)] = [0] * 4 + [2**32 - 2, 3_000_000_000]
    expected[g.op("Cast", floats(g, [1.5 * 2**63]), to=TensorProto.UINT64)] = np.uint64([3 * 2**62])
    assert_gives(tw, g, expected)


def test_constants_are_folded_only_where_that_is_safe(tw, driver, g):
    def product(row, matrix):
        return g.op("MatMul", floats(g, [row]), g.constant(matrix, np.float32))

    def then(operator, x, numbers):
        return g.op(operator, x, g.constant(numbers, np.float32))

    rounder = np.float32([12582912] * 2)
    raised = then("Add", product([0.3, 1.6], np.eye(2)), rounder)
    expected = {then("Add", raised, -rounder): [[0, 2]]}
    biased = then("Add", product([0.3, 1.6], np.eye(2)), [0.4, 0.4])
    expected[then("Add", then("Add", biased, rounder), -rounder)] = [[1, 2]]
    among_large = then("Add", product([0.3, 1, 2], np.eye(3)), [12582912, 1e6, 1e6])
    expected[then("Add", among_large, [-12582912, 0, 0])] = [[0, 1000001, 1000002]]
    for factor in np.float32([INF, 3e38]):
        expected[then("Mul", product([2, -1], np.ones((2, 2))), [factor, 1])] = [[factor, 1]]
    tiny = 2.0**-100
    expected[then("Mul", product([1 / tiny, 0], np.eye(2) * tiny), [tiny, 1])] = [[tiny, 0]]
    assert_gives(tw, g, expected)


def test_transposed_convolution_keeps_an_infinity_to_its_taps(tw, driver, g):
    x, ones = floats(g, [[[1, INF, 1]]]), g.constant(np.ones((1, 1, 3), np.float32))
    expected = {g.op("ConvTranspose", x, ones, strides=[2]): [[[1, 1, INF, INF, INF, 1, 1]]]}
    expected[g.op("ConvTranspose", x, ones, dilations=[2])] = [[[1, INF, 2, INF, 2, INF, 1]]]
    image = g.random(1, 3, 5, 6)
    image[0, 1, 2, 3] = INF
    for window in [
        {"strides": [2, 4], "pads": [1, 0, 0, 1]},
        {"strides": [3, 2], "dilations": [2, 3]},
    ]:
        g.output(g.op("ConvTranspose", g.input_of(image), g.weight(3, 5, 3, 2), **window))
    g.output(*expected)
    found = tw.run(tw.compile(tw.save(g)), g.inputs)
    assert_close(found, onnx_runtime(g.model(), g.inputs))
    for name, wanted in expected.items():
        np.testing.assert_array_equal(found[name], wanted)


def test_long_products_neither_overflow_nor_vanish_on_the_way(tw, driver, g):
    g.opset = 26
    rows = np.ones((3, 200))
    rows[0] = [0] + [1000] * 199
    rows[1, :60] = [1e-3] * 10 + [1] * 22 + [1e3] * 20 + [1e-3] * 8
    rows[2] = np.exp(g.random(200)) * np.sign(g.random(200))
    right = np.cumprod(np.float32(rows), 1, np.float64)
    x = floats(g, rows)
    expected = {g.op("CumProd", x, g.constant(1)): right}
    expected[g.op("ReduceProd", x, g.constant([1]))] = right[:, -1:]
    assert_gives(tw, g, expected, rtol=2e-5)


def test_division_and_roots_are_rounded_correctly_before_a_step(tw, driver, g):
    """PoCL is made to err by two ulps, as a GPU may."""
    if driver is DRIVERS["pocl"]:
        tw.probe("rough")
    whole = np.arange(1, 2001, dtype=np.float32)
    x, y = (g.random(20_000) * np.exp(12 * g.random(20_000)) for _ in range(2))
    x[:6], y[:6] = [0, 1, INF, -3, 3e38, NAN], [2, 0, 2, INF, 1e-3, 1]
    with np.errstate(all="ignore"):
        quotients, roots = x / y, np.sqrt(x)
    first, second = floats(g, x), floats(g, y)
    expected = {
        g.op("Floor", g.op("Div", floats(g, whole * 41), floats(g, whole))): [41] * 2000,
        g.op("Cast", g.op("Sqrt", floats(g, whole**2)), to=TensorProto.INT32): whole,
        g.op("Equal", g.op("Div", first, second), floats(g, quotients)): quotients == quotients,
        g.op("Equal", g.op("Sqrt", first), floats(g, roots)): roots == roots,
    }
    excess = g.op("Sub", g.op("Div", floats(g, whole), floats(g, whole)), g.constant(1, np.float32))
    expected[g.op("Equal", excess, g.constant(0, np.float32))] = whole > 0
    assert_gives(tw, g, expected)


@pytest.mark.drivers("pocl")
def test_other_divisions_stay_as_the_device_has_them(tw, driver, g):
    tw.probe("rough")
    g.output(g.op("Div", floats(g, [41]), floats(g, [41]), name="y"))
    assert tw.run(tw.compile(tw.save(g)), g.inputs)["y"] < 1


def test_argmax_reads_its_values_and_never_recomputes_them(tw, g):
    g.output(g.op("ArgMax", g.op("Sin", g.input(7, 300)), axis=1))
    tw("inspect", tw.check(g), "--extract", "code")
    kernels = [path.read_text() for path in tw.folder.glob("code/kernels/*")]
    assert any("math.sin" in text for text in kernels)
    assert not any("math.sin" in text and "cmpf" in text for text in kernels)


SPECIAL = np.float32([NAN, INF, -INF, 0, -0.0, 1, -1, 0.5, -2, 3e38])
FUNCTIONS = "Abs Ceil Cos Erf Exp Floor IsInf IsNaN Log Neg Reciprocal Relu Round Sigmoid Sign"
FUNCTIONS += " Sin Sqrt Tanh"


def check_special_floats(tw, g) -> None:
    x, y = floats(g, SPECIAL[:, None]), floats(g, SPECIAL)
    g.output(*(g.op(function, y) for function in FUNCTIONS.split()))
    pairs = ["Add", "Mul", "Max", "Min", "Equal", "Less", "GreaterOrEqual"]
    g.output(*(g.op(operator, x, y) for operator in pairs))
    g.output(*(g.op("Less", y, g.constant(edge, np.float32)) for edge in [INF, -INF, NAN]))
    g.output(g.op("Log", floats(g, [1e-40, 1e-45, 1e-30])))
    found = tw.run(tw.compile(tw.save(g)), g.inputs)
    for name, wanted in onnx_runtime(g.model(), g.inputs).items():
        np.testing.assert_allclose(found[name], wanted, rtol=1e-5, atol=1e-6, err_msg=name)


def test_nan_and_infinity_are_the_same_on_every_target(tw, driver, g):
    check_special_floats(tw, g)


@pytest.mark.drivers("lavapipe")
def test_nan_and_infinity_need_no_float_controls(tw, driver, g):
    tw.probe("no-controls")
    check_special_floats(tw, g)
    assert "controls" not in tw("bench", "model.twp", "--runs", 1).stderr
    tw("inspect", "model.twp", "--extract", "code")
    kernels = [path.read_text() for path in tw.folder.rglob("*.spvasm")]
    assert kernels
    assert not any("OpIsNan" in text for text in kernels)


@pytest.mark.drivers("lavapipe")
def test_float_controls_are_declared_where_the_device_has_them(tw, driver, g):
    halves = [g.input_of(SPECIAL[:-1].astype(np.float16)) for _ in range(2)]
    g.output(g.op("Max", g.op("Mul", *halves), halves[0]))
    tw.probe()
    assert "probe: controls\n" in tw("bench", tw.check(g), "--runs", 1).stderr
    tw.target = ["--target", 0]
    assert "probe: controls for f16" in tw("bench", tw.check(g), "--runs", 1).stderr


@pytest.mark.parametrize("target", ["generic-cpu", "host"])
@pytest.mark.parametrize("background", [0, 1])
def test_winograd_keeps_an_outliers_error_in_its_windows(tw, g, target, background):
    pixels = g.random(1, 29, 29, 64) * background
    for y, x in [(0, 1), (7, 7), (13, 18), (28, 27), (19, 3), (19, 8), (24, 3), (24, 8)]:
        pixels[0, y, x, y] = 1e4
    x = g.op("Transpose", g.input_of(pixels), perm=[0, 3, 1, 2])
    y = g.op("Tanh", g.conv(x, 64, 64, 3, 3, pads=[1] * 4))
    g.output(g.op("Transpose", y, perm=[0, 2, 3, 1], name="y"))
    package = tw.compile(tw.save(g), "--target", target)
    found, wanted = tw.run(package, g.inputs)["y"], onnx_runtime(g.model(), g.inputs)["y"]
    near = np.lib.stride_tricks.sliding_window_view(np.pad(pixels[0].max(2), 1), (3, 3))
    quiet = near.max((2, 3)) < 1e4
    np.testing.assert_allclose(found[0, quiet], wanted[0, quiet], rtol=0, atol=2e-5)
    assert_close({"y": found}, {"y": wanted}, 1e-3)
    assert "winograd" in tw.bench(package, "--profile")["profile"][0]["schedule"]
