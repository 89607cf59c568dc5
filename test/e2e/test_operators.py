"""What ONNX's own cases leave out: long axes, rare attributes and extreme values."""

import numpy as np
import pytest
from onnx import TensorProto

from graphs import Graph
from reference import assert_close, onnx_evaluator

full = pytest.mark.full


def test_long_running_totals(tw, g):
    axis = g.constant(1, np.int64)
    g.output(g.op("CumSum", g.input(2, 300, 3), axis, exclusive=1, reverse=1))
    g.output(g.op("CumSum", g.input_of(g.integers(-9, 9, 1, 5000)), axis))
    tw.check(g)


@full
@pytest.mark.parametrize(("shape", "k", "largest"), [((2, 300), 5, 1), ((700, 2), 700, 0)])
def test_top_k_of_a_long_axis_keeps_ties_in_order(tw, g, shape, k, largest):
    x = g.input_of(np.round(g.random(*shape) * 3))
    axis = int(np.argmax(shape))
    g.output(*g.ops("TopK", 2, x, g.constant([k]), axis=axis, largest=largest))
    tw.check(g)


@full
def test_top_k_of_extreme_keys(tw, g):
    floats = np.array([0, np.inf, -0.0, np.nan, -np.inf, 1e-30, -1e-30, 0])
    bytes_ = g.integers(254, 256, 260, dtype=np.uint8)
    g.output(*g.ops("TopK", 2, g.input_of(floats), g.constant([8]), largest=0))
    g.output(*g.ops("TopK", 2, g.input_of(bytes_), g.constant([260]), largest=0))
    tw.check(g, reference=onnx_evaluator)


@full
def test_scatter_elements_over_part_of_the_data(tw, g):
    x, updates, indices = g.input(4, 50, 3), g.input(3, 140, 2), g.integers(-50, 50, 3, 140, 2)
    g.output(g.op("ScatterElements", x, g.constant(indices), updates, axis=1))
    g.output(g.op("ScatterElements", x, g.constant(indices), updates, axis=1, reduction="max"))
    g.output(g.op("ScatterElements", x, g.input_of(indices), updates, axis=1, reduction="min"))
    tw.check(g)


def test_scatter_refuses_a_computed_index_that_is_out_of_range(tw, g):
    indices = g.op("Neg", g.input_of(-np.array([[0, 3], [1, 1], [-3, 0], [2**40, 0]])))
    x = g.input_of(np.zeros((2, 3), np.float32))
    g.output(g.op("ScatterND", x, indices, g.input_of(np.ones(4, np.float32)), name="y"))
    run = ["run", tw.compile(tw.save(g)), "--inputs", tw.save_inputs(g.inputs), "-o", "y.npz"]
    tw.fails(*run, mentions=["node 'y'", "out of range"])


def recurrent(g: Graph, operator: str, steps: int, lengths="", **attributes) -> None:
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[operator]
    ways = 2 if attributes.get("direction") == "bidirectional" else 1
    weights = [g.constant(g.random(ways, gates * 8, *inner) / 3) for inner in ([5], [8])]
    inputs = [g.input(steps, 3, 5), *weights, g.weight(ways, 16 * gates), lengths]
    inputs += [g.input(ways, 3, 8)]
    if operator == "LSTM":
        inputs += [g.input(ways, 3, 8), g.weight(ways, 24)]
    results = 3 if operator == "LSTM" else 2
    g.output(*g.ops(operator, results, *inputs, hidden_size=8, **attributes))


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("LSTM", {"direction": "bidirectional"}),
        pytest.param("LSTM", {"input_forget": 1, "clip": 0.4}, marks=full),
        pytest.param("GRU", {"direction": "reverse", "linear_before_reset": 1}, marks=full),
        pytest.param(
            "GRU",
            {
                "activations": ["HardSigmoid", "LeakyRelu"],
                "activation_alpha": [0.3, 0.2],
                "activation_beta": [0.4],
            },
            marks=full,
        ),
        pytest.param(
            "RNN", {"direction": "bidirectional", "activations": ["Relu", "Softsign"]}, marks=full
        ),
    ],
)
def test_recurrence_over_uneven_sequences(tw, g, operator, attributes):
    recurrent(g, operator, 5, g.input_of(np.array([5, 2, 4], np.int32)), **attributes)
    tw.check(g)


@pytest.mark.parametrize("operator", ["LSTM", "GRU", "RNN"])
def test_steps_share_their_kernels(tw, operator):
    def kernels(steps: int) -> int:
        g = Graph()
        recurrent(g, operator, steps)
        return len(tw.json("inspect", tw.compile(tw.save(g)))["kernels"])

    assert kernels(128) <= kernels(32) + 4


@full
def test_einstein_sums(tw, g):
    for equation, shapes in {
        "ab,bc,cd->da": [(2, 3), (3, 4), (4, 5)],
        "...ij,...jk": [(2, 1, 3, 4), (5, 4, 2)],
        "iij,k->kji": [(3, 3, 2), (4,)],
        "Ba,aA": [(2, 3), (3, 4)],
        "i,ij,j->": [(3,), (3, 4), (4,)],
    }.items():
        g.output(g.op("Einsum", *(g.input(*shape) for shape in shapes), equation=equation))
    model = tw.save(g.unchecked_model())
    expected = onnx_evaluator(g.unchecked_model(), g.inputs)
    for name, found in tw.run(tw.compile(model), g.inputs).items():
        np.testing.assert_allclose(found, expected[name], rtol=1e-4, atol=1e-5)


@full
def test_pools_without_a_case_of_their_own(tw, g):
    x = g.input(2, 3, 9, 11)
    boxes = np.array([[1, 0, 2, 14, 12], [0, 6, 4, 30, 9], [0, 40, 40, 44, 44]], np.float32)
    g.output(g.op("MaxRoiPool", x, g.input_of(boxes), pooled_shape=[2, 4], spatial_scale=0.5))
    g.output(g.op("GlobalLpPool", x, p=3))
    ties = g.op("Round", x)
    for order in (0, 1):
        window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
        g.output(*g.ops("MaxPool", 2, ties, storage_order=order, **window))
    tw.check(g)


@full
def test_determinants_pivot(tw, g):
    matrices = g.random(3, 4, 4)
    matrices[0, 0, 0] = 0
    matrices[1, :, 1] = 0
    g.output(g.op("Det", g.input_of(matrices)))
    tw.check(g)


@full
def test_quantised_convolution_by_channel(tw, g):
    def parameters(scale, zero, dtype):
        return g.constant(scale, np.float32), g.constant(zero, dtype)

    x = g.input_of(g.integers(0, 256, 1, 4, 6, 6, dtype=np.uint8))
    w = g.constant(g.integers(-60, 60, 4, 2, 3, 3, dtype=np.int8))
    inputs = [x, *parameters(2**-4, 120, np.uint8)]
    inputs += [w, *parameters([2**-6, 2**-7, 2**-5, 2**-8], [0] * 4, np.int8)]
    inputs += [*parameters(2**-3, 100, np.uint8), g.constant([900, -50, 0, 7], np.int32)]
    g.output(g.op("QLinearConv", *inputs, group=2, pads=[1] * 4))
    tw.check(g)


def test_constants_and_kernels_agree(tw):
    g = Graph(opset=26)
    values = np.array([-300.5, -1.5, -0.25, 0, 0.75, 2.5, 300], np.float32)
    for x in (g.constant(values), g.input_of(values)):
        small = g.op("Softsign", x)
        for operator in ["Acos", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Sinh", "Tan"]:
            small = g.op("Softsign", g.op(operator, small))
        scale, zero = g.constant(0.5, np.float32), g.constant(3, np.int8)
        g.output(small, g.op("QuantizeLinear", x, scale, zero))
        g.output(g.op("BitCast", x, to=TensorProto.INT32))
    tw.check(g, reference=onnx_evaluator)


def test_limits_are_named(tw):
    def refused(operator: str, shapes: list, mention, **attributes) -> None:
        g = Graph()
        g.output(g.op(operator, *(g.input(*shape) for shape in shapes), name="n", **attributes))
        model = tw.save(g.unchecked_model())
        tw.fails("compile", model, "-o", "model.twp", mentions=["node 'n'", mention])

    refused("Det", [(65, 65)], "at most 64 rows")
    refused("DFT", [(1, 2**22 + 1, 1)], "4194304")
    refused("Einsum", [(2, 3)], "no input has", equation="ij->k")


def test_unpooling_undoes_pooling_of_an_odd_size(tw, g):
    x = g.input(1, 2, 5, 7)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    g.output(g.op("MaxUnpool", *g.ops("MaxPool", 2, x, **window), g.op("Shape", x), **window))
    tw.check(g)


def test_nearest_resize_at_exact_edges(tw, g):
    pairs = [(14, 18), (14, 36), (20, 44), (21, 49), (28, 72)]
    method = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    expected = {}
    for before, after in pairs:
        x = g.input_of(np.arange(before, dtype=np.float32))
        y = g.op("Resize", x, "", "", g.constant([after]), **method)
        g.output(y)
        expected[y] = np.float32(np.arange(after) * before // after)
    assert_close(tw.run(tw.compile(tw.save(g)), g.inputs), expected)


@full
def test_reflecting_a_very_long_axis(tw, g):
    g.output(g.op("Pad", g.input(17_000_000), g.constant([200, 200]), mode="reflect"))
    tw.check(g)
