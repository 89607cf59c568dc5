"""What a model should compute, by implementations that share nothing with Tilewright."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

from rounding import Runner, rounding_bounds

TOLERANCE = 1e-4


class Expected(dict):
    """A model's outputs, which remember how they were made."""

    def __init__(
        self, load: Callable[..., Runner], model: onnx.ModelProto | Path, inputs: dict
    ) -> None:
        super().__init__(load(model)(inputs))
        self._load = load
        # Tests go on to change both.
        self._model = onnx.load(model) if isinstance(model, Path) else deepcopy(model)
        self._inputs = deepcopy(inputs)
        self._bounds: dict[float, dict] = {}

    def bounds(self, tolerance: float) -> dict:
        if tolerance not in self._bounds:
            found = rounding_bounds(self._load, self._model, self._inputs, tolerance)
            self._bounds[tolerance] = found
        return self._bounds[tolerance]


def load_in_onnx_runtime(model: onnx.ModelProto | Path) -> Runner:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    source = model if isinstance(model, Path) else model.SerializeToString()
    session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def load_in_evaluator(model: onnx.ModelProto) -> Runner:
    evaluator = ReferenceEvaluator(model)
    return lambda inputs: dict(
        zip(evaluator.output_names, evaluator.run(None, inputs), strict=True)
    )


def onnx_runtime(model: onnx.ModelProto | Path, inputs: dict) -> Expected:
    return Expected(load_in_onnx_runtime, model, inputs)


def onnx_evaluator(model: onnx.ModelProto, inputs: dict) -> Expected:
    """ONNX's own evaluator: slow, but it takes cases that ONNX Runtime refuses."""
    return Expected(load_in_evaluator, model, inputs)


def allowed_errors(expected: dict, name: str, errors: np.ndarray, tolerance: float) -> np.ndarray:
    """For each element of an output: `tolerance` of its own size, or what its terms explain.

    Values that come without a model have unknown terms, which count as large as the median value.
    """
    wanted = expected[name]
    sizes = np.where(np.isfinite(wanted), np.abs(wanted, dtype=np.float64), 0)
    # A device may flush subnormal numbers, and a tolerance this wide means that it works in f16.
    narrowest = np.float16 if tolerance >= np.finfo(np.float16).eps else wanted.dtype
    relative = max(tolerance, 2 * float(np.finfo(wanted.dtype).eps))
    allowed = relative * sizes + float(np.finfo(narrowest).tiny)
    # Finding the terms takes more runs of the reference, which most outputs can do without.
    if np.any(errors > allowed):
        if isinstance(expected, Expected):
            allowed = allowed + expected.bounds(tolerance)[name]
        elif sizes.any():
            allowed = allowed + relative * np.median(sizes[sizes > 0])
    return allowed


def assert_within_own_terms(found: dict, expected: dict, name: str, tolerance=TOLERANCE) -> None:
    """Of an output's finite elements."""
    wanted = expected[name]
    with np.errstate(invalid="ignore"):
        errors = np.where(np.isfinite(wanted), np.abs(found[name].astype(float) - wanted), 0)
    allowed = allowed_errors(expected, name, errors, tolerance)
    if wrong := np.count_nonzero(errors > allowed):
        at = tuple(map(int, np.unravel_index(np.argmax(errors - allowed), errors.shape)))
        raise AssertionError(
            f"output '{name}': {wrong} of {errors.size} elements are off by more than their terms"
            f" allow; at {at}, expected {wanted[at]} within {allowed[at]:.3g},"
            f" but found {found[name][at]}"
        )


def assert_close(found: dict, expected: dict, tolerance=TOLERANCE) -> None:
    """Floats must agree within `tolerance` of both their own terms and their output's largest.

    The rest must agree exactly.
    """
    assert expected, "there is nothing to compare"
    assert found.keys() == expected.keys()
    for name, wanted in expected.items():
        label = f"output '{name}'"
        assert (found[name].shape, found[name].dtype) == (wanted.shape, wanted.dtype), label
        if np.issubdtype(wanted.dtype, np.floating):
            largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
            bound = max(tolerance, 2 * float(np.finfo(wanted.dtype).eps)) * largest
            np.testing.assert_allclose(found[name], wanted, rtol=0, atol=bound, err_msg=label)
            assert_within_own_terms(found, expected, name, tolerance)
        else:
            np.testing.assert_array_equal(found[name], wanted, err_msg=label)
