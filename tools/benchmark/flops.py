"""Counts a model's arithmetic from its ONNX graph, so that no compiler is credited for padding."""

from collections.abc import Mapping
from math import prod
from pathlib import Path

import onnx

Shapes = Mapping[str, list[int]]


def infer_shapes(model: onnx.ModelProto, dims: Mapping[str, int]) -> Shapes:
    for value in model.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param in dims:
                dim.dim_value = dims[dim.dim_param]
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {weight.name: list(weight.dims) for weight in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        tensor = value.type.tensor_type
        if tensor.HasField("shape") and all(dim.HasField("dim_value") for dim in tensor.shape.dim):
            shapes[value.name] = [dim.dim_value for dim in tensor.shape.dim]
    return shapes


def multiply_adds(node: onnx.NodeProto, shapes: Shapes) -> int:
    match node.op_type:
        case "Conv":
            return prod(shapes[node.output[0]]) * prod(shapes[node.input[1]][1:])
        case "ConvTranspose":
            return prod(shapes[node.input[0]]) * prod(shapes[node.input[1]][1:])
        case "Gemm":
            return prod(shapes[node.input[0]]) * shapes[node.output[0]][1]
        case "MatMul":
            return prod(shapes[node.output[0]]) * shapes[node.input[0]][-1]
    return 0


def count_flops(path: Path, dims: Mapping[str, int]) -> int | None:
    """Twice the multiply-adds of convolutions and matrix products; None if a shape is unknown."""
    model = onnx.load(path, load_external_data=False)
    shapes = infer_shapes(model, dims)
    try:
        return 2 * sum(multiply_adds(node, shapes) for node in model.graph.node)
    except KeyError:
        return None
