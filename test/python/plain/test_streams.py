"""State that stays on the device."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest

import tilewright
from graphs import parse_model
from quantized_graphs import decoder
from reference import load_in_onnx_runtime

STATE = {"present.*": "past.*"}
X = np.random.default_rng(0).standard_normal((2, 150, 64), np.float32)


@cache
def compiled(device="host", grouped=False, dtype=np.float32) -> tilewright.Model:
    model = decoder(grouped, dtype).unchecked_model()
    return tilewright.compile(model, device=device, state=STATE, flags=["--no-self-check"])


def take(stream: tilewright.Stream, first: int, end: int, x=X) -> np.ndarray:
    return stream(x=x[:, first:end], mask=np.ones((len(x), stream.length + end - first), np.int64))


@pytest.mark.parametrize(
    ("device", "grouped", "dtype", "tolerance"),
    [
        *(
            (device, grouped, np.float32, 1e-5)
            for device in ("host", "opencl:0", "vulkan:0")
            for grouped in (False, True)
        ),
        ("host", False, np.float16, 1e-2),
    ],
)
def test_a_stream_gives_what_handing_the_caches_on_does(device, grouped, dtype, tolerance):
    reference = load_in_onnx_runtime(decoder(grouped, dtype).unchecked_model())
    stream = compiled(device, grouped, dtype).stream()
    # ONNX Runtime's grouped attention takes several more steps only for a batch of one.
    x = X[: 1 if grouped else 2].astype(dtype)
    past = dict.fromkeys(["past.key", "past.value"], np.zeros((len(x), 2, 0, 16), dtype))
    cuts = [0, 3, 4, 5, 60, *range(61, 82), 150]
    for first, end in pairwise(cuts):
        mask = np.ones((len(x), end), np.int64)
        expected = reference({"x": x[:, first:end], "mask": mask, **past})
        np.testing.assert_allclose(take(stream, first, end, x), expected["y"], atol=tolerance)
        past = {name: expected[name.replace("past", "present")] for name in past}
    assert stream.length == 150


def test_sequences_of_a_batch_may_differ_in_length():
    stream, lengths = compiled(grouped=True).stream(), np.array([[4], [2]])
    stream(x=X[:, :4], mask=np.arange(4) < lengths)
    found = stream(x=X[:, 4:5], mask=np.arange(5) <= lengths)
    alone = compiled(grouped=True).stream()
    take(alone, 0, 2, X[1:])
    np.testing.assert_allclose(found[1:], take(alone, 4, 5, X[1:]), atol=1e-5)


@pytest.mark.parametrize("grouped", [False, True])
def test_rewinding_leaves_no_trace(grouped):
    stream = compiled(grouped=grouped).stream()
    take(stream, 0, 5)
    expected = take(stream, 5, 6)
    stream.rewind(5)
    take(stream, 0, 40, X * np.nan)
    stream.rewind(5)
    np.testing.assert_array_equal(take(stream, 5, 6), expected)
    for length in (7, -1):
        with pytest.raises(tilewright.UsageError, match=f"from 0 to 6, but found {length}"):
            stream.rewind(length)


def test_copies_go_their_own_ways():
    stream = compiled().stream()
    take(stream, 0, 5)
    twin = stream.copy()
    expected = take(stream, 5, 6)
    stream.reset()
    take(stream, 20, 29, X[:1])
    np.testing.assert_array_equal(take(twin, 5, 6), expected)
    assert (stream.length, twin.length) == (9, 6)


def test_a_refusal_leaves_the_state():
    stream = compiled().stream()
    take(stream, 0, 5)
    expected = take(stream.copy(), 5, 6)
    with pytest.raises(tilewright.InputError, match="'mask'"):
        stream(x=X[:, 5:6], mask=np.ones((2, 3), np.int64))
    with pytest.raises(tilewright.InputError, match=r"\['x', 'mask'\]"):
        stream(x=X[:, 5:6])
    assert sum(step.seconds for step in stream.profile(X[:, 5:6], np.ones((2, 6), int))) > 0
    np.testing.assert_array_equal(take(stream, 5, 6), expected)


@pytest.mark.parametrize("mask", [[[0] * 5, [1] * 5], [[9] * 5, [1, 0, 0, 0, 0]]])
def test_lengths_out_of_range_leave_the_state(mask):
    stream = compiled(grouped=True).stream()
    take(stream, 0, 4)
    expected = take(stream.copy(), 4, 5)
    with pytest.raises(tilewright.InputError, match="lengths"):
        stream(x=X[:, 9:10], mask=np.array(mask))
    np.testing.assert_array_equal(take(stream, 4, 5), expected)


@pytest.mark.parametrize(
    "reader",
    [
        "y = ScatterND (new, first, nines)",
        """y = If (wanted) <
            then_branch = a () => (float[?,2] kept) { kept = Identity (new) },
            else_branch = b () => (float[?,2] negated) { negated = Neg (new) }>""",
        """y = Loop (twice, wanted, new) <body = c (int64 i, bool on, float[?,2] v)
            => (bool more, float[?,2] w) { more = Identity (on) w = Add (v, v) }>""",
    ],
)
def test_nothing_takes_a_caches_memory_over(reader):
    text = f"""main (float[n,2] x, bool wanted, float[past,2] old) => (float[?,2] y, float[?,2] new)
        <int64[1,1] first = {{0}}, float[1,2] nines = {{9, 9}}, int64 twice = {{2}}> {{
        new = Concat <axis = 0> (old, x)
        {reader}
    }}"""
    model = tilewright.compile(parse_model(text), device="host", state={"new": "old"})
    reference = load_in_onnx_runtime(parse_model(text))
    stream, old = model.stream(), np.zeros((0, 2), np.float32)
    for step in range(3):
        inputs = {"x": X[0, step : step + 2, :2], "wanted": np.array(True)}
        expected = reference(inputs | {"old": old})
        np.testing.assert_array_equal(stream(**inputs), expected["y"])
        np.testing.assert_array_equal(model(**inputs, old=old)[1], expected["new"])
        old = expected["new"]


@pytest.mark.parametrize(
    ("past", "dims", "message"), [("past", {"past": (1, 9)}, "be 0"), ("2", {}, "ties output")]
)
def test_a_cache_that_could_not_start_or_grow_is_refused(past, dims, message):
    text = f"""main (float[n] x, float[{past}] old) => (float[?] new) {{
        new = Concat <axis = 0> (old, x)
    }}"""
    with pytest.raises(tilewright.Error, match=message):
        tilewright.compile(parse_model(text), state={"new": "old"}, dims=dims)


def test_a_cache_cannot_be_bound_to_a_buffer():
    model, inputs = compiled(), decoder().inputs
    with pytest.raises(tilewright.UsageError, match="only a stream"):
        model(**inputs | {"past.key": model.buffer("past.key", shape=(2, 2, 5, 16))})


@pytest.mark.parametrize("device", ["host", "opencl:0", "vulkan:0"])
def test_other_state_starts_as_zeros_and_outlasts_a_fault(device):
    text = """main (int32[batch,2] x, int32[3,batch,2] total)
        => (int32[3,batch,2] sum, int32[3,batch,2] y) {
        sum = Add (total, x)
        y = Div (sum, x)
    }"""
    stream = tilewright.compile(parse_model(text), device=device, state={"sum": "total"}).stream()
    x = np.full((5, 2), 3, np.int32)
    assert np.array_equal(stream(x), np.ones((3, 5, 2)))
    with pytest.raises(tilewright.InputError, match="divided by zero"):
        stream(x * np.int32([1, 0]))
    assert np.array_equal(stream.copy()(x), np.full((3, 5, 2), 2))
    stream.reset()
    assert np.array_equal(stream(x[:1]), np.ones((3, 1, 2)))


def test_state_that_is_no_cache_may_grow_too():
    text = """main (float[n] x, float[kept] old) => (float[?] new, float[?] seen) {
        all = Concat <axis = 0> (old, x)
        wanted = Cast <to = 9> (all)
        new = Compress (all, wanted)
        seen = Neg (old)
    }"""
    stream = tilewright.compile(parse_model(text), device="host", state={"new": "old"}).stream()
    found = [stream(np.float32(x)).tolist() for x in ([1, 0, 2], [0], range(300), [])]
    assert found == [[], [-1, -2], [-1, -2], [-1, -2, *range(-1, -300, -1)]]


def test_a_cache_whose_past_is_read_is_copied_instead():
    text = """main (float[1,n] x, float[1,past] old) => (float[1,?] new, float[1,?] seen) {
        new = Concat <axis = 1> (old, x)
        seen = Neg (old)
    }"""
    stream = tilewright.compile(parse_model(text), device="host", state={"new": "old"}).stream()
    assert [stream([x]).tolist() for x in ([1, 2], [3], [4])] == [[[]], [[-1, -2]], [[-1, -2, -3]]]


def test_a_model_without_state_has_no_stream():
    model = tilewright.compile(parse_model("main (float[2] x) => (float[2] y) { y = Neg (x) }"))
    with pytest.raises(tilewright.UsageError, match="--state"):
        model.stream()
