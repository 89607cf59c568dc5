"""Builds ONNX models with seeded weights and inputs."""

from math import prod

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Graph:
    """Values are known by their names. `inputs` holds an array for each of the model's inputs."""

    def __init__(self, opset=20):
        self.opset = opset
        self.inputs = {}
        self._random = np.random.default_rng(0)
        self._graph = onnx.GraphProto(name="test")

    def random(self, *shape) -> np.ndarray:
        return np.asarray(self._random.standard_normal(shape), np.float32)

    def input(self, *shape, name=None, declared=None) -> str:
        """A random f32 input. `declared` is its shape in the model, if that has open dimensions."""
        return self.input_of(self.random(*shape), name=name, declared=declared)

    def input_of(self, array: np.ndarray, name=None, declared=None) -> str:
        name = name or f"input{len(self.inputs)}"
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        shape = declared or array.shape
        self._graph.input.append(helper.make_tensor_value_info(name, element, shape))
        self.inputs[name] = array
        return name

    def constant(self, values, dtype=None) -> str:
        name = f"weight{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def weight(self, *shape) -> str:
        """Random, and scaled so that activations keep their size from layer to layer."""
        return self.constant(self.random(*shape) / prod(shape[1:]) ** 0.5)

    def op(self, operator: str, *inputs: str, name=None, **attributes) -> str:
        """Adds a node with one result. The node and its result share a name."""
        name = name or f"{operator}{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def ops(self, operator: str, count: int, *inputs: str, **attributes) -> list[str]:
        """Adds a node with `count` results."""
        name = f"{operator}{len(self._graph.node)}"
        results = [f"{name}.{number}" for number in range(count)]
        self._graph.node.append(helper.make_node(operator, inputs, results, name, **attributes))
        return results

    def integers(self, low: int, high: int, *shape, dtype=np.int64) -> np.ndarray:
        return self._random.integers(low, high, shape, dtype)

    def conv(self, x: str, *weight_shape, bias=True, **attributes) -> str:
        biases = [self.weight(weight_shape[0])] if bias else []
        return self.op("Conv", x, self.weight(*weight_shape), *biases, **attributes)

    def batch_norm(self, x: str, channels: int, **attributes) -> str:
        scale, bias, mean = (self.weight(channels) for _ in range(3))
        variance = self.constant(np.abs(self.random(channels)) + 0.1)
        return self.op("BatchNormalization", x, scale, bias, mean, variance, **attributes)

    def output(self, *values: str) -> None:
        self._graph.output.extend(onnx.ValueInfoProto(name=value) for value in values)

    def unchecked_model(self) -> onnx.ModelProto:
        """The model with untyped outputs. Its nodes need not be valid."""
        domains = sorted({node.domain for node in self._graph.node} - {""})
        opsets = [helper.make_opsetid("", self.opset)]
        opsets += [helper.make_opsetid(domain, 1) for domain in domains]
        return helper.make_model(self._graph, opset_imports=opsets, ir_version=10)

    def model(self) -> onnx.ModelProto:
        model = onnx.shape_inference.infer_shapes(self.unchecked_model())
        # Inference types only the outputs that a node makes.
        sources = {value.name: value for value in model.graph.input} | {
            weight.name: helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
            for weight in model.graph.initializer
        }
        for output in model.graph.output:
            if output.name in sources:
                output.CopyFrom(sources[output.name])
        del model.graph.value_info[:]
        return model


def small_cnn(batch=1, declared=None) -> Graph:
    """A classifier from `pixels`, of shape batch x 3 x 20 x 20, to `logits`."""
    g = Graph()
    x = g.input(batch, 3, 20, 20, name="pixels", declared=declared)
    x = g.op("Relu", g.conv(x, 24, 3, 3, 3, pads=[1] * 4, name="stem"))
    x = g.op("Relu", g.op("Add", x, g.conv(x, 24, 24, 3, 3, pads=[1] * 4, name="body")))
    x = g.op("Flatten", g.op("GlobalAveragePool", x))
    g.output(g.op("Gemm", x, g.weight(10, 24), g.weight(10), transB=1, name="logits"))
    return g


def parse_model(text: str) -> onnx.ModelProto:
    """A graph and its functions in ONNX's textual syntax, at opset 20 and with a domain `local`."""
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 20, "local": 1]>' + text)
