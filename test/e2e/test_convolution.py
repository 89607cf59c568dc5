"""Convolution in all its forms. Each model holds several cases, as outputs named after them."""

import pytest

from command_line import TARGETS
from reference import onnx_evaluator

pytestmark = pytest.mark.parametrize("target", TARGETS)


def test_kernel_sizes(tw, g, target):
    x = g.input(1, 8, 15, 13)
    for h, w in [(1, 1), (2, 2), (3, 3), (7, 7), (1, 7), (5, 1)]:
        g.output(g.conv(x, 16, 8, h, w, pads=[h // 2, w // 2] * 2, name=f"{h}x{w}"))
    g.output(g.conv(x, 16, 8, 15, 13, name="whole_image"))
    tw.check(g, "--target", target)


def test_strides_dilations_and_pads(tw, g, target):
    x = g.input(1, 5, 17, 14)
    cases = {
        "strided": {"strides": [2, 2], "pads": [1, 1, 1, 1]},
        "stride_over_kernel": {"strides": [4, 1]},
        "dilated": {"dilations": [2, 3], "pads": [2, 3, 2, 3]},
        "asymmetric": {"pads": [0, 2, 1, 0]},
        "windows_wholly_in_padding": {"pads": [4, 3, 3, 5]},
        "all_at_once": {"strides": [3, 2], "dilations": [2, 2], "pads": [1, 0, 3, 2]},
    }
    for name, attributes in cases.items():
        g.output(g.conv(x, 6, 5, 3, 3, name=name, **attributes))
    g.output(g.conv(x, 6, 5, 1, 1, strides=[2, 2], name="strided_pointwise"))
    g.output(g.conv(x, 6, 5, 1, 1, pads=[1, 1, 1, 1], name="padded_pointwise"))
    tw.check(g, "--target", target)


def test_long_windows_read_a_padded_copy(tw, g, target):
    x = g.input(2, 16, 45)
    g.output(g.conv(x, 32, 8, 64, pads=[32, 32], group=2, name="even"))
    g.output(g.conv(x, 64, 16, 33, pads=[32, 0], strides=[2], name="causal"))
    g.output(g.conv(x, 16, 1, 33, pads=[16, 16], group=16, name="depthwise_needs_none"))
    package = tw.check(g, "--target", target)
    copies = [k for k in tw.json("inspect", package)["kernels"] if k["name"].startswith("map")]
    assert len(copies) == 2


def test_auto_pad(tw, g, target):
    x = g.input(1, 3, 10, 9)
    for mode in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
        g.output(g.conv(x, 4, 3, 3, 4, auto_pad=mode, strides=[2, 2], name=mode))
    tw.check(g, "--target", target)


def test_auto_pad_with_dilation(tw, g, target):
    x = g.input(1, 3, 10, 9)
    for mode in ["SAME_UPPER", "SAME_LOWER"]:
        g.output(g.conv(x, 4, 3, 2, 3, auto_pad=mode, dilations=[3, 2], name=mode))
    tw.check(g, "--target", target, reference=onnx_evaluator)


def test_groups(tw, g, target):
    x = g.input(1, 48, 9, 9)
    pads = [1, 1, 1, 1]
    g.output(
        g.conv(x, 32, 24, 3, 3, group=2, pads=pads, name="wide_groups"),
        g.conv(x, 48, 4, 3, 3, group=12, pads=pads, name="narrow_groups"),
        g.conv(x, 80, 3, 1, 1, group=16, name="odd_groups"),
        g.conv(x, 6, 8, 3, 3, group=6, name="one_output_a_group"),
    )
    tw.check(g, "--target", target)


def test_depthwise(tw, g, target):
    x, odd = g.input(1, 32, 11, 12), g.input(2, 19, 7, 9)
    g.output(
        g.conv(x, 32, 1, 3, 3, group=32, pads=[1] * 4, name="plain"),
        g.conv(x, 32, 1, 5, 5, group=32, pads=[2] * 4, strides=[2, 2], name="strided"),
        g.conv(x, 64, 1, 3, 3, group=32, dilations=[2, 2], name="multiplier_2"),
        g.conv(odd, 19, 1, 3, 3, group=19, pads=[0, 1, 1, 0], name="odd"),
        g.conv(odd, 57, 1, 3, 3, group=19, name="odd_multiplier_3"),
    )
    tw.check(g, "--target", target)


def test_odd_channels_and_batches(tw, g, target):
    for batch, inputs, outputs in [(1, 1, 1), (1, 17, 33), (3, 7, 13), (5, 67, 2), (2, 3, 131)]:
        x = g.input(batch, inputs, 7, 5)
        name = f"{batch}_of_{inputs}_to_{outputs}"
        g.output(g.conv(x, outputs, inputs, 3, 3, pads=[1] * 4, bias=False, name=name))
    tw.check(g, "--target", target)


def test_one_and_three_dimensions(tw, g, target):
    line, volume = g.input(2, 6, 37), g.input(1, 4, 5, 7, 6)
    g.output(
        g.conv(line, 9, 6, 5, strides=[2], pads=[3, 1], name="line"),
        g.conv(line, 6, 1, 3, group=6, dilations=[4], name="depthwise_line"),
        g.conv(volume, 5, 4, 3, 3, 3, pads=[1] * 6, name="volume"),
        g.conv(volume, 6, 2, 2, 1, 3, group=2, strides=[1, 2, 2], name="grouped_volume"),
    )
    tw.check(g, "--target", target)


def test_weights_given_at_run_time(tw, g, target):
    x, weights, bias = g.input(1, 5, 8, 8), g.input(7, 5, 3, 3), g.input(7)
    g.output(g.op("Conv", x, weights, bias, pads=[1] * 4))
    tw.check(g, "--target", target)


def test_transposed(tw, g, target):
    x = g.input(1, 6, 5, 7)
    overlapping = {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 1]}
    g.output(
        g.op("ConvTranspose", x, g.weight(6, 5, 2, 2), g.weight(5), strides=[2, 2], name="tiled"),
        g.op("ConvTranspose", x, g.weight(6, 4, 3, 3), name="overlapping", **overlapping),
    )
    tw.check(g, "--target", target)
