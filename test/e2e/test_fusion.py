"""Fusion and the merging of kernels, as seen in the counts that `bench` reports."""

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
