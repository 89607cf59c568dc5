"""Makes an exported program refuse the indices that eager PyTorch refuses.

ONNX counts a negative index from the end, which most of PyTorch's operators do not. A run fails on
an index past the end, so a negative one is moved there.
"""

import math
from collections.abc import Callable
from typing import Any

import torch

from tilewright._torch.internals import EMBEDDING_BAGS
from tilewright._torch.scalars import Overload, by_name

aten = torch.ops.aten
Emit = Callable[..., Any]

# The argument that holds the indices. `x[i]`, take, put and index_fill count from the end.
INDICES = {
    aten.embedding: "indices",
    aten.embedding_bag: "indices",
    **dict.fromkeys(EMBEDDING_BAGS, "indices"),
    aten.gather: "index",
    aten.index_add: "index",
    aten.index_copy: "index",
    aten.index_reduce: "index",
    aten.index_select: "index",
    aten.scatter: "index",
    aten.scatter_add: "index",
    aten.scatter_reduce: "index",
    aten.take_along_dim: "indices",
}
# An index past the end would not stop these, which become comparisons or add an offset to it.
UNCHECKED = {
    aten.cross_entropy_loss: "target",
    aten.max_unpool2d: "indices",
    aten.max_unpool3d: "indices",
    aten.nll_loss: "target",
    aten.nll_loss2d: "target",
    aten.nll_loss_forward: "target",
    aten.nll_loss2d_forward: "target",
    aten.nll_loss_nd: "target",
    aten.one_hot: "self",
}


def replace_argument(node: Any, name: str, value: Any) -> None:
    if name in node.kwargs:
        node.update_kwarg(name, value)
    else:
        node.update_arg(list(by_name(node.target, (), {})).index(name), value)


def unwrapped(emit: Emit, indices: Any) -> Any:
    beyond = torch.iinfo(indices.meta["val"].dtype).max
    return emit(aten.masked_fill.Scalar, indices, emit(aten.lt.Scalar, indices, 0), beyond)


def looked_up(emit: Emit, indices: Any, count: int, ignored: int | None) -> Any:
    """The same indices, but read from a table of all `count`."""
    table = emit(aten.arange.default, count)
    if ignored is None:
        return emit(aten.index.Tensor, table, [unwrapped(emit, indices)])
    is_ignored = emit(aten.eq.Scalar, indices, ignored)
    places = emit(aten.masked_fill.Scalar, unwrapped(emit, indices), is_ignored, 0)
    found = emit(aten.index.Tensor, table, [places])
    return emit(aten.masked_fill.Scalar, found, is_ignored, ignored)


def count_choices(node: Any, given: dict[str, Any]) -> Any:
    """The classes, or the places in a plane, among which an index chooses."""
    if node.target.overloadpacket is aten.one_hot:
        return node.meta["val"].shape[-1]
    if "output_size" in given:
        return math.prod(given["output_size"])
    scores = given["self"].meta["val"]
    return scores.shape[min(scores.ndim - 1, 1)]


def guard(node: Any) -> None:
    def emit(target: Any, *arguments: Any) -> Any:
        with node.graph.inserting_before(node):
            return node.graph.call_function(target, arguments)

    operator, given = node.target.overloadpacket, by_name(node.target, node.args, node.kwargs)
    # Only the form without an axis refuses.
    if operator is aten.take_along_dim and given["dim"] is not None:
        return
    if name := INDICES.get(operator):
        replace_argument(node, name, unwrapped(emit, given[name]))
    # A loss may be given probabilities instead.
    elif (name := UNCHECKED.get(operator)) and given[name].meta["val"].dtype == torch.int64:
        count = count_choices(node, given)
        replace_argument(node, name, looked_up(emit, given[name], count, given.get("ignore_index")))


def guard_indices(program: Any) -> None:
    for module in program.graph_module.modules():
        for node in list(module.graph.nodes):
            if isinstance(node.target, Overload):
                guard(node)
        module.recompile()
