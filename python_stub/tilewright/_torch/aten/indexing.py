"""Lookups, and the scatters that are their gradients. Updates that meet are added in order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from tilewright._errors import InputError
from tilewright._torch.aten.builder import Value, counting, inverse, memory_order
from tilewright._torch.aten.lowering import Call, lowers

NO_REDUCTION, MEAN = 0, 1


def strict(index: Value, extent: int) -> Value:
    """A negative index, which would count from the end, becomes one that is out of range."""
    return index.test("Less", 0).choose(extent, index)


def add_rows(table: Value, index: Value, rows: Value, reduction: str = "add") -> Value:
    """`index` has one row's number for each of `rows`."""
    index, rows = index.reshape(index.size, 1), rows.reshape(index.size, *table.shape[1:])
    return table.op(
        "ScatterND", index.to(torch.int64), rows, shape=table.shape, reduction=reduction
    )


@lowers("embedding")
def embedding(call: Call, table: Value, index: Value, padding: int, *modes: bool) -> Value:
    if any(modes):
        raise InputError("an embedding that is sparse, or scales by frequency, is not supported")
    return table.op("Gather", strict(index, table.shape[0]), shape=call.result.shape)


@lowers("embedding_dense_backward")
def embedding_backward(
    call: Call, gradient: Value, index: Value, count: int, padding: int, scales: bool
) -> Value:
    if padding >= 0:
        gradient = index.reshape(*index.shape, 1).test("Equal", padding).choose(0, gradient)
    return add_rows(gradient.like(0).expand(*call.result.shape), index, gradient)


@lowers("index_select")
def index_select(call: Call, x: Value, axis: int, index: Value) -> Value:
    index = strict(index, x.shape[axis]).reshape(index.size)
    return x.op("Gather", index, shape=call.result.shape, axis=axis)


@lowers("gather")
def gather(call: Call, x: Value, axis: int, index: Value, is_sparse: bool) -> Value:
    return x.op("GatherElements", strict(index, x.shape[axis]), shape=index.shape, axis=axis)


@lowers("scatter", "scatter_add")
def scatter(call: Call, x: Value, axis: int, index: Value, source: Any, *reduce: str) -> Value:
    if reduce:
        raise InputError("a scatter with `reduce` is not supported")
    updates = call.value(source)
    for dim in range(updates.rank):
        updates = updates.slice(dim, 0, index.shape[dim])
    reduction = "add" if "scatter_add" in str(call.node.target) else "none"
    operands = (strict(index, x.shape[axis]), updates.expand(*index.shape))
    return x.op("ScatterElements", *operands, shape=x.shape, axis=axis, reduction=reduction)


class Selection:
    """What `x[indices]` takes, by NumPy's rules, with the indexed axes moved to the front."""

    def __init__(self, x: Value, indices: Sequence[Value | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        if any(index.dtype in (torch.bool, torch.uint8) for index in given.values()):
            raise InputError("indexing by a mask is not supported")
        axes = list(given)
        self.order = [*axes, *(dim for dim in range(x.rank) if dim not in axes)]
        self.source = x.permute(*self.order)
        batch = np.broadcast_shapes(*(index.shape for index in given.values()))
        first, *others = (
            i.to(torch.int64).expand(*batch).reshape(*batch, 1) for i in given.values()
        )
        self.places = first.op("Concat", *others, shape=(*batch, len(axes)), axis=-1)
        self.shape = (*batch, *self.source.shape[len(axes) :])
        # The batch takes the place of the indexed axes if those are neighbours.
        skipped = axes[0] if axes[-1] - axes[0] < len(axes) else 0
        ahead = range(len(batch), len(batch) + skipped)
        self.arrangement = [*ahead, *(dim for dim in range(len(self.shape)) if dim not in ahead)]


@lowers("index", "_unsafe_index")
def take(call: Call, x: Value, indices: Sequence[Value | None]) -> Value:
    chosen = Selection(x, indices)
    return chosen.source.op("GatherND", chosen.places, shape=chosen.shape).permute(
        *chosen.arrangement
    )


@lowers("index_put", "_unsafe_index_put")
def put(call: Call, x: Value, indices: Sequence[Value | None], values: Value, adds: bool) -> Value:
    chosen = Selection(x, indices)
    values = call.value(values).expand(*(chosen.shape[dim] for dim in chosen.arrangement))
    operands = (chosen.places, values.permute(*inverse(chosen.arrangement)))
    options = {"shape": chosen.source.shape, "reduction": "add" if adds else "none"}
    return chosen.source.op("ScatterND", *operands, **options).permute(*inverse(chosen.order))


def strided(call: Call, x: Value, shape: Any, strides: Any, offset: Any) -> tuple[list[int], Value]:
    """The order of the axes of `x` in PyTorch's memory, and the places there that are meant."""
    like, order = call.example(0), memory_order(call.example(0))
    fills = like.untyped_storage().nbytes() == x.size * x.dtype.itemsize
    if not (fills and like.permute(order).is_contiguous()):
        raise InputError("as_strided of a part of a tensor is not supported")
    blank, places = x.like(0).expand(*shape), call.graph.constant(offset or 0)
    for axis, stride in enumerate(strides):
        places += counting(blank, axis) * stride
    return order, places


@lowers("as_strided")
def as_strided(call: Call, x: Value, *layout: Any) -> Value:
    order, places = strided(call, x, *layout)
    return x.permute(*order).reshape(x.size).op("Gather", places, shape=places.shape)


@lowers("as_strided_scatter")
def as_strided_scatter(call: Call, x: Value, part: Value, *layout: Any) -> Value:
    order, places = strided(call, x, *layout)
    laid = x.permute(*order)
    found = add_rows(laid.reshape(x.size), places, call.value(part), "none")
    return found.reshape(*laid.shape).permute(*inverse(order))


def weigh_labels(
    scores: Value, labels: Value, weights: Value | None, ignored: int
) -> tuple[Value, Value, Value]:
    """With an axis of one for the classes: the labels, whether each counts, and its weight."""
    axis = min(1, scores.rank - 1)
    labels = labels.reshape(*labels.shape[:axis], 1, *labels.shape[axis:]).to(torch.int64)
    counts = labels.test("Equal", ignored).op("Not")
    labels = strict(counts.choose(labels, 0), scores.shape[axis])
    found = weights.op("Gather", labels, shape=labels.shape) if weights else scores.like(1)
    return labels, counts, counts.choose(found, 0)


@lowers("nll_loss_forward", "nll_loss2d_forward")
def nll_loss(
    call: Call, scores: Value, labels: Value, weights: Any, reduction: int, ignored: int
) -> list[Value]:
    labels, counts, weights = weigh_labels(scores, labels, weights, ignored)
    picked = scores.op("GatherElements", labels, shape=labels.shape, axis=min(1, scores.rank - 1))
    losses = counts.choose(-picked * weights, 0)
    if reduction == NO_REDUCTION and scores.rank > 1:
        return [losses.reshape(*call.result[0].shape), scores.like(0)]
    total, weight = (part.sum(*range(part.rank)).reshape() for part in (losses, weights))
    return [total / weight if reduction == MEAN else total, weight]


@lowers("nll_loss_backward", "nll_loss2d_backward")
def nll_loss_backward(
    call: Call,
    gradient: Value,
    scores: Value,
    labels: Value,
    weights: Any,
    reduction: int,
    ignored: int,
    total_weight: Value,
) -> Value:
    labels, counts, weights = weigh_labels(scores, labels, weights, ignored)
    gradient = gradient.reshape(*labels.shape) if gradient.rank else gradient
    gradient = gradient / total_weight if reduction == MEAN else gradient
    is_label = counting(scores, min(1, scores.rank - 1)).test("Equal", labels).op("And", counts)
    return is_label.choose(-gradient * weights, 0)
