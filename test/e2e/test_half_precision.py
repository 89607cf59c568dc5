"""--precision f16: what is stored as f16, and what must not be."""

import numpy as np
import pytest

from benchmark.models import dims_of, locate, sample_inputs, weights_of
from benchmark.packages import dim_flags
from reference import assert_close, onnx_runtime

HALF = ["--precision", "f16"]
# A few roundings to eleven bits.
TOLERANCE = 3e-3


def check(tw, g, *flags):
    package = tw.compile(tw.save(g), *HALF, *flags)
    assert_close(tw.run(package, g.inputs), onnx_runtime(g.model(), g.inputs), TOLERANCE)
    return package


def test_weights_and_arena_halve(tw, cnn, package):
    single = tw.json("inspect", package)
    half = tw.json("inspect", check(tw, cnn))
    assert half["weight_bytes"] == single["weight_bytes"] / 2
    assert half["arena_bytes"] < 0.6 * single["arena_bytes"]
    assert (half["inputs"], half["outputs"]) == (single["inputs"], single["outputs"])


def test_each_driver_takes_halves(tw, driver, cnn):
    check(tw, cnn)


@pytest.mark.drivers("intel", "vulkan-spirv")
def test_half_arithmetic_gives_the_same_bits(tw, driver, g):
    a, b = (g.input_of(g.random(999).astype(np.float16) * 300) for _ in range(2))
    g.output(g.op("Max", g.op("Mul", a, b), g.constant(0, np.float16), name="y"))
    with np.errstate(over="ignore"):
        expected = np.maximum(g.inputs[a] * g.inputs[b], 0)
    for emit in {driver.emit, "opencl-c" if driver.emit == "opencl-spirv" else driver.emit}:
        tw.target = ["--target", 0, "--emit", emit]
        package = tw.compile(tw.save(g))
        np.testing.assert_array_equal(tw.run(package, g.inputs)["y"], expected)
        tw("inspect", package, "--extract", emit)
        (code,) = (p.read_text() for p in tw.folder.glob(f"{emit}/0-*/*") if p.suffix != ".spv")
        assert "as_half" in code or "OpFMul %half" in code or "OpFMul %v16half" in code


@pytest.mark.parametrize(("size", "epsilon"), [(3000, 1e-5), (0, 1e-12)])
def test_statistics_of_large_images_stay_wide(tw, g, size, epsilon):
    """Their sums would pass f16, and so would the inverse deviation of a blank one."""
    x = g.input_of(np.round(g.random(2, 32, 24, 24)) * np.float32(size))
    x = g.op("Conv", x, g.constant(np.eye(32).reshape(32, 32, 1, 1), np.float32))
    y = g.op("Reshape", x, g.constant([2, 4, -1]))
    g.output(g.op("InstanceNormalization", y, g.weight(4), g.weight(4), epsilon=epsilon))
    check(tw, g, "--no-self-check")


def test_inputs_reach_norms_and_long_windows_unrounded(tw, g):
    image = g.op("Add", g.input(1, 8, 32, 32), g.constant(300, np.float32))
    g.output(g.op("InstanceNormalization", image, g.weight(8), g.weight(8)))
    faint = g.input_of(g.random(1, 1, 200) * np.float32(1e-7))
    loud = g.op("Exp", g.input_of(g.random(1, 1, 200) + np.float32(12)))
    for sound in (faint, loud):
        g.output(g.conv(sound, 32, 1, 64, pads=[32, 31], bias=False))
    check(tw, g)


def test_long_sums_do_not_overflow(tw, g):
    x = g.op(
        "MatMul", g.input_of(np.abs(g.random(8, 16)) * 30), g.constant(np.abs(g.random(16, 9000)))
    )
    g.output(
        g.op(
            "MatMul",
            g.op("ReduceSum", x, g.constant([1])),
            g.constant(np.full((1, 4), 1e-3, np.float32)),
        )
    )
    g.output(g.op("MatMul", x, g.constant(np.abs(g.random(9000, 4)))))
    check(tw, g)


def test_mask_of_the_lowest_float_makes_no_nan(tw, g):
    keep = np.float32([[1, 1, 0, 0, 1, 0], [0] * 6])
    lowest = g.constant(np.finfo(np.float32).min)
    mask = g.op("Mul", g.op("Sub", g.constant(1, np.float32), g.input_of(keep)), lowest)
    for _ in range(2):
        g.output(
            g.op("Softmax", g.op("Add", g.op("MatMul", g.input(5, 2, 4), g.weight(4, 6)), mask))
        )
    check(tw, g)


@pytest.mark.parametrize("scale", [1e6, 1e-9])
def test_weights_outside_the_range_keep_their_type(tw, g, scale):
    g.output(g.op("MatMul", g.input(3, 20), g.constant(g.random(20, 20) * np.float32(scale))))
    assert tw.json("inspect", check(tw, g))["weight_bytes"] == 20 * 20 * 4


def test_rotary_angles_keep_their_digits(tw, g):
    frequencies = g.constant(np.geomspace(1, 1e-4, 32, dtype=np.float32)[:, None])
    angles = g.op("MatMul", frequencies, g.input_of(np.arange(4000, 4016, dtype=np.float32)[None]))
    angles = g.op("Concat", angles, angles, axis=0)
    g.output(g.op("Sin", angles), g.op("Cos", angles))
    check(tw, g)


def test_powers_of_e_do_not_overflow(tw, g):
    powers = g.op("Exp", g.op("MatMul", g.input_of(g.random(8, 16) * 8), g.input(16, 20)))
    g.output(g.op("Div", powers, g.op("ReduceSum", powers, g.constant([1]))))
    check(tw, g)


def test_tiny_scale_keeps_its_digits(tw, g):
    scale = g.op("Mul", g.op("ReduceMax", g.input(40)), g.constant(2e-7, np.float32))
    g.output(g.op("Mul", g.input(9, 40), scale), g.op("Mul", g.input(7, 40), scale))
    check(tw, g)


@pytest.mark.full
@pytest.mark.parametrize("name", ["resnet50", "minilm"])
def test_pretrained_models_keep_their_direction(tw, name):
    model = locate(name)
    assert "seeded" not in weights_of(model)
    inputs = sample_inputs(model)
    found = tw.run(tw.compile(model, *HALF, *dim_flags(dims_of(name))), inputs)
    for output, values in onnx_runtime(model, inputs).items():
        ours, theirs = np.float64(found[output]).ravel(), np.float64(values).ravel()
        assert ours @ theirs >= 0.999 * np.linalg.norm(ours) * np.linalg.norm(theirs) > 0
