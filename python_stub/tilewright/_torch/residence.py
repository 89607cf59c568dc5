"""Keeps PyTorch's tensors on the device, and brings them back as soon as anybody uses one."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch

from tilewright._session import Buffer
from tilewright._torch.aten.builder import inverse
from tilewright._torch.internals import pytree

# By each absent tensor's id.
RECALLS: dict[int, Callable[[], None]] = {}


@cache
def absent(kind: type) -> type:
    """The class that a tensor of `kind` has while its own memory is out of date."""

    def intercept(cls: type, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for tensor in pytree.tree_leaves((args, kwargs)):
            if recall := RECALLS.get(id(tensor)):
                recall()
        return function(*args, **(kwargs or {}))

    def reduce(tensor: Any, protocol: int) -> Any:
        RECALLS[id(tensor)]()
        return tensor.__reduce_ex__(protocol)

    def copy(tensor: Any, memo: Any) -> Any:
        RECALLS[id(tensor)]()
        return tensor.__deepcopy__(memo)

    members = {"__reduce_ex__": reduce, "__deepcopy__": copy, "__slots__": ()}
    return type(
        kind.__name__,
        (kind,),
        {"__torch_function__": classmethod(torch.compiler.disable(intercept)), **members},
    )


def device_order(rank: int) -> list[int]:
    """A convolution's weights lie as their gradient is computed, with the features innermost."""
    return [*range(2, rank), 1, 0] if rank > 2 else list(range(rank))


class Residence:
    """Sends `tensors` to `buffers`, but for those whose numbers are `blank`. Any use of one of
    them, or of `others`, then calls `recall` first."""

    def __init__(
        self,
        tensors: Sequence[Any],
        buffers: Sequence[Buffer],
        blank: Sequence[int],
        others: Sequence[Any],
        recall: Callable[[], None],
    ) -> None:
        self._pairs = list(zip(tensors, buffers, strict=True))
        for tensor, buffer in (self._pairs[n] for n in set(range(len(tensors))) - set(blank)):
            buffer.write(tensor.detach().permute(device_order(tensor.dim())))
        self._kinds: list[tuple[Any, Any]] = [
            (tensor, type(tensor)) for tensor in (*tensors, *others)
        ]
        for tensor, kind in self._kinds:
            RECALLS[id(tensor)] = recall
            tensor.__class__ = absent(kind)

    def fetch(self, changed: Sequence[int]) -> None:
        """Ends that, and brings back the tensors of these numbers."""
        for tensor, kind in self._kinds:
            tensor.__class__ = kind
            RECALLS.pop(id(tensor), None)
        for tensor, buffer in map(self._pairs.__getitem__, changed):
            found = torch.from_numpy(buffer.read())
            tensor.detach().copy_(found.permute(inverse(device_order(tensor.dim()))))
