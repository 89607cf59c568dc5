"""What a model should compute, by implementations that share nothing with Tilewright."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

TOLERANCE = 1e-4


def onnx_runtime(model: onnx.ModelProto | Path, inputs: dict) -> dict:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    source = model if isinstance(model, Path) else model.SerializeToString()
    session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def onnx_evaluator(model: onnx.ModelProto, inputs: dict) -> dict:
    """ONNX's own evaluator: slow, but it takes cases that ONNX Runtime refuses."""
    evaluator = ReferenceEvaluator(model)
    return dict(zip(evaluator.output_names, evaluator.run(None, inputs), strict=True))


def assert_close(found: dict, expected: dict, tolerance=TOLERANCE) -> None:
    """Floats must agree within `tolerance` of their output's largest value; the rest exactly."""
    assert found.keys() == expected.keys()
    for name, wanted in expected.items():
        label = f"output '{name}'"
        assert (found[name].shape, found[name].dtype) == (wanted.shape, wanted.dtype), label
        if np.issubdtype(wanted.dtype, np.floating):
            largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
            bound = max(tolerance, 2 * float(np.finfo(wanted.dtype).eps)) * largest
            np.testing.assert_allclose(found[name], wanted, rtol=0, atol=bound, err_msg=label)
        else:
            np.testing.assert_array_equal(found[name], wanted, err_msg=label)
