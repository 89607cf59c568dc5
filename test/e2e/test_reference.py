"""The comparison that the other tests rely on fails when it should, and only then."""

import numpy as np
import pytest

from reference import TOLERANCE, assert_close, onnx_evaluator, onnx_runtime

references = pytest.mark.parametrize("reference", [onnx_runtime, onnx_evaluator])


def assert_refused(expected, place, value):
    """Of an error that a tolerance of the largest output would hide."""
    wrong = expected["y"].copy()
    wrong[place] = value
    assert np.abs(wrong - expected["y"]).max() < TOLERANCE * np.abs(expected["y"]).max()
    with pytest.raises(AssertionError, match=r"1 of \d+ elements are off by more than their terms"):
        assert_close({"y": wrong}, expected)


@references
def test_error_in_a_small_sum_fails(g, reference):
    x = g.random(9, 50) * np.geomspace(1e-6, 1e6, 9, dtype=np.float32)[:, None]
    g.output(g.op("MatMul", g.input_of(x), g.weight(50, 7), name="y"))
    expected = reference(g.model(), g.inputs)
    assert_refused(expected, (0, 0), expected["y"][0, 0] + 1e-7)


@references
def test_error_in_a_small_probability_fails(g, reference):
    g.output(g.op("Softmax", g.input_of(np.float32([0, -20, 1, 2])), name="y"))
    expected = reference(g.model(), g.inputs)
    assert_refused(expected, 1, expected["y"][1] * 1.1)


def test_outlier_hides_no_error_in_values_without_a_model():
    assert_refused({"y": np.float32([1, 2, 3, 1e9])}, 0, 1.01)


@references
def test_rounding_passes_where_terms_cancel(g, reference):
    x = g.input_of(np.float32([[1, -1], [1, -1 - 1e-6], [1, 1]]))
    g.output(g.op("Relu", g.op("ReduceSum", x, g.constant([1]), keepdims=0), name="y"))
    assert_close({"y": np.float32([1e-7, 1e-7, 2])}, reference(g.model(), g.inputs))


def test_no_element_may_pass_the_tolerance_of_the_largest(g):
    g.output(
        g.op("Sub", g.input_of(np.float32([1e6])), g.input_of(np.float32([999_999])), name="y")
    )
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        assert_close({"y": np.float32([1.001])}, onnx_runtime(g.model(), g.inputs))
