"""Models whose course a run decides, each with inputs that take it different ways."""

import numpy as np

RANDOM = np.random.default_rng(0)


def floats(*shape) -> np.ndarray:
    return RANDOM.standard_normal(shape, np.float32)


def branches():
    """Results of two lengths; a weight, an input and a shape that only one branch may use."""
    text = """
        main (float[n,4] x, float[m,4] other, bool joins) => (float[?,4] y, float[n,4] same)
        <float16[4] w = {15360, 16384, 16896, 17408}> {
            outer = Tanh (x)
            both, kept = If (joins) <
                then_branch = a () => (float[?,4] z, float[n,4] s) {
                    wide = Cast <to = 1> (w)
                    scaled = Mul (other, wide)
                    z = Concat <axis = 0> (outer, scaled)
                    s = Identity (outer)
                },
                else_branch = b () => (float[?,4] z, float[n,4] s) {
                    same_rows = Sum (x, x)
                    z = Neg (same_rows)
                    s = Identity (x)
                }>
            after = Cast <to = 1> (w)
            y = Add (both, after)
            same = Add (kept, outer)
        }"""
    sizes = [(3, 5, True), (3, 5, False), (70, 0, True), (0, 2, False)]
    return text, [
        {"x": floats(n, 4), "other": floats(m, 4), "joins": np.array(joins)}
        for n, m, joins in sizes
    ]


def branch_on_a_shape():
    """As PyTorch squeezes an axis that may not be 1: the ranks differ until a later node."""
    text = """
        main (float[2,n] x) => (float[?] y)
        <int64[1] axis = {1}, int64[1] flat = {-1}, int64[1] one = {1}> {
            width = Shape <start = 1> (x)
            single = Equal (width, one)
            squeezed = If (single) <
                then_branch = a () => (z) { z = Squeeze (x, axis) },
                else_branch = b () => (z) { z = Exp (x) }>
            y = Reshape (squeezed, flat)
        }"""
    return text, [{"x": floats(2, n)} for n in (1, 5)]


def loop_with_no_condition_of_its_own():
    """The body's still ends it, as in ONNX Runtime."""
    text = """
        main (float[3] x) => (float[3] y) <int64 ten = {10}, float one = {1}, float five = {5}> {
            y = Loop (ten, "", x) <body = b (int64 i, bool c, float[3] v) => (bool d, float[3] w) {
                w = Add (v, one)
                most = ReduceMax <keepdims = 0> (w)
                d = Less (most, five)
            }>
        }"""
    return text, [{"x": floats(3) + shift} for shift in (0, -20)]


def range_of_floats():
    """In f32, the first two quotients round down to 3."""
    text = "main (float a, float b, float step) => (float[?] y) { y = Range (a, b, step) }"
    ranges = [(0, 0.3, 0.1), (0, -0.6, -0.2), (0, 3, 0.5), (0, 0.7, 0.1), (1, 0, 0.1), (2, 9, 0.3)]
    names = ("a", "b", "step")
    return text, [
        {n: np.array(v, np.float32) for n, v in zip(names, r, strict=True)} for r in ranges
    ]


def loop_until_small():
    """It carries a value that grows and two that change places, and collects a third."""
    text = """
        main (float[3] x, int64 most) => (float[?] grown, float[3] a, float[3] b, float[?,3] all)
        <float half = {0.5}, float small = {0.01}, bool yes = {1}> {
            start = Cos (x)
            grown, a, b, all = Loop (most, yes, x, x, start) <body = step
                    (int64 i, bool c, float[?] g, float[3] p, float[3] q)
                    => (bool d, float[?] h, float[3] r, float[3] s, float[3] t) {
                r = Identity (q)
                s = Mul (p, half)
                h = Concat <axis = 0> (g, s)
                number = Cast <to = 1> (i)
                t = Add (start, number)
                size = ReduceL1 <keepdims = 0> (s)
                d = Greater (size, small)
            }>
        }"""
    x = floats(3)
    return text, [
        {"x": x * scale, "most": np.array(most)}
        for scale, most in [(1, 2**63 - 1), (1e9, 500), (1e9, 3), (0, 9), (1, 1)]
    ]


def nested_loops():
    """The inner one updates a tensor from outside both, which must not change it."""
    text = """
        main (float[n] x, int64 rounds) => (float[n] y, float[n] base)
        <int64[1] first = {0}> {
            base = Sin (x)
            count = Size (x)
            y = Loop (rounds, "", x) <body = outer (int64 i, bool c, float[n] v)
                    => (bool d, float[n] w) {
                d = Identity (c)
                w = Loop (count, "", v) <body = inner (int64 j, bool e, float[n] s)
                        => (bool f, float[n] t) {
                    f = Identity (e)
                    at = Unsqueeze (j, first)
                    own = Gather (s, at)
                    changed = ScatterElements (base, at, own)
                    total = ReduceMean (changed)
                    t = ScatterElements (s, at, total)
                }>
            }>
        }"""
    return text, [{"x": floats(n), "rounds": np.array(k)} for n, k in [(5, 3), (1, 1), (9, 0)]]


def scan_of_any_length():
    text = """
        main (float[n,3] x) => (float[3] last, float[3,n] sums) <float[3] start = {1, 2, 3}> {
            last, sums = Scan (start, x) <num_scan_inputs = 1, scan_input_directions = [1],
                scan_output_axes = [1], scan_output_directions = [1],
                body = step (float[3] s, float[3] a) => (float[3] next, float[3] sum) {
                    next = Add (s, a)
                    sum = Tanh (next)
                }>
        }"""
    return text, [{"x": floats(n, 3)} for n in (1, 2, 300)]


def repeat_interleave():
    """As PyTorch exports it: sequences whose length and members' sizes the run decides."""
    text = """
        main (float[2,n] x, int64[n] repeats) => (float[2,?] y, int64 length)
        <int64[1] one = {1}> {
            count = Size (repeats)
            shape = Shape (repeats)
            ones = Expand (one, shape)
            columns = SplitToSequence <axis = 1> (x, ones)
            counts = SplitToSequence (repeats)
            empty = SequenceEmpty ()
            parts = Loop (count, "", empty) <body = b (int64 i, bool c, seq(float[2,?]) s)
                    => (bool d, seq(float[2,?]) t) {
                d = Identity (c)
                column = SequenceAt (columns, i)
                times = SequenceAt (counts, i)
                size = Concat <axis = 0> (one, times)
                part = Expand (column, size)
                t = SequenceInsert (s, part)
            }>
            y = ConcatFromSequence <axis = 1> (parts)
            length = SequenceLength (parts)
        }"""
    return text, [{"x": floats(2, n), "repeats": RANDOM.integers(1, 20, n)} for n in (1, 6, 41)]


FLOWS = [
    branches,
    branch_on_a_shape,
    loop_with_no_condition_of_its_own,
    range_of_floats,
    loop_until_small,
    nested_loops,
    scan_of_any_length,
    repeat_interleave,
]
