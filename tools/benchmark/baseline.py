"""ONNX Runtime, fully optimised: the speed to match, and the outputs to agree with."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from benchmark.peak import CORES

Arrays = Mapping[str, NDArray[Any]]

VERSION: str = onnxruntime.__version__
TOLERANCE = 1e-4


class Baseline:
    def __init__(self, model: Path, dims: Mapping[str, int]) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = CORES
        options.log_severity_level = 3  # Errors only.
        options.add_session_config_entry("session.intra_op.allow_spinning", "1")
        for name, extent in dims.items():
            options.add_free_dimension_override_by_name(name, extent)
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._outputs = [output.name for output in self.session.get_outputs()]

    def run(self, inputs: Arrays) -> Arrays:
        return dict(zip(self._outputs, self.session.run(self._outputs, inputs), strict=True))


def relative_error(found: Arrays, expected: Arrays) -> float:
    """The largest difference in any output, over that output's largest value. NaN spreads."""
    errors = [0.0]
    for name, array in expected.items():
        wanted = array.astype(np.result_type(array, np.float32), copy=False)
        scale = np.abs(wanted).max(initial=0) or 1.0
        errors.append(np.abs(found[name] - wanted).max(initial=0) / scale)
    return float(np.max(errors))
