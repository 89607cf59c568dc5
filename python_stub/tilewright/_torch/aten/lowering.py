"""The table of ATen's operators, and the walk that applies it to a graph."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import torch

from tilewright._errors import InputError
from tilewright._torch.aten.builder import Graph, Value
from tilewright._torch.internals import core_decompositions, parameters_of

Definition = TypeVar("Definition", bound=Callable[..., Any])
# By name, for all overloads. Each takes a Call, and then the operator's arguments in order.
OPERATORS: dict[str, Callable[..., Any]] = {}


@dataclass(frozen=True)
class Call:
    graph: Graph
    node: Any

    @property
    def result(self) -> Any:
        """A fake tensor, or several. What a definition returns is cast to their types."""
        return self.node.meta["val"]

    @property
    def overload(self) -> str:
        return str(self.node.target).rpartition(".")[2]

    def example(self, position: int) -> Any:
        """An argument as PyTorch sees it."""
        given = self.node.args[position]
        return given.meta["val"] if isinstance(given, torch.fx.Node) else given

    def value(self, given: Any, dtype: Any = None) -> Value:
        """A tensor or a number, in the result's type unless another is given."""
        dtype = dtype or self.result.dtype
        return given.to(dtype) if isinstance(given, Value) else self.graph.constant(given, dtype)


def lowers(*names: str) -> Callable[[Definition], Definition]:
    def register(definition: Definition) -> Definition:
        OPERATORS.update(dict.fromkeys(names, definition))
        return definition

    return register


def name_of(target: Any) -> str:
    return str(getattr(target, "overloadpacket", target)).removeprefix("aten.")


@cache
def decompositions() -> Mapping[Any, Any]:
    """PyTorch's own way down to its core operators, for all that the table lacks."""
    return {op: way for op, way in core_decompositions().items() if name_of(op) not in OPERATORS}


def arguments_of(node: Any) -> list[Any]:
    """All of them, with their defaults."""
    rest = parameters_of(node.target)[len(node.args) :]
    return [*node.args, *(node.kwargs.get(p.name, p.default_value) for p in rest)]


def conform(found: Any, wanted: Any, name: str) -> Any:
    if wanted is None or found is None:
        return None
    if isinstance(wanted, list | tuple):
        return [conform(*pair, name) for pair in zip(found, wanted, strict=True)]
    if found.shape != tuple(wanted.shape):
        raise InputError(f"this use of {name} is not supported")
    return found.to(wanted.dtype)


def lower(
    graph: Graph,
    module: Any,
    inputs: Sequence[Value | None],
    finish: Callable[[Any, Value], Value] = lambda node, value: value,
) -> dict[Any, Any]:
    """Gives each node's value. `finish` may put another in the place of a tensor's."""
    nodes = list(module.graph.nodes)
    values: dict[Any, Any] = dict(
        zip(module.graph.find_nodes(op="placeholder"), inputs, strict=True)
    )
    calls = [n for n in nodes if n.op == "call_function" and n.target is not operator.getitem]
    if missing := sorted({name_of(node.target) for node in calls} - OPERATORS.keys()):
        raise InputError(f"it needs the operator {', '.join(missing)}, which is not supported")
    for node in nodes:
        graph.label = node.name
        if node.op == "get_attr":
            tensor = operator.attrgetter(node.target)(module).detach()
            found = graph.constant(tensor.tolist(), tensor.dtype).reshape(*tensor.shape)
        elif node.target is operator.getitem:
            found = values[node.args[0]][node.args[1]]
        elif node.op == "call_function":
            arguments = torch.fx.map_arg(arguments_of(node), values.__getitem__)
            found = OPERATORS[name_of(node.target)](Call(graph, node), *arguments)
            found = conform(found, node.meta.get("val"), name_of(node.target))
        else:
            continue
        values[node] = finish(node, found) if isinstance(found, Value) else found
    return values
