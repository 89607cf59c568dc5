"""Operators on open dimensions: one package, run at several sizes against ONNX Runtime."""

import itertools

import numpy as np
import onnx
import pytest

from command_line import BAD_INPUT, assert_error
from graphs import Graph
from reference import assert_close, onnx_runtime

END = np.iinfo(np.int64).max


@pytest.fixture(autouse=True)
def _on_the_host(tw):
    tw.hide_drivers()
    tw.target = ["--target", "host"]


class OpenGraph(Graph):
    """A graph whose inputs' dimensions are expressions, such as `"past + n"`."""

    def __init__(self, opset=20):
        super().__init__(opset)
        self._open = {}

    def open(self, *shape, below=None, named=True) -> str:
        """Random floats, or integers up to `below`."""
        declared = [extent if named or isinstance(extent, int) else None for extent in shape]
        name = self.input_of(np.zeros((), np.int64 if below else np.float32), declared=declared)
        self._open[name] = shape, below
        return name

    def at(self, **sizes) -> dict:
        inputs = {}
        for name, (shape, below) in self._open.items():
            extents = [eval(str(extent), {}, sizes) for extent in shape]
            inputs[name] = self.integers(0, below, *extents) if below else self.random(*extents)
        return inputs

    def op(self, operator: str, *inputs, **attributes) -> str:
        """Takes numbers and lists as constants."""
        return super().op(operator, *map(self._value, inputs), **attributes)

    def _value(self, given) -> str:
        if isinstance(given, str):
            return given
        return self.constant(given, np.float32 if np.asarray(given).dtype.kind == "f" else None)

    def extent(self, x: str, axis: int) -> str:
        return self.op("Gather", self.op("Shape", x), axis)

    def shape(self, *extents) -> str:
        return self.op("Concat", *(self.op("Unsqueeze", e, [0]) for e in extents), axis=0)

    def real(self, x: str) -> str:
        return self.op("Cast", x, to=onnx.TensorProto.FLOAT)

    def whole(self, x: str) -> str:
        return self.op("Cast", x, to=onnx.TensorProto.INT64)


@pytest.fixture
def g() -> OpenGraph:
    return OpenGraph()


def each(**choices) -> list[dict]:
    return [
        dict(zip(choices, sizes, strict=True)) for sizes in itertools.product(*choices.values())
    ]


def check(tw, g: OpenGraph, sizes: list[dict], *flags):
    model = g.unchecked_model()
    package = tw.compile(tw.save(model), *flags)
    for size in sizes:
        print(size)
        inputs = g.at(**size)
        assert_close(tw.run(package, inputs), onnx_runtime(model, inputs))
    return package


def assert_refuses(tw, package, inputs: dict, *mentions):
    result = tw.attempt("run", package, "--inputs", tw.save_inputs(inputs), "-o", "outputs.npz")
    assert_error(result, BAD_INPUT, *mentions)


IMAGES = [
    {"n": n, "h": h, "w": w}
    for n, h, w in [(1, 1, 1), (2, 2, 3), (1, 7, 12), (3, 16, 5), (1, 13, 37)]
]


def test_a_run_decides_what_broadcasts(tw, g):
    x, y, z = g.open("a", 3), g.open("b", 1), g.open("c", "d")
    total = g.op("Add", x, y, name="sum")
    for _ in range(30):
        total = g.op("Add", g.op("Mul", g.op("Tanh", total), z), y)
    g.output(total)
    sizes = [(5, 5, 5, 3), (1, 7, 1, 3), (7, 1, 7, 1), (1, 1, 2, 1), (0, 1, 1, 3), (1, 0, 0, 1)]
    package = check(tw, g, [dict(zip("abcd", size, strict=True)) for size in sizes])
    assert_refuses(tw, package, g.at(a=2, b=3, c=1, d=1), "'sum'", "2 and 3 do not broadcast")


def test_products(tw, g):
    x, y = g.open("b", "m", "k", named=False), g.open("c", "k", "n", named=False)
    g.output(g.op("MatMul", x, y, name="product"), g.op("Einsum", x, x, equation="bik,bjk->ij"))
    sizes = [(1, 1, 1, 1, 1), (2, 2, 7, 13, 19), (1, 3, 5, 4, 2), (3, 1, 17, 1, 33)]
    package = check(tw, g, [dict(zip("bcmkn", size, strict=True)) for size in sizes])
    inputs = {x: g.random(1, 2, 3), y: g.random(1, 4, 5)}
    assert_refuses(tw, package, inputs, "'product'", "dimension 1 is 4")


def test_reductions(tw, g):
    x = g.open("n", 4, "t")
    for operator in ["ReduceMean", "ReduceMax", "ReduceLogSumExp"]:
        g.output(g.op(operator, x, [0, 2]))
    g.output(g.op("Softmax", x), g.op("ArgMax", x, axis=2), g.op("CumSum", x, 2))
    g.output(g.op("CumSum", x, 2, reverse=1, exclusive=1), g.op("Trilu", x))
    g.output(g.op("InstanceNormalization", x, g.weight(4), g.weight(4)))
    check(tw, g, each(n=[1, 3], t=[1, 31, 131]))


def test_norms_of_large_images_and_long_windows(tw, g):
    image = g.conv(g.open("n", 2, "h", "w"), 6, 2, 1, 1)
    g.output(g.op("InstanceNormalization", image, g.weight(6), g.weight(6)))
    groups = g.op("Reshape", image, [0, 3, -1])
    groups = g.op("InstanceNormalization", groups, g.weight(3), g.weight(3))
    g.output(g.op("Reshape", groups, g.op("Shape", image)))
    sound = g.conv(g.open("n", 2, "t"), 32, 2, 40, pads=[20, 20])
    g.output(g.op("InstanceNormalization", sound, g.weight(32), g.weight(32)))
    sizes = [(1, 3, 5, 7), (2, 33, 29, 511), (1, 2, 600, 1300)]
    typical = ["--typical", "h=32", "--typical", "w=32", "--typical", "t=1000"]
    check(tw, g, [dict(zip("nhwt", size, strict=True)) for size in sizes], *typical)


def test_slices(tw, g):
    x, y = g.open("n", 2), g.open("m")
    ends = [(1, END, 1), (0, -1, 1), (-1, END, 1), (-3, -1, 1), (2, 5, 1), (1, END, 3)]
    for start, end, step in [*ends, (-1, -END, -1), (4, 0, -2)]:
        g.output(g.op("Slice", x, [start], [end], [0], [step]))
    m = g.op("Shape", y)
    g.output(g.op("Slice", x, g.op("Neg", m), [END]), g.op("Slice", x, [0], m))
    g.output(g.op("Slice", g.weight(6), g.op("Sub", m, [2]), g.op("Shape", x, end=1)))
    check(tw, g, each(n=[0, 1, 2, 7], m=[0, 1, 3, 9]))


def test_joins_and_pads(tw, g):
    x, y = g.open("n", "a"), g.open("n", "b", named=False)
    both = g.op("Concat", x, y, x, axis=1)
    g.output(both, g.op("Tile", x, [2, 3]), g.op("Tile", g.weight(2, 3), g.op("Shape", y)))
    g.output(
        *g.ops("Split", 2, both, g.shape(g.extent(y, 1), g.op("Mul", g.extent(x, 1), 2)), axis=1)
    )
    g.output(g.op("Pad", x, [1, -1, 0, 2]), g.op("Pad", x, g.shape(0, g.extent(y, 1), 0, 1), 2.0))
    for mode in ["reflect", "edge", "wrap"]:
        g.output(g.op("Pad", x, [0, 1, 0, 2], mode=mode))
    check(tw, g, each(n=[1, 2], a=[3, 11], b=[0, 1, 5]))


def test_shape_arithmetic(tw, g):
    x = g.open("n", 6, "t")
    n, c, t = (g.extent(x, axis) for axis in range(3))
    g.output(g.op("Shape", x), g.op("Size", x), g.op("Div", x, g.op("Sqrt", g.real(c))))
    g.output(g.op("Reshape", x, [0, 2, -1]), g.op("Reshape", x, g.shape(g.op("Mul", n, t), -1)))
    g.output(g.op("Range", 2, t, 3), g.op("Range", g.real(t), 0.0, -1.0))
    half = g.whole(g.op("Ceil", g.op("Mul", g.real(t), 0.5)))
    rest = g.op("Mod", g.op("Sub", 4, g.op("Mod", t, 4)), 4)
    g.output(g.op("ConstantOfShape", g.shape(half, rest, g.op("Min", n, t))))
    wanted = g.shape(n, -1, t)
    g.output(g.op("Expand", g.weight(3, 1), g.op("Where", g.op("Equal", wanted, -1), 1, wanted)))
    g.output(g.op("Reshape", x, g.op("ReduceProd", g.op("Shape", x))))
    check(tw, g, each(n=[1, 3], t=[1, 4, 13]))


def test_lookups(tw, g):
    x, ids = g.open("n", "t", 3), g.open("n", "m", below=2)
    g.output(g.op("Gather", x, ids, axis=1), g.op("Gather", g.weight(2, 5), ids))
    g.output(g.op("Gather", x, -1, axis=1), g.op("Gather", x, [1, -2], axis=1, name="ends"))
    g.output(g.op("GatherND", x, g.op("Unsqueeze", ids, [2]), batch_dims=1))
    spread = g.op("Tile", g.op("Unsqueeze", ids, [2]), [1, 1, 3])
    picked = g.op("GatherElements", x, spread, axis=1)
    g.output(picked, g.op("ScatterElements", x, spread, picked, axis=1, reduction="add"))
    rows = g.op("Unsqueeze", g.op("Range", 0, g.extent(x, 0), 2), [1])
    g.output(g.op("ScatterND", x, rows, g.op("Neg", g.op("GatherND", x, rows))))
    package = check(tw, g, each(n=[1, 3], t=[2, 7], m=[1, 5]))
    assert_refuses(tw, package, g.at(n=1, t=1, m=1), "'ends'", "out of range")


def test_windows(tw, g):
    x = g.open("n", "3", "h", "w", named=False)
    g.output(g.conv(x, 4, 3, 3, 3, pads=[1] * 4, strides=[2, 1]))
    g.output(g.conv(x, 3, 1, 3, 4, auto_pad="SAME_UPPER", strides=[2, 3], group=3))
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
    g.output(g.op("MaxPool", x, ceil_mode=1, **window), g.op("GlobalAveragePool", x))
    g.output(
        g.op("AveragePool", x, **window), g.op("AveragePool", x, count_include_pad=1, **window)
    )
    g.output(g.op("ConvTranspose", x, g.weight(3, 2, 2, 2), strides=[2, 2]))
    g.output(g.op("ConvTranspose", x, g.weight(3, 2, 3, 3), **window))
    check(tw, g, IMAGES)


def test_windows_must_fit(tw, g):
    x = g.open(1, 2, "t")
    for layer in range(3):
        x = g.conv(x, 2, 2, 3, strides=[1 + layer % 2], name=f"layer{layer}")
    g.output(x)
    package = check(tw, g, each(t=[9, 10, 23]))
    assert_refuses(tw, package, g.at(t=8), "'layer2'", "at least 3, but has 2")


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("coordinates", ["half_pixel", "asymmetric", "align_corners"])
def test_resize(tw, g, mode, coordinates):
    x, like = g.open("n", 2, "h", "w"), g.open("a", "b")
    method = {"mode": mode, "coordinate_transformation_mode": coordinates}
    method |= {"nearest_mode": "floor"} if coordinates == "asymmetric" else {}
    sizes = g.op("Concat", g.op("Shape", x, end=2), g.op("Shape", like), axis=0)
    g.output(g.op("Resize", x, "", "", sizes, **method))
    g.output(g.op("Resize", x, "", [1.0, 1.0, 2.0, 1.5], **method))
    model = tw.save(g.unchecked_model())
    package = tw.compile(model)
    # ONNX Runtime rounds differently at a pixel's edge, so fixed shapes are the reference.
    for size in [
        {"n": 2, "h": 14, "w": 6, "a": 18, "b": 1},
        {"n": 1, "h": 1, "w": 9, "a": 3, "b": 6},
    ]:
        flags = [word for name in size for word in ("--dim", f"{name}={size[name]}")]
        inputs = g.at(**size)
        expected = tw.run(tw.compile(model, *flags, name="fixed.twp"), inputs)
        for name, found in tw.run(package, inputs).items():
            np.testing.assert_allclose(found, expected[name], atol=1e-5)


def test_skip_connections_need_even_sides(tw, g):
    levels = [g.open("n", 2, "h", "w")]
    for _ in range(3):
        levels.append(g.op("MaxPool", levels[-1], kernel_shape=[2, 2], strides=[2, 2]))
    y = levels.pop()
    for skip in reversed(levels):
        y = g.op("Concat", skip, g.op("Resize", y, "", [1.0, 1.0, 2.0, 2.0]), axis=1)
    g.output(g.op("SpaceToDepth", y, blocksize=2))
    package = check(tw, g, each(n=[1], h=[8, 24], w=[8, 40]))
    assert_refuses(tw, package, g.at(n=1, h=12, w=8), "Concat", "3 and 2")
    model = tw.save(g.unchecked_model())
    tw.fails("compile", model, "--typical", "h=12", "-o", "out.twp", mentions=["Concat", "h=12"])


def test_typical_extents_shrink_to_fit(tw, g):
    g.output(g.op("Reshape", g.open("a", "b", "c"), [2, 13]))
    check(tw, g, [{"a": 13, "b": 1, "c": 2}])


def test_typical_extents_shrink_where_every_pixel_meets_every_other(tw, g):
    pixels = g.op("Reshape", g.open(1, 2, "h", "w"), [2, -1])
    g.output(g.op("MatMul", g.op("Transpose", pixels), pixels))
    package = check(tw, g, each(h=[3], w=[5]))
    assert tw.json("inspect", package)["inputs"][0]["typical_shape"] == [1, 2, 56, 56]


@pytest.mark.parametrize("operator", ["ReduceMean", "ReduceMax"])
def test_a_tensor_that_is_never_stored_is_limited_too(tw, g, operator):
    pairs = g.op("Add", g.open("n", 1), g.open(1, "m"), name="pairs")
    g.output(g.op(operator, g.op("Reshape", pairs, [-1])))
    package = check(tw, g, each(n=[5], m=[7]))
    assert_refuses(tw, package, g.at(n=50_000, m=50_000), "'pairs'", "2500000000 elements")


def test_lengths_computed_in_floats(tw, g):
    x = g.open("n")
    n = g.real(g.extent(x, 0))
    lengths = [
        g.op("Floor", g.op("Add", g.op("Div", g.op("Sub", n, 1.0), 3.0), 1.0)),
        g.op("Add", g.op("Div", n, 160.0), 1.0),
        g.op("Round", g.op("Mul", n, 0.5)),
        g.op("Round", g.op("Mul", n, 0.75)),
    ]
    for length in lengths:
        g.output(g.op("Slice", x, [0], g.shape(g.whole(length))))
    g.output(g.op("Range", 0.0, n, 0.75), g.op("Range", n, 0.0, -0.5))
    check(tw, g, each(n=[1, 2, 3, 4, 5, 6, 7, 159, 160]))


def test_padding_to_whole_blocks(tw, g):
    x = g.open("n", "t")
    missing = g.op("Mod", g.op("Sub", 7, g.op("Mod", g.extent(x, 1), 7)), 7)
    padded = g.op("Pad", x, g.shape(0, 0, 0, missing))
    blocks = g.op("Reshape", padded, g.shape(0, g.op("Div", g.extent(padded, 1), 7), 7))
    flat = g.op("Flatten", g.op("Softmax", blocks))
    g.output(g.op("Add", x, g.op("Slice", flat, [0, 0], g.op("Shape", x))))
    check(tw, g, each(n=[2], t=[1, 7, 23]))


def test_decoder_with_a_cache(tw, g):
    x, past = g.open("b", "n", 8), g.open("b", 2, "past", 4)
    mask = g.open("b", "past + n")
    start, count = g.extent(past, 2), g.extent(x, 1)
    end = g.op("Add", start, count)
    x = g.op("Add", x, g.op("Slice", g.weight(20, 8), g.shape(start), g.shape(end)))
    q = g.op("Transpose", g.op("Reshape", x, g.shape(-1, count, 2, 4)), perm=[0, 2, 1, 3])
    keys = g.op("Concat", past, q, axis=2)
    scores = g.op("MatMul", q, g.op("Transpose", keys, perm=[0, 1, 3, 2]))
    causal = g.op("Slice", np.tril(np.ones((20, 20), bool)), g.shape(start, 0), g.shape(end, end))
    scores = g.op("Add", g.op("Where", causal, scores, -1e9), g.op("Unsqueeze", mask, [1, 2]))
    g.output(g.op("MatMul", g.op("Softmax", scores), keys), keys)
    check(tw, g, each(b=[1, 2], n=[1, 5], past=[0, 1, 13]))


def test_attention(tw):
    g = OpenGraph(opset=23)
    q, k, past = g.open("b", 4, "n", 8), g.open("b", 2, "n", 8), g.open("b", 2, "past", 8)
    q = g.op("RotaryEmbedding", q, g.weight(9, 4), g.weight(9, 4), g.open("b", "n", below=9))
    g.output(*g.ops("Attention", 3, q, k, k, g.open("n", "past + n"), past, past))
    check(tw, g, each(b=[1, 2], n=[1, 5], past=[1, 13]))


def test_a_dimension_without_a_name_is_known_by_its_place(tw, g):
    g.output(g.op("Det", g.open("n", "t", 3, named=False), name="volume"))
    mentions = ["'volume'", "must be fixed when compiling", "--dim input0:1=N"]
    tw.fails("compile", tw.save(g.unchecked_model()), "-o", "out.twp", mentions=mentions)
    check(tw, g, each(n=[1, 3], t=[3]), "--dim", "input0:1=3")


def test_mlir(tw, g):
    source = tw.folder / "model.mlir"
    source.write_text("""
      func.func @main(%x: tensor<?x?xf32>, %y: tensor<?x4xf32>) -> tensor<?xf32> {
        %c0 = arith.constant 0 : index
        %c2 = arith.constant 2 : index
        %zero = arith.constant 0.0 : f32
        %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
        %empty = tensor.empty(%rows) : tensor<?x4xf32>
        %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x4xf32>) -> tensor<?x4xf32>
        %product = linalg.matmul ins(%x, %y : tensor<?x?xf32>, tensor<?x4xf32>)
            outs(%start : tensor<?x4xf32>) -> tensor<?x4xf32>
        %half = arith.floordivsi %rows, %c2 : index
        %part = tensor.extract_slice %product[%half, 0] [%half, 4] [1, 1]
            : tensor<?x4xf32> to tensor<?x4xf32>
        %flat = tensor.collapse_shape %part [[0, 1]] : tensor<?x4xf32> into tensor<?xf32>
        return %flat : tensor<?xf32>
      }""")
    package = tw.compile(source)
    for rows, depth in [(1, 1), (2, 0), (7, 5), (16, 33)]:
        x, y = g.random(rows, depth), g.random(depth, 4)
        found = tw.run(package, {"input0": x, "input1": y})["output0"]
        np.testing.assert_allclose(found, (x @ y)[rows // 2 : rows // 2 * 2].ravel(), atol=1e-4)
