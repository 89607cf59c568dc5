"""Large tensors, which a CPU device reads and writes in the caller's own memory."""

from contextlib import ExitStack

import numpy as np
import pytest

from benchmark.library import Port, Session, find_cpu
from reference import assert_close, onnx_runtime

SHAPE = (1024, 320)


@pytest.fixture
def lifetime():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def tangle(g):
    """Its input is read twice, and its first output is read again. Later tensors reuse places."""
    x = g.input(*SHAPE, name="x")
    first = g.op("Softmax", x, name="first")
    mixed = g.op("MatMul", g.op("Add", first, x), g.weight(320, 320))
    g.output(first, g.op("Softmax", g.op("Softmax", mixed, axis=0), name="last"))
    return g


def test_ports_that_share_a_value(tw, g):
    x = g.input(*SHAPE, name="x")
    y = g.op("Relu", x, name="y")
    g.output(x, y, g.op("Identity", y, name="same"), g.op("Softmax", y, name="later"))
    tw.check(g)


@pytest.mark.parametrize("placement", ["aligned", "unaligned", "in_place"])
def test_any_placement_gives_the_same_outputs(tw, tangle, placement, lifetime):
    session = Session(lifetime, find_cpu(), tw.compile(tw.save(tangle)))

    def allocate():
        skipped = int(placement == "unaligned")
        flat = Port("", np.dtype(np.float32), (SHAPE[0] * SHAPE[1] + skipped,)).allocate()
        return flat[skipped:].reshape(SHAPE)

    # The second run has other memory, so that a binding kept from the first would show.
    kept = []
    for values in (tangle.inputs["x"], tangle.random(*SHAPE)):
        x = allocate()
        x[...] = values
        outputs = {"first": x if placement == "in_place" else allocate(), "last": allocate()}
        session.run_into({"x": x}, outputs)
        kept.append((outputs, onnx_runtime(tangle.model(), {"x": values})))
        assert placement == "in_place" or np.array_equal(x, values)
    for outputs, expected in kept:
        assert_close(outputs, expected)
