"""Shapes that data decides. Each model is compiled once, and run on several inputs."""

import numpy as np
import pytest

from graphs import Graph, parse_model
from reference import assert_close, onnx_runtime

RANDOM = np.random.default_rng(0)


def floats(*shape) -> np.ndarray:
    return RANDOM.standard_normal(shape, np.float32)


@pytest.fixture(autouse=True)
def on_host(tw):
    tw.env["TILEWRIGHT_DEVICE"] = "host"
    tw.target = ["--target", "host"]


def check(tw, model, *feeds):
    model = parse_model(model) if isinstance(model, str) else model
    package = tw.compile(tw.save(model))
    for feed in feeds:
        assert_close(tw.run(package, feed), onnx_runtime(model, feed))
    return package


def test_assignment_under_a_mask(tw):
    """`x[mask] = y[mask]`, as PyTorch exports it."""
    text = """
        main (float[n,m] x, float[n,m] y) => (float[n,m] z, int64[2,?] at) <float zero = {0}> {
            mask = Greater (y, zero)
            at = NonZero (mask)
            places = Transpose (at)
            picked = GatherND (y, places)
            size = Shape (x)
            wide = Expand (mask, size)
            again = NonZero (wide)
            targets = Transpose (again)
            z = ScatterND (x, targets, picked)
        }"""
    feeds = [{"x": floats(*s), "y": floats(*s)} for s in [(3, 5), (1, 1), (211, 97), (0, 4)]]
    check(tw, text, *feeds, {"x": floats(4, 4), "y": -np.ones((4, 4), np.float32)})


@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique(tw, is_sorted):
    text = f"""
        main (int64[n,3] x) => (int64[?] a, int64[?] b, int64[?] c, int64[?] d,
                                int64[?,3] e, int64[?] f, int64[?] g, int64[?] h) {{
            a, b, c, d = Unique <sorted = {is_sorted}> (x)
            e, f, g, h = Unique <sorted = {is_sorted}, axis = 0> (x)
        }}"""
    check(tw, text, *({"x": RANDOM.integers(-3, 4, (n, 3))} for n in (1, 2, 37, 700)))


@pytest.mark.parametrize("length", ["n", "9001"])
def test_top_k_with_ties_and_any_k(tw, length):
    text = f"""
        main (float[2,{length}] x, int64[1] k) => (float[2,?] a, int64[2,?] b, int64[2,3] c)
        <int64[1] three = {{3}}> {{
            a, b = TopK (x, k)
            d, c = TopK <largest = 0> (x, three)
        }}"""
    lengths = [3, 64, 1000, 9001] if length == "n" else [9001] * 4
    feeds = [
        {"x": np.round(floats(2, n) * 8), "k": np.int64([k])}
        for n, k in zip(lengths, [3, 0, 700, 50], strict=True)
    ]
    package = check(tw, text, *feeds)
    inputs = tw.save_inputs(feeds[0] | {"k": np.int64([10000])})
    tw.fails("run", package, "--inputs", inputs, "-o", "out.npz", mentions=["node 'a'", "10000"])


@pytest.mark.parametrize("centred", [0, 1])
def test_suppression_over_several_blocks(tw, centred):
    text = f"""
        main (float[b,n,4] boxes, float[b,c,n] scores, int64[1] most, float[1] overlap,
              float[1] least) => (int64[?,3] kept) {{
            kept = NonMaxSuppression <center_point_box = {centred}>
                (boxes, scores, most, overlap, least)
        }}"""

    def feed(images, classes, count, most, least):
        corners = RANDOM.uniform(0, 10, (images, count, 2))
        sizes = RANDOM.uniform(0.5, 3, corners.shape)
        return {
            "boxes": np.float32(np.concatenate([corners, sizes + corners * (1 - centred)], 2)),
            "scores": floats(images, classes, count),
            "most": np.int64([most]),
            "overlap": np.float32([0.3]),
            "least": np.float32([least]),
        }

    cases = [(1, 1, 900, 2**63 - 1, -9), (2, 3, 600, 40, 0), (1, 2, 5, 0, 0), (1, 1, 9, 5, 9)]
    check(tw, text, *(feed(*case) for case in cases), feed(1, 1, 0, 5, 0))


def test_lengths_that_a_kernel_computes(tw):
    text = """
        main (float[1,n] durations) => (float[1,?] frames, float[?,2] filled, float[1,?] cut)
        <int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1},
         int64[1] two = {2}> {
            whole = Ceil (durations)
            sum = ReduceSum <keepdims = 0> (whole)
            total = Cast <to = 7> (sum)
            steps = Range (zero, total, one)
            real = Cast <to = 1> (steps)
            frames = Unsqueeze (real, first)
            listed = Unsqueeze (total, first)
            shape = Concat <axis = 0> (listed, two)
            filled = Expand (sum, shape)
            cut = Slice (durations, second, listed, second)
        }"""
    feeds = [{"durations": np.abs(floats(1, n)) * k} for n, k in [(1, 3), (5, 0), (300, 2)]]
    package = check(tw, text, *feeds)
    for value, mention in [(-5, "negative"), (3e9, "2^31"), (1.5e9, "elements")]:
        inputs = tw.save_inputs({"durations": np.float32([[value]])})
        tw.fails("run", package, "--inputs", inputs, "-o", "out.npz", mentions=["node '", mention])


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_slice_and_pad_by_data(tw, mode):
    text = f"""
        main (float[4,n] x, int64[2] starts, int64[2] ends, int64[2] axes, int64[2] steps,
              int64[4] pads) => (float[?,?] part, float[?,?] padded) {{
            part = Slice (x, starts, ends, axes, steps)
            padded = Pad <mode = "{mode}"> (x, pads, "", axes)
        }}"""
    far = 2**63 - 1
    lists = [
        ([1, -3], [far, -1], [0, 1], [2, 1], [1, 2, 0, 3]),
        ([far, 2], [-far, 2], [-1, 0], [-3, 1], [3, 0, 1, 2]),
        ([-9, 0], [9, -9], [1, -2], [far, -1], [0, 0, 0, 0]),
    ]
    names = ["starts", "ends", "axes", "steps", "pads"]
    feeds = [dict(zip(names, map(np.int64, own), strict=True)) for own in lists]
    check(tw, text, *(feed | {"x": floats(4, 7)} for feed in feeds))


def test_reshape_by_data(tw):
    text = "main (float[n,6] x, int64[3] shape) => (float[?,?,?] y) { y = Reshape (x, shape) }"
    shapes = [[0, -1, 2], [1, 1, 24], [-1, 0, 1]]
    package = check(tw, text, *({"x": floats(4, 6), "shape": np.int64(s)} for s in shapes))
    inputs = tw.save_inputs({"x": floats(4, 6), "shape": np.int64([5, 5, 1])})
    tw.fails("run", package, "--inputs", inputs, "-o", "out.npz", mentions=["node 'y'", "reshape"])


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align_with_a_sample_for_each_pixel(tw, mode):
    text = f"""
        main (float[2,3,20,30] x, float[n,4] boxes, int64[n] images) => (float[n,3,3,2] y) {{
            y = RoiAlign <output_height = 3, output_width = 2, mode = "{mode}"> (x, boxes, images)
        }}"""
    boxes = np.float32([[1.2, 2.3, 25.1, 17.7], [4.1, 4.2, 5.3, 4.9], [-3, -2.2, 9.4, 30.1]])
    x = floats(2, 3, 20, 30)
    check(tw, text, *({"x": x, "boxes": boxes[:n], "images": np.arange(n) % 2} for n in (3, 1)))


@pytest.mark.parametrize("length", [600, 1031, 4096])
def test_long_fourier_transform_needs_no_large_table(tw, g: Graph, length):
    x = g.input(2, length, 2)
    g.output(g.op("DFT", x, name="forward"), g.op("DFT", x, inverse=1, name="inverse"))
    package = tw.compile(tw.save(g))
    signal = g.inputs[x].astype(float).view(complex)
    found = tw.run(package, g.inputs)
    for name, transform in [("forward", np.fft.fft), ("inverse", np.fft.ifft)]:
        wanted = transform(signal, axis=1).view(float)
        np.testing.assert_allclose(found[name], wanted, atol=1e-5 * np.abs(wanted).max())
    assert tw.json("inspect", package)["weight_bytes"] < 1 << 20


def test_running_total_of_any_length(tw):
    text = "main (int64[n] x) => (int64[n] y) <int64 axis = {0}> { y = CumSum (x, axis) }"
    check(tw, text, *({"x": RANDOM.integers(-9, 9, n)} for n in (1, 8, 9, 513, 70001)))


def test_self_check_and_tools_follow(tw):
    text = """
        main (float[n] x) => (float[?] y) <float zero = {0}> {
            positive = Greater (x, zero)
            y = Compress (x, positive)
        }"""
    package = tw.compile(tw.save(parse_model(text)), "--self-check")
    assert "Passed" in tw("check", package).stdout
    described = tw.json("inspect", package)
    assert (described["stages"], described["outputs"][0]["shape"]) == (2, [-1])
    assert len(tw.bench(package, "--profile")["profile"]) == described["steps"]
    tw("tune", "model.onnx", "--db", "tuning.db", "--budget", "2s", "-o", "tuned.twp")
    x = floats(301)
    assert_close(tw.run(tw.folder / "tuned.twp", {"x": x}), {"y": x[x > 0]})
