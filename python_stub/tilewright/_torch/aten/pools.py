"""Pooling over two dimensions."""

from collections.abc import Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import torch

from tilewright._torch.aten.builder import Value, counting
from tilewright._torch.aten.layers import Window, each_axis
from tilewright._torch.aten.lowering import Call, lowers


def as_images(x: Value) -> Value:
    """A pool also takes one image with no batch."""
    return x.reshape(*[1] * (4 - x.rank), *x.shape)


def window_of(x: Value, sizes: Any, strides: Any, padding: Any, dilations: Any = 1) -> Window:
    return Window.over(x, strides or sizes, padding, dilations, x.shape[1])


@lowers("max_pool2d_with_indices")
def max_pool(call: Call, x: Value, sizes: Any, *settings: Any) -> list[Value]:
    """The first of equal elements counts, but the last NaN."""
    x, sizes, shape = as_images(x), each_axis(sizes, 2), call.result[0].shape
    window, width = window_of(x, sizes, *settings[:3]), x.shape[3]
    places = (counting(x, 2) * width + counting(x, 3)).to(torch.int32)

    def under_tap(image: Value, tap: Sequence[int], filler: float) -> Value:
        for axis, side in enumerate(shape[-2:]):
            start = tap[axis] * window.dilations[axis] - window.padding[axis]
            end = start + (side - 1) * window.strides[axis] + 1
            image = image.pad(axis + 2, -start, end - image.shape[axis + 2], filler)
            image = image.slice(axis + 2, 0, None, window.strides[axis])
        return image

    def keep_larger(best: tuple[Value, Value], other: tuple[Value, Value]) -> tuple[Value, Value]:
        wins = other[0].test("Greater", best[0]).op("Or", other[0].test("IsNaN"))
        wins = wins.op("Or", best[1].test("Less", 0))
        return wins.choose(other[0], best[0]), wins.choose(other[1], best[1])

    taps = product(*map(range, sizes))
    found = reduce(
        keep_larger, ((under_tap(x, t, -np.inf), under_tap(places, t, -1)) for t in taps)
    )
    return [value.reshape(*shape) for value in found]


@lowers("max_pool2d_with_indices_backward")
def max_pool_backward(call: Call, gradient: Value, x: Value, *settings: Any) -> Value:
    gradient, indices = as_images(gradient), as_images(settings[-1])
    batch, channels, height, width = as_images(x).shape
    flat = (batch, channels, gradient.shape[2] * gradient.shape[3])
    zeros = x.like(0).expand(batch, height * width, channels)
    operands = (value.reshape(*flat).swap() for value in (indices, gradient))
    found = zeros.op("ScatterElements", *operands, shape=zeros.shape, axis=1, reduction="add")
    return found.swap().reshape(*x.shape)


def averaging(
    x: Value, sides: Sequence[int], sizes: Any, *settings: Any
) -> tuple[Window, Value, Value]:
    """The window, its weights of one, and what each sum is divided by."""
    strides, padding, _, counts_padding, divisor = settings
    sizes = each_axis(sizes, 2)
    window, counts = window_of(x, sizes, strides, padding), []
    for axis, side in enumerate(sides):
        margin = window.padding[axis] * counts_padding
        starts = np.arange(side) * window.strides[axis] - window.padding[axis]
        counts.append(
            np.minimum(starts + sizes[axis], x.shape[axis + 2] + margin)
            - np.maximum(starts, -margin)
        )
    return window, x.like(1).expand(x.shape[1], 1, *sizes), x.like(divisor or np.outer(*counts))


@lowers("avg_pool2d")
def average_pool(call: Call, x: Value, *settings: Any) -> Value:
    x, shape = as_images(x), call.result.shape
    window, ones, divisors = averaging(x, shape[-2:], *settings)
    return (window.convolve(x, ones, shape[-2:]) / divisors).reshape(*shape)


@lowers("avg_pool2d_backward")
def average_pool_backward(call: Call, gradient: Value, x: Value, *settings: Any) -> Value:
    window, ones, divisors = averaging(as_images(x), gradient.shape[-2:], *settings)
    return window.transposed(as_images(gradient) / divisors, ones, x.shape[-2:]).reshape(*x.shape)


def share_out(x: Value, sides: Sequence[int], *, backward: bool) -> Value:
    """Takes the last two axes to `sides`, with each window's mean, or back with its shares."""
    for axis, side in zip((x.rank - 2, x.rank - 1), sides, strict=True):
        fine, coarse = (side, x.shape[axis]) if backward else (x.shape[axis], side)
        starts, ends = (
            np.arange(coarse) * fine // coarse,
            -(-np.arange(1, coarse + 1) * fine // coarse),
        )
        shares = ((starts <= np.c_[:fine]) & (np.c_[:fine] < ends)) / (ends - starts)
        table = shares.T if backward else shares
        weights = x.like(table.reshape(*table.shape, *[1] * (x.rank - 1 - axis)))
        parts = x.reshape(*x.shape[: axis + 1], 1, *x.shape[axis + 1 :]) * weights
        # A product with zero would spread an infinity.
        x = weights.test("Equal", 0).choose(0, parts).reduce("Sum", [axis], keeps=False)
    return x


@lowers("_adaptive_avg_pool2d")
def adaptive_pool(call: Call, x: Value, sides: Sequence[int]) -> Value:
    return share_out(x, sides, backward=False)


@lowers("_adaptive_avg_pool2d_backward")
def adaptive_pool_backward(call: Call, gradient: Value, x: Value) -> Value:
    return share_out(gradient, x.shape[-2:], backward=True)
