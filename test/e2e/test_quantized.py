"""Products of narrow integers: that they are exact, and that their weights stay narrow."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from graphs import Graph
from quantized_graphs import all_dot_products, block_product, codes, exact_activations
from reference import assert_close, onnx_evaluator, onnx_runtime

BYTES = [np.uint8, np.int8]


@pytest.fixture
def on_host(tw):
    tw.env["TILEWRIGHT_DEVICE"] = "host"
    tw.target = ["--target", "host"]


def check(tw, g: Graph, *flags, reference=onnx_runtime) -> dict:
    """Returns what `inspect` says of the package."""
    model = g.unchecked_model()
    package = tw.compile(tw.save(model), *flags)
    assert_close(tw.run(package, g.inputs), reference(model, g.inputs))
    return tw.json("inspect", package)


def exact_answers(g: Graph) -> dict:
    """ONNX Runtime's sums of bytes saturate on some processors, and the evaluator's never."""
    model = g.unchecked_model()
    answers = dict(onnx_runtime(model, g.inputs))
    del model.graph.node[-1], model.graph.output[-1]
    return answers | onnx_evaluator(model, g.inputs)


def test_dot_products_on_each_driver(tw, driver):
    g = all_dot_products()
    package = tw.compile(tw.save(g.unchecked_model()))
    assert_close(tw.run(package, g.inputs), exact_answers(g))


@pytest.mark.drivers("vulkan-spirv")
def test_dot_products_of_the_device_itself(tw, driver):
    g = all_dot_products()
    tw.target = ["--target", "vulkan:0"]
    package = tw.compile(tw.save(g.unchecked_model()))
    assert_close(tw.run(package, g.inputs), exact_answers(g))


@pytest.mark.parametrize("level", ["x86-64", "avx2", "avx2-dots", "avx512", "avx512-dots"])
def test_dot_products_of_each_instruction_set(tw, on_host, level):
    g = all_dot_products()
    tw.target = ["--target", f"host-{level}"]
    package = tw.compile(tw.save(g.unchecked_model()))
    result = tw.attempt("run", package, "--inputs", tw.save_inputs(g.inputs), "-o", "outputs.npz")
    if result.returncode != 0 and "needs" in result.stderr:
        pytest.skip(f"this processor lacks {level}")
    assert_close(tw.outputs(), exact_answers(g))


def test_only_a_package_with_dot_products_gets_their_targets(tw, g):
    def targets(graph: Graph) -> set[str]:
        tw("compile", tw.save(graph.unchecked_model()), "-o", "m.twp", "--emit", "host")
        return {target["name"] for target in tw.json("inspect", "m.twp")["targets"]}

    g.output(g.op("MatMul", g.input(3, 8), g.weight(8, 8)))
    added = targets(all_dot_products()) - targets(g)
    assert added
    assert all(name.endswith("-dots") for name in added)


def test_products_with_any_signs_and_zero_points(tw, on_host, g):
    for left, right in itertools.product(BYTES, BYTES):
        a = g.input_of(codes(g, left, 2, 5, 13), declared=["batch", "rows", 13])
        weights, b = g.constant(codes(g, right, 13, 21)), g.input_of(codes(g, right, 2, 13, 6))
        zero = g.input_of(codes(g, left, 1))
        g.output(g.op("MatMulInteger", a, weights), g.op("MatMulInteger", a, b, zero))
        g.output(g.op("MatMulInteger", a, weights, zero, g.constant(codes(g, right, 21))))
        g.output(g.op("MatMulInteger", a, b, g.constant(7, left), g.input_of(codes(g, right, 1))))
    check(tw, g, reference=onnx_evaluator)


@pytest.mark.parametrize(("channels", "groups"), [(3, 1), (16, 2), (6, 2), (8, 8)])
def test_convolutions_pad_with_the_zero_point(tw, on_host, g, channels, groups):
    for left, right in itertools.product(BYTES, BYTES):
        x = g.input_of(codes(g, left, 1, channels, 7, 6), declared=[1, channels, "height", 6])
        w = g.constant(codes(g, right, 16, channels // groups, 3, 2))
        window = {"pads": [1, 0, 2, 1], "strides": [2, 1], "group": groups}
        zeros = g.input_of(codes(g, left)), g.constant(codes(g, right))
        g.output(g.op("ConvInteger", x, w, **window), g.op("ConvInteger", x, w, *zeros, **window))
    check(tw, g, reference=onnx_evaluator)


def rounded(g: Graph, x: str, scale: float, zero) -> str:
    parameters = g.constant(scale, np.float32), g.constant(zero)
    return g.op("DequantizeLinear", g.op("QuantizeLinear", x, *parameters), *parameters)


def dequantized(g: Graph, axis: int, *shape) -> str:
    """Its scales are powers of two, so that floats give the exact answer too."""
    scales = g.constant(2.0 ** g.integers(-9, -6, shape[axis]), np.float32)
    return g.op("DequantizeLinear", g.constant(codes(g, np.int8, *shape)), scales, axis=axis)


@pytest.mark.parametrize("zero", [np.int8(-128), np.int8(5), np.uint8(0), np.uint8(131)])
def test_dequantized_factors_are_multiplied_as_bytes(tw, on_host, g, zero):
    x = rounded(g, g.input(1, 3, 8, 8), 1 / 32, zero)
    bias = g.constant(g.integers(-9, 9, 32) / 4, np.float32)
    x = rounded(g, g.op("Conv", x, dequantized(g, 0, 32, 3, 3, 3), bias, pads=[1] * 4), 1 / 8, zero)
    y = rounded(g, g.op("Conv", x, dequantized(g, 0, 32, 32, 1, 1)), 1 / 4, zero)
    x = rounded(g, g.op("Flatten", g.op("Add", x, y)), 1 / 2, zero)
    x = rounded(g, g.op("Gemm", x, dequantized(g, 0, 48, 2048), transB=1), 4, zero)
    g.output(g.op("MatMul", x, dequantized(g, 1, 48, 10)))
    facts = check(tw, g)
    assert facts["weight_bytes"] < 1.1 * 48 * 2048
    # The three channels are one word, so only the window is summed over.
    assert "contract 8x8x32 over 3x3" in {kernel["summary"] for kernel in facts["kernels"]}


def test_weights_alone_stay_narrow(tw, on_host, g):
    x = g.input(3, 256, declared=["rows", 256])
    table = dequantized(g, 0, 100, 256)
    g.output(g.op("MatMul", x, dequantized(g, 1, 256, 100)), g.op("Gemm", x, table, transB=1))
    g.output(g.op("Gather", table, g.input_of(g.integers(0, 100, 5))))
    facts = check(tw, g)
    assert facts["weight_bytes"] < 1.1 * 2 * 256 * 100
    assert facts["steps"] == 3


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize(("bits", "block"), [(4, 16), (4, 32), (4, 128), (8, 32), (2, 32)])
def test_blocks_of_few_bits(tw, on_host, g, level, bits, block):
    x = exact_activations(g, 5, 272, declared=["rows", 272])
    for zeros in (False, True):
        g.output(block_product(g, x, 272, 35, bits, block, zeros=zeros, accuracy_level=level))
    facts = check(tw, g)
    blocks = 35 * -(-272 // block)
    assert facts["weight_bytes"] <= 2 * blocks * (block * bits // 8 + 8)


def test_activations_are_rounded_only_where_the_file_asks(tw, on_host):
    def answer(level: int) -> tuple[np.ndarray, np.ndarray]:
        g = Graph()
        g.output(block_product(g, g.input(3, 64), 64, 16, accuracy_level=level, name="y"))
        model = g.unchecked_model()
        return tw.run(tw.compile(tw.save(model)), g.inputs)["y"], onnx_runtime(model, g.inputs)["y"]

    (plain, exact), (coarse, theirs) = answer(0), answer(4)
    errors = [np.abs(found - exact).max() for found in (plain, coarse, theirs)]
    assert errors[0] < 1e-5 < errors[1] < 1.5 * max(errors[2], 0.02)


@pytest.mark.parametrize("is_table_first", [False, True])
def test_a_tied_embedding_is_stored_once(tw, on_host, g, is_table_first):
    table = g.random(600, 128)
    makers = [
        lambda: g.op("MatMul", g.input(2, 128), g.constant(table.T.copy())),
        lambda: g.op("Gather", g.constant(table), g.input_of(g.integers(0, 600, 5))),
    ]
    g.output(*(make() for make in (makers[::-1] if is_table_first else makers)))
    facts = check(tw, g)
    assert (facts["weight_bytes"], facts["steps"]) == (table.nbytes, 2)


def test_matrices_that_are_nearly_tied_stay_apart(tw, on_host, g):
    table = g.random(600, 128)
    other = table.T.copy()
    other[-1, -1] += 1
    x = g.op("MatMul", g.input(2, 128), g.constant(other))
    g.output(g.op("MatMul", x, g.constant(table)))
    assert check(tw, g)["weight_bytes"] == 2 * table.nbytes


@pytest.mark.parametrize("trained", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_a_stream_keeps_weights_in_as_few_bits_as_hold_them(tw, on_host, g, trained):
    weights = g.random(96, 96) / 10
    weights[0, :4] = [-0.0, 2**-24, -(2**-15), 65504]
    weights = weights.astype(trained).astype(np.float32)
    state = g.input_of(np.eye(96, dtype=np.float32), name="state")
    g.output(g.op("MatMul", state, g.constant(weights), name="next"))
    package = tw.compile(tw.save(g), "--state", "next=state")
    np.testing.assert_array_equal(tw.run(package, g.inputs)["next"], weights)
    assert tw.json("inspect", package)["weight_bytes"] == 96 * 96 * np.dtype(trained).itemsize


def test_only_the_rows_that_are_used_are_multiplied(tw, on_host, g):
    y = g.op("MatMul", g.input(2, 9, 32, declared=["batch", "steps", 32]), g.weight(32, 40))
    g.output(g.op("Gather", y, g.constant(-1), axis=1))
    assert [kernel["summary"] for kernel in check(tw, g)["kernels"]] == ["contract ~1x40 over 32"]


def test_halves_that_are_widened_give_a_wide_product(tw, on_host):
    g = Graph(21)
    parts = (g.input_of(codes(g, np.uint8, 3, 8)), g.constant(codes(g, np.int8, 8, 5)))
    halves = [g.op("DequantizeLinear", part, g.constant(4, np.float16)) for part in parts]
    product = g.op("MatMul", *(g.op("Cast", half, to=1) for half in halves))
    g.output(g.op("Add", product, g.input(5)))
    check(tw, g)
