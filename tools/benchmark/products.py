"""Models of one square matrix product, which show how near a kernel comes to the FMA peak."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


def write_product(side: int, has_weights: bool, path: Path) -> None:
    """The right operand is a weight, or else a second input."""
    a, b, c = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [side] * 2) for n in "abc")
    graph = helper.make_graph([helper.make_node("MatMul", ["a", "b"], ["c"])], "product", [a], [c])
    if has_weights:
        weights = np.random.default_rng(1).standard_normal((side, side), np.float32)
        graph.initializer.append(numpy_helper.from_array(weights, "b"))
    else:
        graph.input.append(b)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    draft = path.with_suffix(".draft")
    draft.write_bytes(model.SerializeToString())
    draft.replace(path)
