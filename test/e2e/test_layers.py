"""The layers around convolutions, alone and in the blocks that real networks make of them."""

import numpy as np
import pytest

from command_line import TARGETS
from graphs import Graph

pytestmark = pytest.mark.parametrize("target", TARGETS)


def test_batch_norm(tw, g, target):
    x = g.input(2, 6, 7, 7)
    shared = g.conv(x, 9, 6, 1, 1, name="also_used_unnormalised")
    g.output(
        g.batch_norm(g.conv(x, 9, 6, 3, 3), 9, name="after_bias"),
        g.batch_norm(g.conv(x, 9, 6, 3, 3, bias=False), 9, epsilon=0.1, name="large_epsilon"),
        g.batch_norm(g.conv(x, 12, 1, 3, 3, group=6), 12, name="after_depthwise"),
        g.batch_norm(shared, 9, name="after_shared"),
        shared,
        # Folding this one forwards would change what the padding holds.
        g.conv(g.batch_norm(x, 6), 4, 6, 3, 3, pads=[1] * 4, name="before_padding"),
    )
    tw.check(g, "--target", target)


def test_norms_of_large_images_are_summed_by_lines(tw, target):
    g = Graph(opset=21)
    shapes = [(2, 12, 23, 27), (1, 12, 1100), (1, 12, 700, 1), (1, 12, 9, 8, 10)]
    for shape in shapes:
        x = g.conv(g.input(*shape), 12, 12, *[1] * len(shape[2:]))
        x = g.op("Add", x, g.constant(5, np.float32))
        each = [g.weight(12), g.weight(12)]
        g.output(g.op("InstanceNormalization", x, *each))
        # As PyTorch exports a group normalisation.
        y = g.op("Reshape", x, g.constant([shape[0], 3, -1]))
        y = g.op("InstanceNormalization", y, g.weight(3), g.weight(3))
        g.output(g.op("Reshape", y, g.constant(shape)))
    x = g.conv(g.input(2, 3, 23, 27), 12, 3, 1, 1)
    for groups in (1, 4):
        g.output(g.op("GroupNormalization", x, g.weight(12), g.weight(12), num_groups=groups))
    package = tw.check(g, "--target", target)
    assert tw.json("inspect", package)["steps"] >= 5 * (2 * len(shapes) + 2)


def test_bottleneck_with_projection(tw, g, target):
    def layer(x, *shape, **attributes):
        return g.batch_norm(g.conv(x, *shape, bias=False, **attributes), shape[0])

    x = g.input(1, 16, 14, 14)
    y = g.op("Relu", layer(x, 8, 16, 1, 1))
    y = g.op("Relu", layer(y, 8, 8, 3, 3, pads=[1] * 4, strides=[2, 2]))
    shortcut = layer(x, 32, 16, 1, 1, strides=[2, 2])
    g.output(g.op("Relu", g.op("Add", layer(y, 32, 8, 1, 1), shortcut)))
    tw.check(g, "--target", target)


def test_inverted_residual_with_squeeze_and_excitation(tw, g, target):
    x = g.input(2, 12, 9, 9)
    six = g.constant(0, np.float32), g.constant(6, np.float32)
    y = g.op("Clip", g.conv(x, 36, 12, 1, 1), *six)
    y = g.op("HardSwish", g.conv(y, 36, 1, 3, 3, group=36, pads=[1] * 4))
    gate = g.op("Relu", g.conv(g.op("GlobalAveragePool", y), 5, 36, 1, 1))
    y = g.op("Mul", y, g.op("Sigmoid", g.conv(gate, 36, 5, 1, 1)))
    g.output(g.op("Add", x, g.conv(y, 12, 36, 1, 1)))
    tw.check(g, "--target", target)


def test_concatenation_and_channel_shuffle(tw, g, target):
    x = g.input(1, 5, 6, 6)
    y = g.op("Concat", x, g.conv(x, 7, 5, 1, 1), g.conv(x, 10, 5, 3, 3, pads=[1] * 4), axis=1)
    y = g.op("Transpose", g.op("Reshape", y, g.constant([1, 2, 11, 6, 6])), perm=[0, 2, 1, 3, 4])
    y = g.op("Reshape", y, g.constant([1, -1, 6, 6]))
    g.output(g.op("Flatten", g.conv(y, 3, 22, 3, 3)))
    tw.check(g, "--target", target)


def test_lanes_past_the_last_channel_never_reach_a_result(tw, g, target):
    # Were a lane beyond the fifth channel zero, its logarithm times a zero weight would be NaN.
    y = g.conv(g.input(1, 3, 6, 6), 5, 3, 1, 1)
    g.output(
        g.conv(g.op("Log", g.op("Abs", y)), 4, 5, 3, 3, name="logarithm"),
        g.op("ReduceSum", g.op("Sigmoid", y), g.constant([1]), name="sum"),
        g.op("Softmax", y, axis=1, name="softmax"),
    )
    tw.check(g, "--target", target)


def test_long_lived_values_survive_the_reuse_of_memory(tw, g, target):
    values = [g.input(1, 8, 6, 6)]
    for _ in range(6):
        values.append(g.op("Relu", g.conv(values[-1], 8, 8, 3, 3, pads=[1] * 4)))
    y = values.pop()
    for skip in reversed(values):
        y = g.op("Add", g.conv(y, 8, 8, 3, 3, pads=[1] * 4), skip)
    g.output(y, values[2])
    tw.check(g, "--target", target)


def test_max_pool(tw, g, target):
    # All values are negative, so padding with zeros would show.
    x = g.input_of(-1 - np.abs(g.random(2, 5, 10, 11)))
    cases = {
        "padded": {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4},
        "ceil_mode": {"kernel_shape": [3, 2], "strides": [2, 2], "ceil_mode": 1},
        "dilated": {"kernel_shape": [2, 3], "dilations": [3, 2]},
        "same": {"kernel_shape": [2, 2], "auto_pad": "SAME_LOWER"},
    }
    g.output(*(g.op("MaxPool", x, name=name, **case) for name, case in cases.items()))
    g.output(g.op("GlobalMaxPool", x, name="global"))
    tw.check(g, "--target", target)


def test_average_pool(tw, g, target):
    x = g.input(2, 5, 10, 11)
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
    for ceil_mode in [0, 1]:
        for include in [0, 1]:
            flags = {"ceil_mode": ceil_mode, "count_include_pad": include}
            name = f"ceil_{ceil_mode}_include_{include}"
            g.output(g.op("AveragePool", x, name=name, **window, **flags))
    g.output(g.op("GlobalAveragePool", x, name="global"))
    tw.check(g, "--target", target)


def test_ceil_mode_drops_a_window_that_starts_in_padding(tw, g, target):
    g.opset = 22
    x = g.input(1, 3, 5, 5)
    window = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
    g.output(g.op("MaxPool", x, **window), g.op("AveragePool", x, **window))
    tw.check(g, "--target", target)


def test_matrix_products(tw, g, target):
    a = g.input(7, 19)
    scaled = {"transA": 1, "alpha": 0.5, "beta": -2.0}
    g.output(
        g.op("Gemm", a, g.weight(37, 19), g.weight(37), transB=1, name="linear"),
        g.op("Gemm", a, g.weight(7, 5), g.weight(19, 1), name="scaled", **scaled),
        g.op("Gemm", g.input(1, 131), g.input(131, 17), name="two_inputs"),
        g.op("MatMul", g.input(2, 1, 5, 7), g.input(3, 7, 4), name="broadcast"),
        g.op("MatMul", a, g.weight(19), name="vector"),
    )
    tw.check(g, "--target", target)


def test_extreme_values_give_no_nan(tw, g, target):
    x = g.input_of(np.array([[-1e30, -200, -1, 0, 1, 200, 1e30]], np.float32))
    g.output(g.op("Tanh", x), g.op("Sigmoid", x), g.op("Softmax", x))
    g.output(g.op("Pow", g.input_of(np.float32([-3, -0.5, 2])), g.constant(3, np.float32)))
    tw.check(g, "--target", target)
