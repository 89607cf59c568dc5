"""Finds how far rounding may move each element of a model's outputs, from the reference alone.

Every float in the graph gets noise in proportion to its size. A sum then moves by the size of its
terms, however they cancel, and an element whose terms are all small hardly moves.
"""

from collections.abc import Callable
from copy import deepcopy

import numpy as np
import onnx
from onnx import TensorProto, helper

Runner = Callable[[dict], dict]

FLOATS = (TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)
# The largest of eight normal draws is under a third of their deviation once in 45,000 times, and
# under a thirtieth once in 4e12. So the bound is nearly always above the tolerance of the terms.
DRAWS = 8
DEVIATION_IN_TOLERANCES = 3
# Their definitions add or subtract 1, as in 1 + erf(x), which leaves an error of a few ulps of 1.
CANCEL_AGAINST_ONE = {
    *("BiasGelu", "Celu", "Elu", "FastGelu", "Gelu", "GRU", "LogSoftmax", "LSTM", "Mish"),
    *("QuickGelu", "Selu", "Sigmoid", "Softplus"),
}
WEIGHT_OF_ONE = 0.1


def float_values(model: onnx.ModelProto) -> list[str]:
    """The results and the weights of the main graph that may take noise."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    typed = [*graph.value_info, *graph.output]
    floats = {value.name for value in typed if value.type.tensor_type.elem_type in FLOATS}
    # Smaller constants may be exponents or a Resize's scales, which must stay exact.
    names = [w.name for w in graph.initializer if w.data_type in FLOATS and len(w.dims) > 1]
    for node in graph.node:
        names += [name for name in node.output if name in floats and node.op_type != "Constant"]
    inputs = {value.name for value in graph.input}
    return [name for name in names if name not in inputs]


def with_noise_inputs(model: onnx.ModelProto, values: dict) -> onnx.ModelProto:
    """Adds the input `NAME/noise` to each of `values`."""
    noisy = deepcopy(model)
    graph = noisy.graph

    def add_noise(name: str) -> None:
        element = helper.np_dtype_to_tensor_dtype(values[name].dtype)
        graph.input.append(helper.make_tensor_value_info(f"{name}/noise", element, None))
        graph.node.append(helper.make_node("Add", [f"{name}/exact", f"{name}/noise"], [name]))

    del graph.node[:]
    for weight in graph.initializer:
        if weight.name in values:
            add_noise(weight.name)
            weight.name += "/exact"
    for node in model.graph.node:
        graph.node.append(node)
        graph.node[-1].output[:] = [f"{n}/exact" if n in values else n for n in node.output]
        for name in filter(values.__contains__, node.output):
            add_noise(name)
    return noisy


def rounding_bounds(
    load: Callable[..., Runner], model: onnx.ModelProto, inputs: dict, tolerance: float
) -> dict:
    """For each float output, how far its elements move. Infinite where noise makes one NaN."""
    names, outputs = float_values(model), [output.name for output in model.graph.output]
    exposed = deepcopy(model)
    exposed.graph.output.extend(onnx.ValueInfoProto(name=n) for n in names if n not in outputs)
    exact = {name: np.asarray(value) for name, value in load(exposed)(inputs).items()}
    run = load(with_noise_inputs(model, {name: exact[name] for name in names}))
    cancelling = {n for x in model.graph.node if x.op_type in CANCEL_AGAINST_ONE for n in x.output}
    random = np.random.default_rng(0)

    def draw(name: str, value: np.ndarray) -> np.ndarray:
        size = np.where(np.isfinite(value), np.abs(value), 0) + WEIGHT_OF_ONE * (name in cancelling)
        deviation = DEVIATION_IN_TOLERANCES * max(tolerance, 2 * float(np.finfo(value.dtype).eps))
        return np.asarray(deviation * size * random.standard_normal(value.shape), value.dtype)

    bounds = {name: np.zeros(exact[name].shape) for name in outputs if is_float(exact[name])}
    with np.errstate(all="ignore"):
        for _ in range(DRAWS):
            inner = {f"{name}/noise": draw(name, exact[name]) for name in names}
            outer = {name: draw(name, x) for name, x in inputs.items() if is_float(x)}
            # With both signs, one of the runs crosses a kink that is near, such as a Relu's.
            for apply in (np.add, np.subtract):
                feeds = {name: np.asarray(apply(0, noise)) for name, noise in inner.items()}
                feeds |= {name: np.asarray(apply(inputs[name], x)) for name, x in outer.items()}
                moved = run(inputs | feeds)
                for name, bound in bounds.items():
                    distance = np.abs(np.asarray(moved[name], float) - exact[name])
                    np.maximum(bound, np.where(np.isnan(distance), np.inf, distance), out=bound)
    return bounds


def is_float(array: np.ndarray) -> bool:
    return np.issubdtype(array.dtype, np.floating)
