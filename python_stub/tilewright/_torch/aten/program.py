"""Runs one of AOTAutograd's graphs on PyTorch's tensors."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch

from tilewright._errors import InputError, TilewrightWarning, exporting
from tilewright._torch.aten.builder import Graph, Value, inverse, memory_order
from tilewright._torch.aten.executable import Executable, draw_seed, new_graph
from tilewright._torch.aten.layers import channels_last
from tilewright._torch.aten.lowering import lower


def take_input(graph: Graph, tensor: Any, order: Sequence[int]) -> Value:
    """For a tensor that is passed with its axes in `order`."""
    return graph.input([tensor.shape[dim] for dim in order], tensor.dtype).permute(*inverse(order))


def is_view_of_input(node: Any) -> bool:
    while getattr(node.target, "is_view", False) and torch.is_tensor(node.meta["val"]):
        node = node.args[0]
    return bool(node.op == "placeholder")


def evaluate(known: dict[Any, Any], node: Any) -> Any:
    """A view of an input costs nothing. As a closure, this would keep `known` in a cycle."""
    if node not in known:
        arguments = torch.fx.map_arg(node.args, partial(evaluate, known))
        known[node] = node.target(*arguments, **node.kwargs)
    return known[node]


class Program:
    """For one layout of the inputs. Results from number `visible` on, if that is given, serve only
    the backward graph, and may lie in any order."""

    def __init__(
        self, module: Any, tensors: Sequence[Any], visible: int | None, options: Any
    ) -> None:
        self._ports = module.graph.find_nodes(op="placeholder")
        self._results = module.graph.output_node().args[0]
        self._input_orders = list(map(memory_order, tensors))
        self._orders: dict[Any, list[int]] = {}
        has_images = any("convolution" in str(node.target) for node in module.graph.nodes)
        for number, node in enumerate(self._results):
            if node is not None and not is_view_of_input(node):
                example, is_free = node.meta["val"], visible is not None and number >= visible
                is_image = is_free and has_images and example.dim() == 4 and example.is_contiguous()
                self._orders.setdefault(
                    node, channels_last(4) if is_image else memory_order(example)
                )

        def finish(node: Any, value: Value) -> Value:
            return value.stored(self._orders[node], exact=True) if node in self._orders else value

        graph = new_graph(options)
        inputs = [
            take_input(graph, *pair) for pair in zip(tensors, self._input_orders, strict=True)
        ]
        values = lower(graph, module, inputs, finish)
        for node, order in self._orders.items():
            graph.output(values[node].permute(*order))
        self._graph = graph
        self._model = Executable(graph, options) if self._orders else None

    def __call__(self, tensors: Sequence[Any]) -> list[Any]:
        known = dict(zip(self._ports, tensors, strict=True))
        if self._model:
            inputs = [
                t.permute(order) for t, order in zip(tensors, self._input_orders, strict=True)
            ]
            arrays = self._model.run(inputs, seed=draw_seed(self._graph))
            for (node, order), array in zip(self._orders.items(), arrays, strict=True):
                known[node] = torch.from_numpy(array).permute(inverse(order))

        return [node and evaluate(known, node) for node in self._results]


class Compiled:
    """What AOTAutograd calls in place of a graph. Each layout of the inputs has a program."""

    def __init__(self, module: Any, visible: int | None, options: Mapping[str, Any]) -> None:
        self._module, self._settings = module, (visible, options)
        self._programs: dict[object, Program | None] = {}

    def _run_eagerly(self, tensors: Sequence[Any]) -> Any:
        """Some of PyTorch's kernels count on the strides that they were traced with."""

        def as_traced(tensor: Any, port: Any) -> Any:
            like = port.meta["val"]
            if tensor.stride() == like.stride() or 0 in like.stride():
                return tensor
            return tensor.new_empty_strided(like.shape, like.stride()).copy_(tensor)

        return self._module(
            *map(as_traced, tensors, self._module.graph.find_nodes(op="placeholder"))
        )

    def __call__(self, *tensors: Any) -> Any:
        key = tuple([tensor.stride() for tensor in tensors])
        if key not in self._programs:
            try:
                with exporting("an operator failed"):
                    self._programs[key] = Program(self._module, tensors, *self._settings)
            except InputError as error:
                self._programs[key] = None
                warnings.warn(f"a graph runs eagerly: {error}", TilewrightWarning, stacklevel=2)
        if (program := self._programs[key]) is None:
            return self._run_eagerly(tensors)
        try:
            return program(tensors)
        except InputError as error:
            fault = str(error)
        # For a bad index or divisor, this raises what eager code does.
        results = self._run_eagerly(tensors)
        warnings.warn(f"a call ran eagerly: {fault}", TilewrightWarning, stacklevel=2)
        return results
