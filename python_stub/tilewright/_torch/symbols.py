"""Reads PyTorch's symbolic sizes without fixing them, as int() or a comparison would."""

from typing import Any

import torch
from torch.export.graph_signature import ConstantArgument, InputKind

from tilewright._dimensions import LARGEST, Dimension


def is_symbolic(size: Any) -> bool:
    return isinstance(size, torch.SymInt) and not size.node.expr.is_number


def example_of(size: Any) -> int:
    """Its value for the example inputs."""
    return int(size.node.require_hint() if isinstance(size, torch.SymInt) else size)


def user_inputs(program: Any) -> list[Any]:
    """The fake values of those inputs of an ExportedProgram that become its ONNX model's."""
    values = {node.name: node.meta.get("val") for node in program.graph.nodes}
    return [
        values[spec.arg.name]
        for spec in program.graph_signature.input_specs
        if spec.kind == InputKind.USER_INPUT and not isinstance(spec.arg, ConstantArgument)
    ]


def describe(name: str, size: Any) -> Dimension:
    bounds = size.node.shape_env.bound_sympy(size.node.expr)
    # PyTorch traces as if no size were 0 or 1, and then allows them.
    lowest = int(bounds.lower) if bounds.lower > 2 else 0
    return Dimension(name, example_of(size), lowest, int(min(bounds.upper, LARGEST)))


def open_dimensions(program: Any, model: Any) -> list[Dimension]:
    """By the names that they have in `model`, the program as ONNX's IR."""
    found = {
        str(declared): describe(str(declared), size)
        for value, port in zip(user_inputs(program), model.graph.inputs, strict=False)
        for size, declared in zip(getattr(value, "shape", ()), port.shape or (), strict=False)
        if is_symbolic(size) and not isinstance(declared, int)
    }
    return list(found.values())
