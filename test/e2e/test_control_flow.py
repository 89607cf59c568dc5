"""Functions, If, Loop, Scan and sequences, settled when compiling or at run time."""

import numpy as np
import pytest

from flows import FLOWS
from graphs import parse_model
from reference import assert_close, onnx_runtime

X = {"x": np.linspace(-2, 3, 12, dtype=np.float32).reshape(3, 4)}


def check(tw, text: str, inputs=X):
    model = parse_model(text)
    package = tw.compile(tw.save(model))
    assert_close(tw.run(package, inputs), onnx_runtime(model, inputs))


def test_functions(tw):
    model = parse_model("""
        main (float[3,4] x) => (float[3,4] given, float[3,4] default, float[3,4] other) {
            given = local.Outer <slope = 0.5, shift = float[4] {1, 2, 3, 4}> (x)
            default = local.Outer <shift = float[1] {-1}> (x)
            other = local.Leak:negated (x)
        }
        <domain: "local", opset_import: ["": 20, "local": 1]>
        Outer <shift, slope: float = 0.25> (x) => (y) {
            offset = Constant <value: tensor = @shift> ()
            moved = Add (x, offset)
            y = local.Leak <alpha: float = @slope> (moved)
        }
        <domain: "local", opset_import: ["": 20]>
        Leak <alpha, gain> (x, low) => (y) {
            yes = Constant <value = bool {1}> ()
            leaked = If (yes) <
                then_branch = a () => (z) { z = LeakyRelu <alpha: float = @alpha> (x) },
                else_branch = b () => (z) { z = Identity (x) }>
            clipped = Clip (leaked, low)
            y = Elu <alpha: float = @gain> (clipped)
        }
        <domain: "local", overload: "negated", opset_import: ["": 20]>
        Leak (x) => (y) { y = Neg (x) }
    """)

    def outer(moved, slope):
        return np.where(moved < 0, np.expm1(moved * slope), moved)

    x = X["x"]
    expected = {
        "given": outer(x + np.float32([1, 2, 3, 4]), 0.5),
        "default": outer(x - 1, 0.25),
        "other": -x,
    }
    assert_close(tw.run(tw.compile(tw.save(model)), X), expected)


def test_if_takes_one_branch_and_ignores_the_other(tw):
    model = tw.save(
        parse_model("""
        main (float[n,4] x) => (float[n,4] y) <int64 twelve = {12}> {
            negated = Neg (x)
            size = Size (x)
            full = Equal (size, twelve)
            y = If (full) <
                then_branch = a () => (negated) {},
                else_branch = b () => (z) { t = local.Foo (x)  z = local.Bar (t) }>
        }""")
    )
    assert_close(tw.run(tw.compile(model, "--dim", "n=3"), X), {"y": -X["x"]})
    tw.fails("compile", model, "--dim", "n=2", "-o", "out.twp", mentions=["Foo", "Bar"])


def test_loops(tw):
    check(
        tw,
        """
        main (float[3,4] x) => (float[4] total, float[3,4] steps, float[3,4] grown, float[0,4] none)
        <int64 zero = {0}, int64 two = {2}, int64 three = {3}, bool yes = {1},
         int64 endless = {9223372036854775807}, float[4] start = {1, 2, 3, 4}> {
            captured = Tanh (x)
            total, steps = Loop (three, "", start) <body = outer (int64 i, bool c, float[4] sum)
                    => (bool d, float[4] next, float[4] step) {
                d = Identity (c)
                row = Gather (captured, i)
                next = Loop (two, yes, sum) <body = inner (int64 j, bool e, float[4] s)
                        => (bool f, float[4] t) <float half = {0.5}> {
                    f = Identity (e)
                    scaled = Mul (s, half)
                    t = Add (scaled, row)
                }>
                step = Neg (next)
            }>
            grown = Loop (endless, yes, x) <body = until (int64 i, bool c, float[3,4] v)
                    => (bool d, float[3,4] w) {
                d = Less (i, two)
                w = Add (v, v)
            }>
            none = Loop (zero, yes) <body = never (int64 i, bool c) => (bool d, float[4] w) {
                d = Identity (c)
                w = Neg (start)
            }>
        }""",
    )


def test_scan_along_other_axes_and_backwards(tw):
    check(
        tw,
        """
        main (float[3,4] x) => (float[3] last, float[4,3] sums, float[3,4] products)
        <float[3] start = {1, 2, 3}> {
            other = Transpose (x)
            last, sums, products = Scan (start, x, other) <
                num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [0, 1],
                scan_output_axes = [0, -1], scan_output_directions = [0, 1],
                body = step (float[3] s, float[3] a, float[3] b)
                        => (float[3] next, float[3] sum, float[3] product) {
                    next = Add (s, a)
                    sum = Identity (next)
                    product = Mul (next, b)
                }>
        }""",
    )


def test_sequences(tw):
    check(
        tw,
        """
        main (float[3,4] x) => (float[3,4] stacked, float[3,1] last, int64 n, float[3,8] joined)
        <int64 one = {1}, int64 back = {-1}, int64 three = {3}, int64[2] sizes = {1, 3}> {
            columns = SplitToSequence <axis = 1, keepdims = 0> (x)
            moved = SequenceAt (columns, one)
            fewer = SequenceErase (columns, one)
            shuffled = SequenceInsert (fewer, moved, back)
            stacked = ConcatFromSequence <axis = -1, new_axis = 1> (shuffled)
            uneven = SplitToSequence <axis = 1> (x, three)
            last = SequenceAt (uneven, back)
            pair = SequenceConstruct (x, x)
            n = SequenceLength (pair)
            parts = SplitToSequence <axis = 1> (x, sizes)
            empty = SequenceEmpty ()
            all = Loop (n, "", empty) <body = b (int64 i, bool c, seq(float[3,?]) s)
                    => (bool d, seq(float[3,?]) t) {
                d = Identity (c)
                part = SequenceAt (parts, i)
                twice = Concat <axis = 1> (part, part)
                t = SequenceInsert (s, twice)
            }>
            joined = ConcatFromSequence <axis = 1> (all)
        }""",
    )


def test_selection_by_a_constant(tw):
    check(
        tw,
        """
        main (float[3,4] x) => (int64[2,3] at, float[3,2] kept, float[2] flat)
        <float[2,3] mask = {0, 2, 0, -1, 0, 0.5}, bool[3] keep = {1, 0, 1}> {
            at = NonZero (mask)
            kept = Compress <axis = -1> (x, keep)
            flat = Compress (x, keep)
        }""",
    )


def test_report_covers_subgraphs_and_functions(tw):
    model = parse_model("""
        main (float[4] x, bool c) => (float[4] y) {
            t = local.Wrapper (x)
            y = If (c) <then_branch = a () => (z) { z = local.Bar (t) },
                        else_branch = b () => (z) { z = local.Baz (t) }>
        }
        <domain: "local", opset_import: ["local": 1]>
        Wrapper (x) => (y) { y = local.Foo (x) }
        <domain: "local", opset_import: ["local": 1]>
        Uncalled (x) => (y) { y = local.Unused (x) }
    """)
    error = tw.fails("compile", tw.save(model), "-o", "out.twp", mentions=["Foo", "Bar", "Baz"])
    assert "Unused" not in error


@pytest.mark.parametrize("flow", FLOWS)
def test_course_that_a_run_decides(tw, driver, flow):
    text, feeds = flow()
    model = parse_model(text)
    package = tw.compile(tw.save(model))
    for feed in feeds:
        assert_close(tw.run(package, feed), onnx_runtime(model, feed))


def test_frozen_condition_leaves_no_stage(tw):
    model = tw.save(
        parse_model("""
        main (float[3,4] x, bool skip) => (float[3,4] y) {
            go = Not (skip)
            y = If (go) <then_branch = a () => (z) { z = Neg (x) }, else_branch = b () => (x) {}>
        }""")
    )
    np.save(tw.folder / "no.npy", False)
    package = tw.compile(model, "--const", "skip=no.npy")
    assert_close(tw.run(package, X), {"y": -X["x"]})
    assert tw.json("inspect", package)["stages"] == 0


def test_only_the_branch_that_is_taken_can_fail(tw):
    model = parse_model("""
        main (float[3,4] x, int64 index, int64 way) => (float[?,?] y)
        <int64 zero = {0}, int64 one = {1}, int64[2] shape = {5, 5}, int64[1] first = {0}> {
            indexes = Equal (way, one)
            fine = Equal (way, zero)
            y = If (fine) <then_branch = a () => (z) { z = Neg (x) },
                else_branch = b () => (z) {
                    z = If (indexes) <
                        then_branch = c () => (w) {
                            at = Unsqueeze (index, first)  w = Gather (x, at) },
                        else_branch = d () => (w) { [culprit] w = Reshape (x, shape) }>
                }>
        }""")
    package = tw.compile(tw.save(model))
    feed = X | {"index": np.array(99)}
    assert_close(tw.run(package, feed | {"way": np.array(0)}), {"y": -X["x"]})
    for way, mention in [(1, "out of range"), (2, "culprit")]:
        inputs = tw.save_inputs(feed | {"way": np.array(way)})
        tw.fails("run", package, "--inputs", inputs, "-o", "out.npz", mentions=[mention])


def test_endless_loop_still_compiles(tw):
    model = parse_model("""
        main (float[4] x) => (float[4] y) <bool yes = {1}> {
            y = Loop ("", yes, x) <body = b (i, c, v) => (c, w) { w = Sin (v) }>
        }""")
    result = tw("compile", tw.save(model), "-o", "model.twp", "--target", "host")
    assert "a loop runs too long" in result.stderr


@pytest.mark.parametrize("operator", ["RNN", "GRU", "LSTM"])
def test_recurrence_of_any_length(tw, g, operator):
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[operator]
    x = g.input(37, 3, 5, declared=["length", "batch", 5])
    lengths = g.input_of(np.int32([37, 1, 20]), declared=["batch"])
    for direction, count in [("bidirectional", 2), ("reverse", 1)]:
        weights = [g.weight(count, 6 * gates, depth) for depth in (5, 6)]
        weights += [g.weight(count, 12 * gates)]
        options = {"hidden_size": 6, "direction": direction}
        g.output(*g.ops(operator, 2, x, *weights, *[lengths][: count - 1], **options))
    package = tw.check(g)
    feed = {x: g.random(1, 2, 5), lengths: np.int32([1, 1])}
    assert_close(tw.run(package, feed), onnx_runtime(g.model(), feed))
    assert tw.json("inspect", package)["steps"] < 40


def test_stop_at(tw):
    text = "main (float[3,4] x) => (y) { s = Neg (x)  t = Relu (s)  y = local.Foo (t) }"
    model = tw.save(parse_model(text))
    package = tw.compile(model, "--stop-at", "t", "--stop-at", "s")
    assert_close(tw.run(package, X), {"t": np.maximum(-X["x"], 0), "s": -X["x"]})
    tw.fails("compile", model, "--stop-at", "typo", "-o", "out.twp", mentions=["--stop-at", "typo"])


@pytest.mark.parametrize(
    ("nodes", "mention"),
    [
        ("y = SequenceConstruct (x)", "not a tensor"),
        ("s = SequenceConstruct (x)  y = Relu (s)", "found a sequence"),
        ("s = SequenceEmpty ()  y = SequenceAt (s, one)", "out of range"),
        ("s = SequenceEmpty ()  y = ConcatFromSequence <axis = 0> (s)", "empty"),
        ('y = Loop (one, "", x) <body = b (i, c) => (c, x) {}>', "3 inputs"),
        ('y = Loop (one, "", x) <body = b (i, c, v) => (c) {}>', "1 outputs too few"),
        ("y = Scan (x) <num_scan_inputs = 2, body = b (v) => (v) {}>", "2 of 1"),
        ("y = If (one)", "then_branch"),
    ],
)
def test_malformed_structure(tw, nodes, mention):
    model = parse_model(f"main (float[4] x) => (y) <int64 one = {{1}}> {{ {nodes} }}")
    tw.fails("compile", tw.save(model), "-o", "out.twp", mentions=[mention])
