"""Views, the operators that undo them in a backward graph, and reductions."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from math import prod
from typing import Any

import torch

from tilewright._errors import InputError
from tilewright._torch.aten.builder import Value, counting
from tilewright._torch.aten.lowering import OPERATORS, Call, lowers


@lowers(
    "alias", "clone", "detach", "lift_fresh_copy", "squeeze", "unsqueeze", "view", "_unsafe_view"
)
def reshape(call: Call, x: Value, *options: Any) -> Value:
    if call.result.dtype != x.dtype:
        raise InputError("a view of another type is not supported")
    return x.reshape(*call.result.shape)


@lowers("expand")
def expand(call: Call, x: Value, *options: Any) -> Value:
    return x.expand(*call.result.shape)


@lowers("permute")
def permute(call: Call, x: Value, order: Sequence[int]) -> Value:
    return x.permute(*(dim % x.rank for dim in order))


@lowers("t", "transpose")
def transpose(call: Call, x: Value, first: int = 0, second: int = -1) -> Value:
    return x.swap(first, second) if x.rank else x


@lowers("slice")
def take_slice(call: Call, x: Value, *where: Any) -> Value:
    return x.slice(*where)


@lowers("select")
def select(call: Call, x: Value, axis: int, index: int) -> Value:
    return x.slice(axis, index, index + 1 or None).reshape(*call.result.shape)


@lowers("split", "split_with_sizes")
def split(call: Call, x: Value, sizes: Any, axis: int) -> list[Value]:
    ends = list(accumulate(part.shape[axis] for part in call.result))
    return [x.slice(axis, start, end) for start, end in zip([0, *ends], ends, strict=False)]


@lowers("flip")
def flip(call: Call, x: Value, axes: Sequence[int]) -> Value:
    for axis in axes if x.rank else ():
        x = x.slice(axis, None, None, -1)
    return x


@lowers("repeat")
def repeat(call: Call, x: Value, counts: Sequence[int]) -> Value:
    x = x.reshape(*[1] * (len(counts) - x.rank), *x.shape)
    return x.op("Tile", call.graph.constant(counts), shape=call.result.shape)


@lowers("cat")
def concatenate(call: Call, parts: Sequence[Value], axis: int) -> Value:
    first, *others = [call.value(part) for part in parts if part.size] or [parts[0]]
    return first.op("Concat", *others, shape=call.result.shape, axis=axis) if others else first


@lowers("constant_pad_nd")
def pad(call: Call, x: Value, amounts: Sequence[int], filler: Any) -> Value:
    for number in range(len(amounts) // 2):
        x = x.pad(-1 - number, amounts[2 * number], amounts[2 * number + 1], filler)
    return x


def place(part: Value, axis: int, taken: range, extent: int) -> Value:
    """Zeros, with `part` at the positions `taken` of a longer axis."""
    axis %= part.rank
    before, after = part.shape[:axis], part.shape[axis + 1 :]
    if taken.step > 1:
        part = part.reshape(*before, len(taken), 1, *after).pad(axis + 1, 0, taken.step - 1)
        part = part.reshape(*before, len(taken) * taken.step, *after)
    start = taken.start if taken else 0
    return part.pad(axis, start, extent - start - part.shape[axis])


@lowers("slice_backward")
def slice_backward(
    call: Call, gradient: Value, shape: Sequence[int], axis: int, *bounds: int
) -> Value:
    return place(gradient, axis, range(shape[axis])[slice(*bounds)], shape[axis])


@lowers("slice_scatter")
def slice_scatter(call: Call, x: Value, part: Value, axis: int, *bounds: int) -> Value:
    taken, extent = range(x.shape[axis])[slice(*bounds)], x.shape[axis]
    is_taken = call.graph.constant([i in taken for i in range(extent)], torch.bool)
    placed = place(call.value(part), axis, taken, extent)
    return is_taken.along(axis % x.rank, x.rank).choose(placed, x)


@lowers("select_scatter")
def select_scatter(call: Call, x: Value, part: Value, axis: int, index: int) -> Value:
    shape = [1 if dim == axis % x.rank else size for dim, size in enumerate(x.shape)]
    is_taken = counting(x, axis).test("Equal", index % x.shape[axis])
    return is_taken.choose(call.value(part).reshape(*shape), x)


@lowers("sum")
def total(call: Call, x: Value, *options: Any) -> Value:
    axes = x.axes(options[0] if len(options) > 1 else None)
    return call.value(x).sum(*axes).reshape(*call.result.shape)


@lowers("mean")
def mean(call: Call, x: Value, *options: Any) -> Value:
    return total(call, x, *options) / float(x.size / max(prod(call.result.shape), 1))


@lowers("var_mean")
def variance_and_mean(call: Call, x: Value, dims: Any, correction: Any, keeps: bool) -> list[Value]:
    if call.overload != "correction":
        raise InputError("this form of var is not supported")
    axes = x.axes(dims)
    count = prod(x.shape[axis] for axis in axes)
    centre = x.sum(*axes) / count
    centred, free = x - centre, max(count - (1 if correction is None else correction), 0)
    shape = [1 if n in axes else size for n, size in enumerate(x.shape) if keeps or n not in axes]
    return [part.reshape(*shape) for part in ((centred * centred).sum(*axes) / free, centre)]


@lowers("var")
def variance(call: Call, x: Value, *options: Any) -> Value:
    return variance_and_mean(call, x, *options)[0]


@lowers("linalg_vector_norm")
def vector_norm(call: Call, x: Value, order: float, dims: Any, keeps: bool, dtype: Any) -> Value:
    if order not in (1, 2):
        raise InputError(f"a norm of order {order} is not supported")
    return call.value(x).reduce(f"L{order:.0f}", x.axes(dims), keeps) if x.rank else x.op("Abs")


def extreme(kind: str, call: Call, x: Value, dims: Any = None, keeps: bool = False) -> Any:
    """With one axis, max and min also give the first position."""
    if not isinstance(call.result, list | tuple):
        return x.reduce(kind, x.axes(dims), keeps)
    return [x.reduce(kind, x.axes(dims), keeps), position(kind, call, x, dims, keeps)]


def position(kind: str, call: Call, x: Value, axis: int | None, keeps: bool) -> Value:
    result = call.result[1] if isinstance(call.result, list | tuple) else call.result
    if axis is None or not x.rank:
        x, axis = x.reshape(x.size), 0
    shape = [1 if dim == axis % x.rank else size for dim, size in enumerate(x.shape)]
    return x.op(f"Arg{kind}", shape=shape, dtype=torch.int64, axis=axis).reshape(*result.shape)


for name, kind in (("max", "Max"), ("min", "Min")):
    OPERATORS[name] = OPERATORS[f"a{name}"] = partial(extreme, kind)
    OPERATORS[f"arg{name}"] = partial(position, kind)


@lowers("any")
def any_of(call: Call, x: Value, dims: Any = None, keeps: bool = False) -> Value:
    if not x.size:
        return x.like(0).expand(*call.result.shape)
    flags = x.to(torch.bool).to(torch.int32)
    return flags.reduce("Max", [] if dims == [] else x.axes(dims), keeps)


@lowers("cumsum")
def cumulative_sum(call: Call, x: Value, axis: int, dtype: Any) -> Value:
    return call.value(x).op("CumSum", call.graph.constant(axis), shape=x.shape)


@lowers("_assert_tensor_metadata")
def ignore(call: Call, *arguments: Any) -> None:
    """Tracing has checked it."""
