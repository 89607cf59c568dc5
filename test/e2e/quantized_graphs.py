"""Models of quantised products, and a small decoder with caches."""

import numpy as np
from onnx import TensorProto

from graphs import Graph

DOMAIN = "com.microsoft"


def codes(g: Graph, dtype, *shape) -> np.ndarray:
    """Half of them at the ends of the range, where sums of pairs would saturate."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    ends = np.where(g.random(*shape) < 0, low, high)
    return np.where(g.random(*shape) < 0, ends, g.integers(low, high + 1, *shape)).astype(dtype)


def block_product(g: Graph, x: str, depth: int, columns: int, bits=4, block=32, **options) -> str:
    """`zeros` gives it zero points. Other options are attributes."""
    blocks = -(-depth // block)
    weights = g.constant(g.integers(0, 256, columns, blocks, block * bits // 8, dtype=np.uint8))
    inputs = [x, weights, g.constant(g.random(columns, blocks) / 2**bits)]
    if options.pop("zeros", False):
        count = -(-blocks * bits // 8)
        inputs += [g.constant(g.integers(0, 256, columns, count, dtype=np.uint8))]
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return g.op("MatMulNBits", *inputs, domain=DOMAIN, **sizes, **options)


def exact_activations(g: Graph, rows: int, depth: int, declared=None) -> str:
    """Each 16 of them hold a 127 and whole numbers, so rounding to 8 bits changes none."""
    values = g.integers(-127, 128, rows, depth).astype(np.float32)
    values[:, ::16] = 127
    return g.input_of(values, declared=declared)


def all_dot_products(g: Graph | None = None) -> Graph:
    g = g or Graph()
    rows, image = g.input_of(codes(g, np.uint8, 19, 70)), g.input_of(codes(g, np.uint8, 1, 8, 9, 9))
    zero = g.constant(3, np.uint8)
    g.output(g.op("MatMulInteger", rows, g.constant(codes(g, np.int8, 70, 77)), zero))
    filters = g.constant(codes(g, np.int8, 40, 8, 3, 3))
    g.output(g.op("ConvInteger", image, filters, pads=[1] * 4))
    g.output(block_product(g, exact_activations(g, 7, 96), 96, 53, accuracy_level=4))
    return g


def decoder(grouped=False, dtype=np.float32) -> Graph:
    """One attention layer, of 4 heads that share 2. Its caches are `past.*` and `present.*`."""
    g = Graph()
    x = g.input_of(g.random(2, 3, 64).astype(dtype), name="x", declared=["batch", "steps", 64])
    pasts = [
        g.input_of(g.random(2, 2, 5, 16).astype(dtype), f"past.{part}", ["batch", 2, "past", 16])
        for part in ("key", "value")
    ]
    q, k, v = (
        g.op("MatMul", x, g.constant(g.random(64, width) / 8, dtype)) for width in (64, 32, 32)
    )
    mask = g.input_of(np.ones((2, 8), np.int64), "mask", ["batch", "total"])
    if grouped:
        ends = g.op("Sub", g.op("ReduceSum", mask, g.constant([1]), keepdims=0), g.constant(1))
        total = g.op("Gather", g.op("Shape", mask), g.constant(1))
        lengths = [g.op("Cast", value, to=TensorProto.INT32) for value in (ends, total)]
        heads = {"num_heads": 4, "kv_num_heads": 2, "domain": DOMAIN}
        y, *presents = g.ops("GroupQueryAttention", 3, q, k, v, *pasts, *lengths, **heads)
    else:

        def by_head(value: str) -> str:
            split = g.op("Reshape", value, g.constant([0, 0, -1, 16]))
            return g.op("Transpose", split, perm=[0, 2, 1, 3])

        def shared(cache: str) -> str:
            twice = g.op("Expand", g.op("Unsqueeze", cache, g.constant([2])), g.constant([2, 1, 1]))
            return g.op("Reshape", twice, g.constant([0, 4, -1, 16]))

        new = zip(pasts, (k, v), strict=True)
        presents = [g.op("Concat", past, by_head(added), axis=2) for past, added in new]
        keys = g.op("Transpose", shared(presents[0]), perm=[0, 1, 3, 2])
        scores = g.op("MatMul", by_head(q), g.op("Mul", keys, g.constant(0.25, dtype)))
        seen = g.op("Unsqueeze", g.op("Cast", mask, to=TensorProto.BOOL), g.constant([1, 2]))
        bias = g.op("Where", seen, g.constant(0, dtype), g.constant(-np.inf, dtype))
        y = g.op("MatMul", g.op("Softmax", g.op("Add", scores, bias)), shared(presents[1]))
    g.output(g.op("Identity", y, name="y"))
    for part, present in zip(("key", "value"), presents, strict=True):
        g.output(g.op("Identity", present, name=f"present.{part}"))
    return g
