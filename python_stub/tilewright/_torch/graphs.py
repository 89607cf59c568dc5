"""Exports one of Dynamo's graphs, with its weights and numbers as constants."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from tilewright._dimensions import Dimension
from tilewright._errors import InputError
from tilewright._torch.internals import ASSERT_ASYNC, SET_GRAD_ENABLED
from tilewright._torch.modules import changes, trace, write_onnx
from tilewright._torch.openings import Openings, guards_of
from tilewright._torch.symbols import example_of

# As JSON holds it, for each output: a tensor's "dtype", "shape" and "strides" for the examples, or
# a "value". An open size travels as a tensor, and has "is_size".
Layout = list[dict[str, Any]]
STEADY_MODULES = ("torch", "_operator", "builtins", "math")


class Number:
    """Stands for a tensor in which Dynamo passes a Python number."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def item(self) -> Any:
        return self._value


def examples_of(nodes: Sequence[Any]) -> list[Any]:
    """Dynamo's fake tensors, and None for all else."""
    values = [getattr(node, "meta", {}).get("example_value") for node in nodes]
    return [value if torch.is_tensor(value) else None for value in values]


def results_of(graph: Any) -> list[Any]:
    return examples_of(graph.graph.output_node().args[0])


def check_effects(graph: Any) -> None:
    """Refuses a graph that does more than compute new tensors."""
    nodes = list(graph.graph.nodes)
    ports = examples_of([node for node in nodes if node.op in ("placeholder", "get_attr")])
    seen = {port.untyped_storage() for port in ports if port is not None}
    for result in filter(torch.is_tensor, results_of(graph)):
        if result.untyped_storage() in seen:
            raise InputError("it returns a view of an input or of another output")
        seen.add(result.untyped_storage())
    modes = [node.args[0] for node in nodes if node.target is SET_GRAD_ENABLED]
    if modes and modes[-1] != torch.is_grad_enabled():
        raise InputError("it leaves gradients switched on or off")
    if any(node.target is ASSERT_ASYNC for node in nodes):
        raise InputError("it asserts something of a tensor's values")


def code_of(graph: Any) -> list[str] | None:
    """All that decides what it computes, or None if it calls code that it does not show."""
    parts = list(graph.modules())
    targets: list[Any] = list(map(type, parts))
    for part in filter(lambda part: isinstance(part, torch.fx.GraphModule), parts):
        targets += [node.target for node in part.graph.nodes if node.op == "call_function"]
    homes = {(getattr(target, "__module__", None) or "").partition(".")[0] for target in targets}
    if not homes.issubset(STEADY_MODULES):
        return None
    return [f"{part} {getattr(part, 'code', '')}" for part in parts]


def describe(result: Any) -> dict[str, Any]:
    if torch.is_tensor(result):
        shape, strides = list(map(example_of, result.shape)), list(map(example_of, result.stride()))
        like = torch.empty_strided(shape, strides, device="meta")
        # A slice or a broadcast becomes dense.
        is_dense = torch.empty_like(like).stride() == like.stride()
        is_permuted = is_dense and not like.is_contiguous()
        return {"dtype": str(result.dtype), "shape": shape, "strides": is_permuted and strides}
    if isinstance(result, torch.SymInt) and result.node.has_hint():
        return {"dtype": str(torch.int64), "shape": [], "strides": False, "is_size": True}
    if not isinstance(result, int | float | None):
        raise InputError("it returns a number that depends on a tensor's values")
    return {"value": result}


def as_output(result: Any) -> Any:
    is_size = isinstance(result, torch.SymInt)
    return torch.scalar_tensor(result, dtype=torch.int64) if is_size else result


def close_over(graph: Any, arguments: Sequence[Any], openings: Openings, layout: Layout) -> Any:
    """A module that takes only the live tensors. Tracing it fills `layout`."""
    module = torch.nn.Module()
    module.graph = graph
    for position, value in enumerate(arguments):
        if torch.is_tensor(value) and position not in openings.axes:
            # The exporter would share the original with NumPy, which fixes its size.
            module.register_buffer(f"weight{position}", value.detach().clone())

    def forward(*inputs: Any) -> tuple[Any, ...]:
        values = [getattr(module, f"weight{i}", value) for i, value in enumerate(arguments)]
        for position, value in zip(openings.axes, inputs, strict=True):
            values[position] = value
        for position, (tensor, axis) in openings.sizes.items():
            values[position] = values[tensor].shape[axis]
        results = graph(*values)
        layout[:] = map(describe, results)
        return tuple(filter(torch.is_tensor, map(as_output, results)))

    module.forward = forward
    module.training = False
    return module


def export_graph(
    graph: Any, arguments: Sequence[Any], openings: Openings, path: Path
) -> tuple[Layout, list[Dimension], str]:
    """Also returns the open dimensions, and the guards on the live tensors' sizes."""
    layout: Layout = []
    axes = tuple(dict.fromkeys(found, torch.export.Dim.AUTO) for found in openings.axes.values())
    module = close_over(graph, arguments, openings, layout)
    program = trace(
        module, [arguments[i] for i in openings.axes], {}, (axes,) if openings else None
    )
    if changes(program):
        raise InputError("it changes an input")
    dimensions = write_onnx(program, path)
    return layout, dimensions, guards_of(program) if openings else "True"
