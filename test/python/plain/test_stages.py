"""Late outputs, seeds, and leaving a loop."""

import os
import signal
import threading

import numpy as np
import pytest

import tilewright
from graphs import parse_model

X = np.float32([3, -1, 0, 2])


@pytest.fixture(autouse=True)
def _on_the_host(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "host")


def test_each_run_has_its_own_shape():
    model = tilewright.compile(
        parse_model("main (float[4] x) => (int64[1,?] at) { at = NonZero (x) }")
    )
    first, second = model(X), model(0 * X)
    assert (first.tolist(), second.shape) == ([[0, 1, 3]], (1, 0))


@pytest.mark.parametrize("device", ["host", "opencl:0"])
def test_large_outputs_beside_a_late_one_outlast_later_runs(device):
    """The kernels write `y` where the caller has it, and a later stage reads it there."""
    text = """main (float[n] x) => (float[n] y, float[?] kept, float[n] twin, float[n] same) {
        y = Add (x, x)
        positive = Cast <to = 9> (y)
        kept = Compress (y, positive)
        twin = Neg (x)
        same = Identity (twin)
    }"""
    model = tilewright.compile(parse_model(text), device=device)
    inputs = [np.resize(X, size) + size % 7 for size in (70_000, 70_001, 4, 90_000, 70_000)]
    for x, found in zip(inputs, [model.run([x]) for x in inputs], strict=True):
        for ours, expected in zip(found, [2 * x, 2 * x[x != 0], -x, -x], strict=True):
            np.testing.assert_array_equal(ours, expected)


def test_seed_starts_a_stream():
    model = tilewright.compile(
        parse_model("main (float[4] x) => (float[4] y) { y = RandomUniformLike (x) }")
    )
    draws = [model.run([X], seed=seed)[0].tolist() for seed in (1, None, 2, 1, None)]
    assert draws[:2] == draws[3:]
    assert draws[0] not in draws[1:3]


@pytest.fixture(scope="module")
def doubling():
    return parse_model("""
        main (float[4] x, bool endless) => (float[4] y) <bool yes = {1}> {
            y = Loop ("", yes, x) <body = b (int64 i, bool c, float[4] v) => (bool d, float[4] w) {
                d = Identity (endless)
                w = Add (v, v)
            }>
        }""")


def test_cancel_and_interrupt_leave_a_loop(doubling):
    # A shell's background job starts with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    model = tilewright.compile(doubling, flags=["--no-self-check"])
    with pytest.raises(tilewright.Error, match="cancelled"):
        model.run([X, True], cancel=lambda: True)
    with pytest.raises(KeyboardInterrupt):
        model.run([X, True], cancel=lambda: os.kill(os.getpid(), signal.SIGINT))
    np.testing.assert_array_equal(model(X, False), 2 * X)


def test_terminate_leaves_a_loop(doubling):
    session = tilewright.InferenceSession(doubling.SerializeToString())
    session.run(None, {"x": X, "endless": np.array(False)})
    options = tilewright.RunOptions()
    threading.Timer(0.2, setattr, (options, "terminate", True)).start()
    with pytest.raises(tilewright.Error, match=r"cancelled|terminate"):
        session.run(None, {"x": X, "endless": np.array(True)}, options)
