"""InferenceSession, and ONNX's own test runner on the backend."""

import unittest
import warnings
from functools import cache

import numpy as np
import onnx
import onnx.backend.test
import onnxruntime
import pytest

import node_cases
import tilewright
import tilewright.backend
from graphs import Graph, parse_model
from tilewright import _command


@pytest.fixture
def compilations(monkeypatch) -> list:
    """The commands that succeed."""
    seen, execute = [], _command.execute
    monkeypatch.setattr(_command, "execute", lambda a, **k: seen.append((execute(a, **k), a)))
    return seen


def reshaping() -> onnx.ModelProto:
    g = Graph()
    x = g.input(2, 6, name="x", declared=["rows", None])
    y = g.op("Reshape", g.op("Neg", x, name="negated"), g.input_of(np.int64([3, 4]), name="a=b"))
    g.output(g.op("Tile", y, g.input_of(np.int64([1, 2]), name="repeats"), name="tiled"), "negated")
    return g.model()


def test_ports_are_those_of_onnx_runtime():
    data = reshaping().SerializeToString()
    ours, theirs = tilewright.InferenceSession(data), onnxruntime.InferenceSession(data)
    assert [(p.name, p.type, p.shape) for p in ours.get_inputs()] == [
        (p.name, p.type, p.shape) for p in theirs.get_inputs()
    ]
    assert [(p.name, p.type) for p in ours.get_outputs()] == [
        (p.name, p.type) for p in theirs.get_outputs()
    ]


def test_compiles_once_for_values_that_decide_shapes(compilations):
    session = tilewright.InferenceSession(reshaping(), providers=["CPUExecutionProvider"])
    calls = [(2, [3, 4]), (2, [3, 4]), (2, [4, 3]), (1, [2, 3])]
    for scale, (rows, shape) in enumerate(calls):
        x = np.arange(6 * rows, dtype=np.float32).reshape(rows, 6) * scale
        feed = {"x": x, "a=b": np.int64(shape), "repeats": np.int64([1, 2])}
        negated, tiled = session.run(["negated", "tiled"], feed)
        np.testing.assert_array_equal(negated, -x)
        np.testing.assert_array_equal(tiled, np.tile(-x.reshape(shape), [1, 2]))
    assert len(compilations) == 1
    with pytest.raises(tilewright.InputError, match="no output 'absent'"):
        session.run(["absent"], feed)
    with pytest.raises(tilewright.InputError, match="repeats"):
        session.run(None, {"x": x})
    with pytest.raises(tilewright.InputError, match="Reshape"):
        session.run(None, feed | {"a=b": np.int64([5, 5])})


def test_specialises_on_the_shapes_and_values_that_must_be_fixed(compilations):
    model = parse_model("""
        main (float[n,n] x, int64 dropped) => (float y) <int64 first = {0}> {
            volume = Det (x)
            total = ReduceSum <keepdims = 0> (x)
            both = SequenceConstruct (volume, total)
            one = SequenceErase (both, dropped)
            y = SequenceAt (one, first)
        }""")
    session = tilewright.InferenceSession(model.SerializeToString())
    for side, dropped, y, compiled in [(2, 0, 6, 1), (2, 1, 9, 2), (3, 1, 27, 3), (2, 0, 6, 3)]:
        feed = {"x": 3 * np.eye(side, dtype=np.float32), "dropped": np.array(dropped)}
        assert (session.run(None, feed), len(compilations)) == ([y], compiled)


def test_file_that_is_no_model():
    with pytest.raises(tilewright.InputError, match="ONNX"):
        tilewright.InferenceSession(b"<html>")


def test_single_node():
    node = onnx.helper.make_node("Sub", ["a", "b"], ["c"])
    outputs = tilewright.backend.run_node(node, [np.float32([3, 4]), np.float32([1, 1])])
    assert outputs["c"].tolist() == outputs[0].tolist() == [2, 3]
    assert not tilewright.backend.supports_device("CUDA")


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        cases = (
            node_cases.passing()
            if metafunc.config.getoption("--full")
            else node_cases.sample()[::6]
        )
        noisy = pytest.mark.xfail(
            strict=True, reason="it expects 1.9e-7 for an exact 0, within 1e-7"
        )
        marks = {"node/test_dft_inverse": noisy, "node/test_dft_inverse_opset19": noisy}
        metafunc.parametrize(
            "case", [pytest.param(c.name, marks=marks.get(c.name, ())) for c in cases]
        )


@cache
def runner_suite() -> type[unittest.TestCase]:
    with warnings.catch_warnings(action="ignore"):
        return onnx.backend.test.BackendTest(tilewright.backend, __name__).tests


def test_onnxs_runner_passes_what_the_command_does(case, monkeypatch):
    # A driver would take most of the time, and test_drivers.py covers those.
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "host")
    result = runner_suite()(f"{case.rpartition('/')[2]}_cpu").run()
    assert (result.testsRun, result.errors + result.failures + result.skipped) == (1, [])
