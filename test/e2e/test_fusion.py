"""Fusion and the merging of kernels, as seen in the counts that `bench` reports."""

import re

import numpy as np
import pytest

from graphs import Graph

EPILOGUES = {
    "batch_norm_and_relu": lambda g, x, y: g.op("Relu", g.batch_norm(y, 16)),
    "residual_and_relu": lambda g, x, y: g.op("Relu", g.op("Add", x, y)),
    "relu6": lambda g, x, y: g.op("Clip", y, g.constant(0, np.float32), g.constant(6, np.float32)),
    "silu": lambda g, x, y: g.op("Mul", y, g.op("Sigmoid", y)),
}


def chain(layers: int, epilogue=lambda g, x, y: y, group=1) -> Graph:
    """Equal layers between two pointwise convolutions, which keep layout changes out of them."""
    g = Graph()
    x = g.conv(g.input(1, 4, 8, 8), 16, 4, 1, 1)
    for _ in range(layers):
        x = epilogue(g, x, g.conv(x, 16, 16 // group, 3, 3, pads=[1] * 4, group=group))
    g.output(g.conv(x, 4, 16, 1, 1))
    return g


@pytest.mark.parametrize("group", [1, 16], ids=["dense", "depthwise"])
@pytest.mark.parametrize("epilogue", EPILOGUES)
def test_epilogue_costs_no_launch(tw, epilogue, group):
    bare = tw.bench(tw.compile(tw.save(chain(2, group=group))))
    fused = tw.bench(tw.check(chain(2, EPILOGUES[epilogue], group)))
    assert fused["launches"] == bare["launches"]


@pytest.mark.parametrize(("group", "extra"), [(16, 0), (1, 2)], ids=["depthwise", "dense"])
def test_relu_that_opens_a_residual_branch_is_repeated_only_in_windows(tw, group, extra):
    def launches(activate):
        g = Graph()
        x = g.conv(g.input(1, 4, 9, 7), 16, 4, 1, 1)
        for _ in range(2):
            y = g.conv(activate(g, x), 16, 16 // group, 3, 3, pads=[1] * 4, group=group)
            x = g.op("Add", x, y)
        g.output(g.conv(x, 4, 16, 1, 1))
        return tw.bench(tw.check(g))["launches"]

    assert launches(lambda g, x: g.op("Relu", x)) == launches(lambda g, x: x) + extra


def test_identical_layers_share_a_kernel(tw):
    short = tw.bench(tw.check(chain(2)))
    long = tw.bench(tw.check(chain(6)))
    assert long["kernels"] == short["kernels"]
    assert long["launches"] > short["launches"]


def test_elementwise_chain_is_one_launch(tw, g):
    x, y = g.input(3, 33), g.input(33)
    g.output(g.op("Tanh", g.op("Mul", g.op("Add", x, y), g.op("Neg", x))))
    assert tw.bench(tw.check(g))["launches"] == 1


def test_constants_and_unused_nodes_cost_no_launch(tw, g):
    x = g.input(5, 7)
    g.op("MatMul", x, g.weight(7, 3), name="unused")
    g.output(g.op("Add", x, g.op("Transpose", g.op("Exp", g.weight(7, 5)))))
    assert tw.bench(tw.check(g))["launches"] == 1


def test_statistics_across_a_transpose_are_not_nested(tw, g):
    x = g.input(64, 64)
    for _ in range(3):
        x = g.op("Transpose", g.op("Softmax", g.op("Mul", x, g.constant(30, np.float32))))
    g.output(x)
    assert tw.json("inspect", tw.check(g))["launches"] == 3


@pytest.mark.parametrize("declared", [None, [2, "length", 24]], ids=["fixed", "open"])
def test_scales_of_split_queries_and_keys_cost_no_launch(tw, g, declared):
    together = g.op("MatMul", g.input(2, 9, 24, declared=declared), g.weight(24, 48))
    q, k, v = g.ops("Split", 3, together, axis=2, num_outputs=3)
    scaled = (
        g.op("Mul", x, g.constant(factor, np.float32))
        for x, factor in [(q, 0.3), (g.op("Transpose", k, perm=[0, 2, 1]), -0.7)]
    )
    g.output(g.op("MatMul", g.op("Softmax", g.op("MatMul", *scaled)), v))
    assert len(tw.json("inspect", tw.check(g))["kernels"]) == 2


def test_extreme_scale_stays_before_its_product(tw, g):
    x, y = g.ops("Split", 2, g.input_of(g.random(16, 8) * 1e25), num_outputs=2)
    g.output(g.op("MatMul", g.op("Mul", x, g.constant(1e-25, np.float32)), y))
    tw.check(g)


def test_attention_of_broadcast_scores(tw, g):
    scores = g.op("Expand", g.input(1, 16, 8), g.constant([600, 16, 8]))
    g.output(g.op("MatMul", g.op("Softmax", scores), g.input(600, 8, 512)))
    tw.check(g)


def test_long_chain_of_uneven_reshapes(tw, g):
    x = g.input(6, 35)
    for shape in [(10, 21), (14, 15), (6, 35)] * 10:
        x = g.op("Reshape", g.op("Transpose", x), g.constant(shape))
    g.output(x)
    tw.check(g)


def test_a_task_takes_a_long_row_whole(tw, g):
    g.output(g.op("Softmax", g.input(2, 250_000)))
    assert re.search(r"block = \[\d+, 250000\]", str(tw.json("inspect", tw.check(g))))


def test_half_precision_attention_with_its_softmax_in_f32(tw, g):
    q, k, v = (g.input_of(g.random(2, 16, 16).astype(np.float16)) for _ in range(3))
    scores = g.op("Cast", g.op("MatMul", q, k), to=1)
    g.output(g.op("MatMul", g.op("Cast", g.op("Softmax", scores), to=10), v))
    assert "attend" in str(tw.json("inspect", tw.check(g)))


def test_statistics_of_positions_keep_their_vectors_along_the_channels(tw, g):
    x = g.conv(g.input(1, 2, 96, 96), 64, 2, 1, 1)
    gated = g.op("Mul", x, g.op("Sigmoid", g.op("ReduceMean", x, g.constant([2, 3]))))
    g.output(g.conv(gated, 2, 64, 1, 1))
    package = tw.check(g, "--target", "generic-cpu")
    kernels = tw.json("inspect", package)["targets"][0]["kernels"]
    (gate,) = (kernel for kernel in kernels if kernel["name"].startswith("reduce"))
    assert "vector_loop = 1" in gate["schedule"]
