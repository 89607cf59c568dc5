"""The sizes that Dynamo leaves open in a graph, and the values for which an export of it holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from tilewright._torch.symbols import is_symbolic, user_inputs


@dataclass(frozen=True)
class Openings:
    """Arguments are known by their positions."""

    axes: dict[int, list[int]]  # For each live tensor, its open axes.
    sizes: dict[int, tuple[int, int]]  # For a number that is an open size, its tensor and axis.

    def __bool__(self) -> bool:
        return any(self.axes.values())

    def key_of(self, position: int, tensor: Any) -> object:
        """All that one package needs to stay the same about a live tensor."""
        if not self.axes[position]:
            return tensor.dtype, tensor.shape, tensor.stride()
        shape = [None if a in self.axes[position] else n for a, n in enumerate(tensor.shape)]
        return tensor.dtype, tuple(shape), tensor.is_contiguous() or order_of(tensor.stride())


def order_of(strides: Sequence[int]) -> tuple[int, ...]:
    """The axes from the outermost in memory to the innermost."""
    return tuple(sorted(range(len(strides)), key=lambda axis: -strides[axis]))


def find_openings(ports: Sequence[Any], live: Sequence[int]) -> Openings:
    """`ports` are the graph's placeholders."""
    examples = [port.meta.get("example_value") for port in ports]
    axes = {
        i: [
            axis for axis, size in enumerate(getattr(examples[i], "shape", ())) if is_symbolic(size)
        ]
        for i in live
    }
    homes = {str(examples[i].shape[axis]): (i, axis) for i in live for axis in axes[i]}
    sizes = {
        position: homes[str(example)]
        for position, example in enumerate(examples)
        if isinstance(example, torch.SymInt) and str(example) in homes
    }
    return Openings(axes, sizes)


def guards_of(program: Any) -> str:
    """What exporting assumed of its inputs' sizes. Dynamo, which saw less, does not check it."""
    sizes = [size for tensor in user_inputs(program) for size in tensor.shape]
    symbolic = [size for size in sizes if isinstance(size, torch.SymInt)]
    environment = symbolic[0].node.shape_env if symbolic else ShapeEnv()
    return environment.produce_guards_expression(sizes, ignore_static=False) or "True"


class Guards:
    def __init__(self, expression: str) -> None:
        self._code = compile(expression, "<guards>", "eval")
        self._environment = ShapeEnv()

    def hold_for(self, tensors: Sequence[Any]) -> bool:
        sizes = [size for tensor in tensors for size in tensor.shape]
        return bool(self._environment.evaluate_guards_expression(self._code, sizes))
