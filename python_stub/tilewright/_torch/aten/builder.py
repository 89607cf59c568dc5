"""Tensors of fixed shape, with the arithmetic, views and reductions that operators are made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from tilewright._errors import InputError

Shape = tuple[int, ...]
OPSET = 21
# The runtime would copy a smaller port anyway.
LENT_BYTES = 128 << 10
TYPES = {
    torch.float32: TensorProto.FLOAT,
    torch.float64: TensorProto.DOUBLE,
    torch.int64: TensorProto.INT64,
    torch.int32: TensorProto.INT32,
    torch.int16: TensorProto.INT16,
    torch.int8: TensorProto.INT8,
    torch.uint8: TensorProto.UINT8,
    torch.bool: TensorProto.BOOL,
}


def type_code(dtype: Any) -> int:
    if dtype not in TYPES:
        raise InputError(f"it has a tensor of {dtype}")
    return int(TYPES[dtype])


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def memory_order(tensor: Any) -> list[int]:
    """Its axes, outermost first. Those that are broadcast stay where they are."""
    strides = tensor.stride()
    moving = [dim for dim in range(tensor.dim()) if strides[dim] and tensor.shape[dim] > 1]
    ranked = iter(sorted(moving, key=lambda dim: -strides[dim]))
    return [next(ranked) if dim in moving else dim for dim in range(tensor.dim())]


class Graph:
    def __init__(self, *, borrows: bool) -> None:
        """If the device `borrows` its caller's memory, large ports take up none of its own."""
        self._borrows = borrows
        self.label = ""  # Names the nodes that are added next, for errors and profiles.
        self.is_random = False
        self._proto = onnx.GraphProto(name="graph")
        self._count = 0

    def _name(self) -> str:
        self._count += 1
        return f"t{self._count}"

    def _port(self, value: "Value", is_lent: bool) -> onnx.ValueInfoProto:
        port = helper.make_tensor_value_info(value.name, type_code(value.dtype), value.shape)
        if is_lent and self._borrows and value.size * value.dtype.itemsize >= LENT_BYTES:
            port.type.denotation = "tilewright.lent"
        return port

    def input(self, shape: Sequence[int], dtype: Any) -> "Value":
        value = Value(self, self._name(), tuple(shape), dtype)
        self._proto.input.append(self._port(value, is_lent=True))
        return value

    def output(self, value: "Value", *, is_lent: bool = True) -> None:
        self._proto.output.append(self._port(value.op("Identity"), is_lent))

    def constant(self, numbers: Any, dtype: Any = torch.int64) -> "Value":
        with np.errstate(over="ignore"):
            array = np.asarray(numbers).astype(helper.tensor_dtype_to_np_dtype(type_code(dtype)))
        value = Value(self, self._name(), array.shape, dtype)
        self._proto.initializer.append(numpy_helper.from_array(array, value.name))
        return value

    def node(
        self,
        kind: str,
        inputs: Sequence["Value"],
        results: Sequence[tuple[Sequence[int], Any]],
        **attributes: Any,
    ) -> list["Value"]:
        """`results` are their shapes and types."""
        values = [Value(self, self._name(), tuple(shape), dtype) for shape, dtype in results]
        taken, given = ([value.name for value in group] for group in (inputs, values))
        domain, _, kind = kind.rpartition("::")
        label = f"{self.label}/{values[0].name}"
        node = helper.make_node(kind, taken, given, label, domain=domain, **attributes)
        self._proto.node.append(node)
        return values

    def model(self) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("tilewright", 1)]
        return helper.make_model(self._proto, opset_imports=opsets, ir_version=10)


@dataclass(frozen=True, eq=False)
class Value:
    graph: Graph
    name: str
    shape: Shape
    dtype: Any

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    def axes(self, dims: int | Sequence[int] | None) -> list[int]:
        """As ATen's reductions read them: none means all, and a scalar has an axis in name only."""
        chosen = [dims] if isinstance(dims, int) else dims or range(self.rank)
        return sorted(dim % self.rank for dim in chosen if self.rank)

    def like(self, other: Any) -> "Value":
        """`other`, or if that is a number, the same in this tensor's type."""
        return other if isinstance(other, Value) else self.graph.constant(other, self.dtype)

    def op(
        self, kind: str, *others: Any, shape: Any = None, dtype: Any = None, **attributes: Any
    ) -> "Value":
        """Without a `shape`, the operands are broadcast."""
        inputs = [self, *map(self.like, others)]
        if shape is None:
            shape = np.broadcast_shapes(*(value.shape for value in inputs))
        return self.graph.node(kind, inputs, [(shape, dtype or self.dtype)], **attributes)[0]

    def __add__(self, other: Any) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.op("Sub", other)

    def __rsub__(self, other: Any) -> "Value":
        return self.like(other) - self

    def __mul__(self, other: Any) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.op("Div", other)

    def __neg__(self) -> "Value":
        return self.op("Neg")

    def __matmul__(self, other: "Value") -> "Value":
        batch = np.broadcast_shapes(self.shape[:-2], other.shape[:-2])
        return self.op("MatMul", other, shape=(*batch, self.shape[-2], other.shape[-1]))

    def test(self, kind: str, *others: Any) -> "Value":
        return self.op(kind, *others, dtype=torch.bool)

    def choose(self, chosen: Any, other: Any) -> "Value":
        """One of the two is a Value."""
        typed = chosen if isinstance(chosen, Value) else other
        return self.op("Where", typed.like(chosen), typed.like(other), dtype=typed.dtype)

    def rsqrt(self) -> "Value":
        return self.op("Sqrt").op("Reciprocal")

    def to(self, dtype: Any) -> "Value":
        return self if dtype == self.dtype else self.op("Cast", dtype=dtype, to=type_code(dtype))

    def reshape(self, *shape: int) -> "Value":
        if shape == self.shape:
            return self
        return self.op("Reshape", self.graph.constant(shape), shape=shape, allowzero=1)

    def expand(self, *shape: int) -> "Value":
        if shape == self.shape:
            return self
        return self.op("Expand", self.graph.constant(shape), shape=shape)

    def along(self, axis: int, rank: int) -> "Value":
        """A vector, ready to be broadcast."""
        return self.reshape(*(self.size if dim == axis else 1 for dim in range(rank)))

    def permute(self, *order: int) -> "Value":
        if list(order) == sorted(order):
            return self
        return self.op("Transpose", shape=[self.shape[dim] for dim in order], perm=order)

    def swap(self, first: int = -2, second: int = -1) -> "Value":
        order = list(range(self.rank))
        order[first], order[second] = order[second], order[first]
        return self.permute(*order)

    def slice(self, axis: int, start: int | None, stop: int | None, step: int = 1) -> "Value":
        """As Python slices."""
        taken = range(self.shape[axis])[start:stop:step]
        if taken == range(self.shape[axis]):
            return self
        shape = list(self.shape)
        shape[axis] = len(taken)
        if not taken:
            return self.like(0).expand(*shape)
        # A stop of -1 would count from the end.
        end = taken.stop if taken.stop >= 0 else -self.shape[axis] - 1
        bounds = [self.graph.constant([number]) for number in (taken.start, end, axis, step)]
        return self.op("Slice", *bounds, shape=shape)

    def pad(self, axis: int, before: int, after: int, filler: Any = 0) -> "Value":
        """A negative amount cuts."""
        axis %= self.rank
        kept = self.slice(axis, max(-before, 0), max(self.shape[axis] + min(after, 0), 0))
        before, after = max(before, 0), max(after, 0)
        if before == after == 0:
            return kept
        shape = [size + (before + after) * (dim == axis) for dim, size in enumerate(kept.shape)]
        amounts, axes = self.graph.constant([before, after]), self.graph.constant([axis])
        return kept.op("Pad", amounts, filler, axes, shape=shape)

    def reduce(self, kind: str, axes: Sequence[int], keeps: bool = True) -> "Value":
        if not axes:
            return self
        shape = [1 if dim in axes else size for dim, size in enumerate(self.shape)]
        found = self.op(f"Reduce{kind}", self.graph.constant(axes), shape=shape)
        rest = [size for dim, size in enumerate(self.shape) if dim not in axes]
        return found if keeps else found.reshape(*rest)

    def sum(self, *axes: int) -> "Value":
        """Keeps them, as ones."""
        return self.reduce("Sum", [axis % self.rank for axis in axes])

    def stored(self, order: Sequence[int] | None = None, *, exact: bool = False) -> "Value":
        """The same, written to memory with its axes in `order`. If `exact`, never in f16."""
        order = range(self.rank) if order is None else order
        kept = self.permute(*order).op("tilewright::Stored", exact=int(exact))
        return kept.permute(*inverse(order))


def counting(like: Value, axis: int) -> Value:
    """Each position along an axis of `like`, ready to be broadcast."""
    graph, count = like.graph, like.shape[axis]
    bounds = [graph.constant(number) for number in (0, count, 1)]
    return graph.node("Range", bounds, [((count,), torch.int64)])[0].along(
        axis % like.rank, like.rank
    )
