"""The operators that ONNX Runtime's tools write, against its own kernels."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from graphs import Graph
from reference import assert_close, onnx_runtime

DOMAIN = "com.microsoft"


@pytest.fixture(autouse=True)
def on_host(tw):
    tw.env["TILEWRIGHT_DEVICE"] = "host"
    tw.target = ["--target", "host"]


def add(g: Graph, operator: str, *inputs: str, count=1, **attributes) -> None:
    g.output(*g.ops(operator, count, *inputs, domain=DOMAIN, **attributes))


def results(tw, g: Graph) -> tuple[dict, dict]:
    model = g.unchecked_model()
    return tw.run(tw.compile(tw.save(model)), g.inputs), onnx_runtime(model, g.inputs)


def check(tw, g: Graph) -> None:
    assert_close(*results(tw, g))


def steps(g: Graph, *shape) -> str:
    """An input whose batch and length are open."""
    return g.input(*shape, declared=["batch", f"length{shape[1]}", *shape[2:]])


def test_activations_and_products(tw, g):
    x, bias = steps(g, 2, 5, 8), g.weight(8)
    add(g, "Gelu", x)
    add(g, "BiasGelu", x, bias)
    add(g, "FastGelu", x)
    add(g, "FastGelu", x, bias)
    add(g, "QuickGelu", x)
    add(g, "FusedMatMul", x, g.weight(3, 8), transB=1, alpha=0.5)
    add(g, "FusedMatMul", x, g.input(4, 5, 2), transA=1, transBatchA=1, transBatchB=1, transB=1)
    matrices = g.input(3, 8), g.weight(4, 8), g.weight(4)
    add(g, "FusedGemm", *matrices, transB=1, activation="Relu")
    add(g, "FusedGemm", *matrices, transB=1, activation="LeakyRelu", activation_alpha=0.3)
    operands = g.input(1, 3, 6, 6), g.weight(4, 3, 3, 3), g.weight(4)
    add(g, "FusedConv", *operands, g.input(1, 4, 4, 4), activation="Tanh")
    add(g, "FusedConv", *operands, activation="Clip", activation_params=[-0.5, 1.0])
    add(g, "FusedConv", *operands, activation="HardSigmoid", activation_params=[0.2, 0.4])
    check(tw, g)


def test_normalizations(tw, g):
    x, skip = steps(g, 2, 5, 8), steps(g, 2, 5, 8)
    gamma, beta, bias = (g.weight(8) for _ in range(3))
    for operator, shifts in [("", [beta]), ("Simplified", [])]:
        name = f"Skip{operator}LayerNormalization"
        y, _, _, total = g.ops(name, 4, x, skip, gamma, *shifts, bias, domain=DOMAIN, epsilon=0.1)
        g.output(y, total)
    g.output(g.op("SimplifiedLayerNormalization", x, gamma, epsilon=0.01))
    ids, segments, mask = (
        g.input_of(np.int32(values))
        for values in (g.integers(0, 9, 2, 5), g.integers(0, 2, 2, 5), np.tri(5)[[2, 4]])
    )
    tables = g.weight(9, 8), g.weight(7, 8), g.weight(2, 8)
    add(g, "EmbedLayerNormalization", ids, segments, *tables, gamma, beta, mask, count=3)
    check(tw, g)


def test_operators_with_no_kernel_for_a_cpu(tw, g):
    """Against their definitions."""
    x, skip, image = g.input(2, 3, 4, 6), g.input(2, 6), g.input(2, 5, 6)
    gamma, beta, bias, w = g.weight(6), g.weight(6), g.weight(6), g.weight(5, 3, 3, 6)
    plain = Graph()
    plain._graph.CopyFrom(g._graph)

    def first(value):
        return plain.op("Transpose", value, perm=[0, 3, 1, 2])

    def last(value):
        return plain.op("Transpose", value, perm=[0, 2, 3, 1])

    add(g, "SkipGroupNorm", x, gamma, beta, skip, bias, groups=2, activation=1)
    moved = plain.op("Sum", x, plain.op("Unsqueeze", skip, plain.constant([1, 2])), bias)
    y = last(plain.op("GroupNormalization", first(moved), gamma, beta, num_groups=2))
    plain.output(plain.op("Mul", y, plain.op("Sigmoid", y)))
    add(g, "GroupNorm", x, gamma, beta, groups=3, activation=0)
    plain.output(last(plain.op("GroupNormalization", first(x), gamma, beta, num_groups=3)))
    add(g, "NhwcConv", x, w)
    plain.output(last(plain.op("Conv", first(x), first(w))))
    add(g, "BiasAdd", image, bias, image)
    plain.output(plain.op("Sum", image, bias, image))
    add(g, "BiasSplitGelu", image, bias)
    left, right = plain.ops("Split", 2, plain.op("Add", image, bias), axis=2, num_outputs=2)
    plain.output(plain.op("Mul", left, plain.op("Gelu", right)))
    plain.opset = 21
    found = tw.run(tw.compile(tw.save(g.unchecked_model())), g.inputs)
    expected = onnx_runtime(plain.unchecked_model(), g.inputs)
    assert_close(dict(zip(expected, found.values(), strict=True)), expected)


def test_attention(tw, g):
    x, w, bias = steps(g, 2, 5, 8), g.weight(8, 24), g.weight(24)
    ends, flags = np.int32([3, 5]), np.int32(np.tri(8)[[5, 7]])
    for mask in (ends, np.int32([4, 5, 1, 0]), flags[:, 3:]):
        fixed = g.input(2, 5, 8)
        add(g, "Attention", fixed, w, bias, g.input_of(mask), num_heads=2)
    past = g.input(2, 2, 2, 3, 4)
    add(g, "Attention", x, w, bias, g.input_of(flags), past, num_heads=2, unidirectional=1, count=2)
    extra = g.input(1, 2, 5, 5)
    add(g, "Attention", x, w, bias, "", "", extra, num_heads=2, qkv_hidden_sizes=[6, 6, 12])
    check(tw, g)


def test_multi_head_attention(tw, g):
    q, k, v = steps(g, 2, 5, 8), steps(g, 2, 7, 8), steps(g, 2, 7, 8)
    mask = g.input_of(np.int32(np.tri(7)[[3, 6]]))
    add(g, "MultiHeadAttention", q, k, v, g.weight(24), mask, g.input(2, 1, 5, 7), num_heads=2)
    add(
        g, "MultiHeadAttention", q, g.input(2, 2, 7, 4), g.input(2, 2, 7, 4), num_heads=2, scale=0.3
    )
    pasts = g.input(2, 2, 3, 4), g.input(2, 2, 3, 4)
    skipped = [""] * 3
    add(g, "MultiHeadAttention", q, q, q, *skipped, *pasts, num_heads=2, unidirectional=1, count=3)
    check(tw, g)


@pytest.mark.parametrize(("added", "past", "totals"), [(5, 0, [5, 5]), (1, 6, [7, 4]), (3, 4, [7])])
def test_group_query_attention(tw, g, added, past, totals):
    batch = len(totals)
    q, k, v = (steps(g, batch, added, heads * 16) for heads in (4, 2, 2))
    pasts = [g.input(batch, 2, past, 16, declared=["batch", 2, "past", 16]) for _ in range(2)]
    lengths = g.input_of(np.int32(totals) - 1), g.input_of(np.array(max(totals), np.int32))
    tables = g.weight(9, 8), g.weight(9, 8)
    heads = {"num_heads": 4, "kv_num_heads": 2, "count": 3}
    add(g, "GroupQueryAttention", q, k, v, *pasts, *lengths, **heads)
    options = {"do_rotary": 1, "local_window_size": 3, "softcap": 2.0}
    add(g, "GroupQueryAttention", q, k, v, *pasts, *lengths, *tables, **heads, **options)
    packed, sinks = g.op("Concat", q, k, v, axis=2), ["", "", g.weight(4)]
    options = {"do_rotary": 1, "rotary_interleaved": 1}
    add(
        g,
        "GroupQueryAttention",
        packed,
        "",
        "",
        *pasts,
        *lengths,
        *tables,
        *sinks,
        **heads,
        **options,
    )
    check(tw, g)


def test_rotary_embedding(tw, g):
    tables = g.weight(9, 4), g.weight(9, 4)
    add(g, "RotaryEmbedding", steps(g, 2, 5, 16), g.input_of(g.integers(0, 9, 2, 5)), *tables)
    add(
        g, "RotaryEmbedding", g.input(2, 3, 5, 8), g.input_of(np.int64([3])), *tables, interleaved=1
    )
    start = g.input_of(np.int64([0]))
    add(
        g, "RotaryEmbedding", g.input(1, 5, 24), start, *tables, num_heads=2, rotary_embedding_dim=8
    )
    check(tw, g)


def quantized(g: Graph, *shape, dtype=np.uint8) -> tuple[str, str, str]:
    low = -64 if dtype == np.int8 else 0
    codes = g.input_of(g.integers(low, low + 128, *shape, dtype=dtype))
    return codes, g.constant(0.031, np.float32), g.constant(low + 59, dtype)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantized_activations(tw, g, dtype):
    a, b = (quantized(g, 2, 4, 5, 6, dtype=dtype) for _ in range(2))
    result = g.constant(0.047, np.float32), g.constant(40, dtype)
    fine = g.constant(1 / 256, np.float32), g.constant(np.iinfo(dtype).min, dtype)
    add(g, "QLinearAdd", *a, *b, *result)
    add(g, "QLinearMul", *a, *b, *result)
    add(g, "QLinearLeakyRelu", *a, *result, alpha=0.2)
    add(g, "QLinearSigmoid", *a, *fine)
    add(g, "QLinearSoftmax", *a, *fine, axis=2, opset=13)
    add(g, "QLinearConcat", *result, *a, *b, axis=1)
    add(g, "QLinearWhere", g.input_of(g.random(6) > 0), *a, *b, *result)
    for last in (0, 1):
        add(g, "QLinearGlobalAveragePool", *a, *result, channels_last=last)
        add(g, "QLinearAveragePool", *a, *result, kernel_shape=[2, 3], channels_last=last)
    left, right = quantized(g, 3, 8, dtype=dtype), quantized(g, 5, 8, dtype=np.int8)
    add(g, "QGemm", *left, *right, g.constant(np.arange(5) * 99, np.int32), *result, transB=1)
    found, expected = results(tw, g)
    for name, wanted in expected.items():
        assert (found[name].shape, found[name].dtype) == (wanted.shape, wanted.dtype)
        # A value halfway between two steps may go either way.
        steps_off = np.abs(found[name].astype(int) - wanted)
        assert steps_off.max() <= 1, name
        assert steps_off.mean() < 0.05, name


def test_products_of_integers(tw, g):
    x, bias = steps(g, 2, 5, 8), g.weight(24)
    w = g.constant(g.integers(-64, 64, 8, 24, dtype=np.int8))
    scales, zeros = g.constant(np.abs(g.random(24)) / 64), g.constant(np.arange(24) % 3, np.int8)
    add(g, "DynamicQuantizeMatMul", x, w, scales, zeros, bias)
    a, scale, zero = quantized(g, 2, 5, 8)
    add(g, "MatMulIntegerToFloat", a, w, scale, scales, zero, zeros, bias)
    add(g, "QGemm", *quantized(g, 3, 8), w, scales, zeros, alpha=0.5)
    add(g, "QAttention", a, w, bias, scale, scales, "", zero, zeros, num_heads=2)
    check(tw, g)


def test_dynamically_quantized_lstm(tw, g):
    x = g.input(6, 1, 8, declared=["length", 1, 8])
    w, r = (g.constant(g.integers(-64, 64, 2, depth, 16, dtype=np.int8)) for depth in (8, 4))
    parameters = [g.constant(np.abs(g.random(2, 16)) / 128), g.constant(np.zeros((2, 16), np.int8))]
    inputs = [x, w, r, g.weight(2, 32), *[""] * 4, *parameters, *parameters]
    add(g, "DynamicQuantizeLSTM", *inputs, count=3, hidden_size=4, direction="bidirectional")
    check(tw, g)


@pytest.mark.parametrize("bits", [4, 8])
def test_weights_in_blocks(tw, g, bits):
    x = steps(g, 2, 5, 40)
    packed = g.constant(g.integers(0, 256, 6, 3, 2 * bits, dtype=np.uint8))
    zeros = g.constant(g.integers(0, 256, 6, -(-3 * bits // 8), dtype=np.uint8))
    sizes = {"K": 40, "N": 6, "bits": bits, "block_size": 16}
    add(g, "MatMulNBits", x, packed, g.weight(6, 3), **sizes)
    add(g, "MatMulNBits", x, packed, g.weight(6, 3), zeros, "", g.weight(6), **sizes)
    ids = g.input_of(np.int64([[0, 5, -2]]))
    table = g.constant(g.integers(0, 256, 6, 6 * bits, dtype=np.uint8))
    add(g, "GatherBlockQuantized", table, ids, g.weight(6, 3), zeros, bits=bits, block_size=16)
    add(g, "GatherBlockQuantized", table, ids, g.weight(6, 3), bits=bits, block_size=16)
    nibbles = helper.make_tensor("nibbles", TensorProto.INT4, [32, 3], g.integers(-8, 8, 96))
    g._graph.initializer.append(nibbles)
    add(g, "GatherBlockQuantized", "nibbles", ids, g.weight(2, 3), block_size=16, quantize_axis=0)
    check(tw, g)
