"""A model past a limit gets an error that names it, and one below it compiles."""

import numpy as np
import pytest

from graphs import parse_model
from reference import assert_close

FUNCTION = '<domain: "local", opset_import: ["": 20, "local": 1]> '


def assert_refused(tw, text: str, *mentions):
    tw.fails("compile", tw.save(parse_model(text)), "-o", "out.twp", mentions=mentions)


def functions(depth: int, body: str) -> str:
    """Each function's `body` calls the next as `NEXT`, and the last negates."""
    text = "main (float[4] x) => (y) { y = local.F1 (x) }"
    for level in range(1, depth):
        text += (
            f"{FUNCTION} F{level} (x) => (y) {{ {body.replace('NEXT', f'local.F{level + 1}')} }}"
        )
    return text + f"{FUNCTION} F{depth} (x) => (y) {{ y = Neg (x) }}"


def loop(trips: int, body: str) -> str:
    return f"""main (float[4] x) => (y) <int64 n = {{{trips}}}, bool yes = {{1}}> {{
        y = Loop (n, yes, x) <body = b (i, c, v) => (c, w) {{ {body} }}> }}"""


def test_nodes_after_inlining(tw):
    assert_refused(tw, functions(50, "t = NEXT (x)  y = NEXT (t)"), "limit of 200000 nodes")


def test_nodes_after_unrolling(tw):
    inner = "w = Identity (v)"
    for _ in range(3):
        inner = f"w = Loop (n, yes, v) <body = e (i, c, v) => (c, w) {{ {inner} }}>"
    assert_refused(tw, loop(32, inner), "limit of 200000 nodes")


def test_nested_functions(tw):
    tw.compile(tw.save(parse_model(functions(64, "y = NEXT (x)"))))
    assert_refused(tw, functions(65, "y = NEXT (x)"), "limit of 64 levels")


def test_nested_subgraphs(tw):
    model = parse_model("""main (float[4] x) => (y) <bool yes = {1}> {
        y = If (yes) <then_branch = a () => (y) {}, else_branch = b () => (x) {}> }""")
    template = model.graph.node[0].SerializeToString()
    graph = model.graph.node[0].attribute[0].g
    for _ in range(70):
        node = graph.node.add()
        node.MergeFromString(template)
        graph = node.attribute[0].g
    (tw.folder / "model.onnx").write_bytes(model.SerializeToString())
    tw.fails("compile", "model.onnx", "-o", "out.twp", mentions=["limit of 64 levels"])


@pytest.mark.parametrize("target", ["generic-cpu", "generic-gpu", "host"])
def test_code_of_wide_windows_and_many_borders_is_small(tw, g, target):
    g.output(g.op("MaxPool", g.input(1, 4, 256, 256), kernel_shape=[61, 61], pads=[30] * 4))
    g.output(g.op("AveragePool", g.input(1, 2, 20, 20, 20), kernel_shape=[7] * 3, pads=[3] * 6))
    g.output(g.op("Pad", g.input(*[3] * 9), g.constant([1] * 18)))
    tw.wrapper = ["prlimit", f"--data={2 << 30}"]
    assert tw.check(g, "--target", target).stat().st_size < 2_000_000


def test_costly_work_on_constants_is_left_to_the_device(tw, g):
    g.output(g.op("MatMul", g.weight(1000, 1000), g.weight(1000, 1000)))
    g.output(*g.ops("TopK", 2, g.constant(g.random(500_000)), g.constant([1000])))
    kernels = tw.json("inspect", tw.check(g, "--target", "host"))["kernels"]
    assert "contract 1000x1000 over 1000" in [kernel["summary"] for kernel in kernels]


def test_low_rank_update_of_a_weight_is_still_folded(tw, g):
    update = g.op("MatMul", g.weight(700, 64), g.weight(64, 700))
    g.output(g.op("MatMul", g.input(3, 700), g.op("Add", g.weight(700, 700), update)))
    assert tw.json("inspect", tw.check(g))["launches"] == 1


def test_shape_may_depend_on_costly_work(tw, g):
    _, order = g.ops("TopK", 2, g.constant(np.arange(40_000.0)[::-1] % 39_998), g.constant([1]))
    g.output(g.op("Expand", g.input(1), order))
    tw.check(g)


def test_recursion(tw):
    assert_refused(tw, functions(3, "y = local.F1 (x)"), "F1", "calls itself")


def test_long_loop_is_not_unrolled(tw):
    package = tw.compile(tw.save(parse_model(loop(10_001, "w = Neg (v)"))))
    assert tw.json("inspect", package)["steps"] < 5
    assert tw.run(package, {"x": np.float32([1, 2, 3, 4])})["y"].tolist() == [-1, -2, -3, -4]


def test_long_axis_taken_apart(tw):
    nodes = "s = SplitToSequence (x)  y = SequenceLength (s)"
    assert_refused(tw, f"main (float[1000000000] x) => (y) {{ {nodes} }}", "limit", "10000")


def test_rank(tw):
    assert_refused(tw, f"main (float{[1] * 17} x) => (y) {{ y = Neg (x) }}", "limit is 16")


def test_elements(tw):
    assert_refused(tw, "main (float[65536,32768] x) => (y) { y = Neg (x) }", "2147483647 elements")


@pytest.mark.parametrize("shape", ["ReduceMax (huge)", "Identity (huge)"])
def test_folded_constant(tw, shape):
    text = f"""main (float[4] x) => (y) <int64[1] size = {{2000000000}}, int64[1] four = {{4}}> {{
        huge = Expand (four, size)  shape = {shape}  y = Reshape (x, shape) }}"""
    assert_refused(tw, text, "Reshape", "limits", "536870912")


def test_long_chain_of_constants(tw):
    adds = " ".join(f"t{n + 1} = Add (t{n}, one)" for n in range(4))
    model = parse_model(f"""
        main (float[40000] x) => (y)
        <int64 n = {{10000}}, int64[1] zero = {{0}}, int64 one = {{1}}> {{
            shape = Loop (n, "", zero) <body = b (i, c, t0) => (c, t4) {{ {adds} }}>
            y = Reshape (x, shape)
        }}""")
    tw.compile(tw.save(model))


@pytest.mark.full
@pytest.mark.parametrize(
    "body", ["t = Neg (v)  w = Neg (t)", "t = Transpose (v)  w = Transpose (t)"]
)
def test_long_chain_on_the_device(tw, body):
    x = np.arange(4, dtype=np.float32).reshape(2, 2)
    model = parse_model(loop(10_000, body).replace("[4]", "[2,2]"))
    assert_close(tw.run(tw.compile(tw.save(model)), {"x": x}), {"y": x})


@pytest.mark.parametrize(
    ("before", "after", "limit"), [(4, 700_000_000, "16777216"), (1_000_000, 1, "4096")]
)
def test_tables_of_a_resize(tw, before, after, limit):
    text = f"""main (float[{before}] x) => (y) <int64[1] sizes = {{{after}}}> {{
        y = Resize <mode = "linear", antialias = 1> (x, "", "", sizes) }}"""
    assert_refused(tw, text, "Resize", f"limit of {limit}")
