"""A model that takes one index along a dimension computes no more than that needs."""

import numpy as np
import pytest

from graphs import Graph
from reference import assert_close, onnx_runtime

TOKENS, WIDTH, HEADS = 24, 16, 2


def product(g: Graph, x: str, inputs=WIDTH, outputs=WIDTH) -> str:
    return g.op("Add", g.op("MatMul", x, g.weight(inputs, outputs)), g.weight(outputs))


def encoder_layer(g: Graph, x: str) -> str:
    def heads(y, order):
        split = g.op("Reshape", y, g.constant([0, 0, HEADS, WIDTH // HEADS]))
        return g.op("Transpose", split, perm=order)

    h = g.op("LayerNormalization", x, g.weight(WIDTH), g.weight(WIDTH))
    orders = [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]
    q, k, v = (heads(product(g, h), order) for order in orders)
    mixed = g.op("MatMul", g.op("Softmax", g.op("MatMul", q, k)), v)
    joined = g.op("Reshape", g.op("Transpose", mixed, perm=[0, 2, 1, 3]), g.constant([0, 0, WIDTH]))
    x = g.op("Add", x, product(g, joined))
    hidden = g.op("Gelu", product(g, x, outputs=4 * WIDTH))
    return g.op("Add", x, product(g, hidden, inputs=4 * WIDTH))


def classifier(indices: list[int], declared=None, tokens=TOKENS) -> Graph:
    g = Graph()
    x = encoder_layer(g, g.input(2, tokens, WIDTH, declared=declared))
    g.output(*(g.op("Gather", x, g.constant(index), axis=1) for index in indices))
    return g


def summaries(tw, package) -> list[str]:
    return [kernel["summary"] for kernel in tw.json("inspect", package)["kernels"]]


@pytest.mark.parametrize("index", [0, 5, -1])
def test_only_keys_and_values_are_made_for_every_token(tw, index):
    found = summaries(tw, tw.check(classifier([index])))
    assert f"contract 2x{4 * WIDTH} over {WIDTH}" in found
    assert f"contract 2x{WIDTH} over {4 * WIDTH}" in found
    assert [summary.split()[1] for summary in found if "attend" in summary] == ["2x2x8"]


@pytest.mark.parametrize("index", [0, -1])
def test_pick_of_an_open_length(tw, index):
    declared = [2, "tokens", WIDTH]
    package = tw.check(classifier([index], declared))
    assert f"contract 2x{4 * WIDTH} over {WIDTH}" in summaries(tw, package)
    for tokens in (1, 7):
        g = classifier([index], declared)
        inputs = {name: g.random(2, tokens, WIDTH) for name in g.inputs}
        assert_close(tw.run(package, inputs), onnx_runtime(g.model(), inputs))


def test_two_picks_need_every_token(tw):
    found = summaries(tw, tw.check(classifier([0, 3])))
    assert f"contract {2 * TOKENS}x{4 * WIDTH} over {WIDTH}" in found


def last(g: Graph, x: str, axis: int) -> str:
    return g.op("Gather", x, g.constant(-1), axis=axis)


def flattened_product(g: Graph) -> str:
    rows = g.op("Reshape", g.input(2, TOKENS, WIDTH), g.constant([-1, WIDTH]))
    return g.op("Reshape", product(g, rows, outputs=40), g.constant([2, TOKENS, 40]))


def causal_convolution(g: Graph) -> str:
    y = g.op("Relu", g.conv(g.input(2, WIDTH, TOKENS), 40, WIDTH, 3, pads=[2, 0]))
    return g.op("Transpose", y, perm=[0, 2, 1])


@pytest.mark.parametrize("make", [flattened_product, causal_convolution])
def test_pick_that_cannot_move_is_fused(tw, g, make):
    g.output(last(g, make(g), axis=1))
    assert [summary.split()[1] for summary in summaries(tw, tw.check(g))] == ["2x40"]


def test_picks_along_two_dimensions(tw, g):
    y = product(g, g.input(2, TOKENS, WIDTH), outputs=40)
    g.output(last(g, last(g, y, axis=0), axis=0))
    assert summaries(tw, tw.check(g)) == [f"contract 40 over {WIDTH}"]


BEFORE_A_PICK = {
    "window": lambda g, x: g.conv(x, 6, 6, 3, pads=[1, 1]),
    "running sum": lambda g, x: g.op("CumSum", x, g.constant(2)),
    "position": lambda g, x: g.op("Trilu", x),
    "softmax": lambda g, x: g.op("Softmax", x, axis=2),
    "uneven reshape": lambda g, x: g.op("Reshape", x, g.constant([3, 4, 6])),
    "transpose": lambda g, x: g.op("Transpose", x, perm=[0, 2, 1]),
    "reversal": lambda g, x: g.op("Slice", x, *(g.constant([n]) for n in (-1, -99, 2, -1))),
    "broadcast": lambda g, x: g.op("Mul", x, g.op("ReduceMax", x, g.constant([2]))),
    "padding": lambda g, x: g.op("Pad", x, g.constant([0, 1, 2, 0, 1, 0])),
    "concatenation": lambda g, x: g.op("Concat", g.op("Neg", x), x, axis=2),
    "lookup": lambda g, x: g.op("Gather", x, g.input_of(np.array([5, 0, 2, 2])), axis=2),
}


@pytest.mark.parametrize("axis", [1, 2])
def test_picks_behind_each_kind_of_operation(tw, g, axis):
    x = g.input(2, 6, 6)
    for make in BEFORE_A_PICK.values():
        y = g.op("Tanh", make(g, g.op("MatMul", x, g.weight(6, 6))))
        g.output(g.op("Gather", y, g.constant(3), axis=axis))
    tw.check(g)
