"""Traces a net and its loss, with their gradients, and leaves both as they were."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from tilewright._errors import InputError, exporting
from tilewright._torch.aten.lowering import decompositions
from tilewright._torch.internals import attributes_of, pytree, trace_atens


class AssignmentsAsCopies(TorchFunctionMode):  # type: ignore[misc]
    """A trace would not see `tensor.data = other`."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function != torch.Tensor.data.__set__:
            return function(*args, **(kwargs or {}))
        tensor, value = args
        if tensor.requires_grad or tensor.shape != value.shape:
            raise InputError(
                "the net replaces the data of a tensor that it trains, or changes its shape"
            )
        return tensor.copy_(value.detach())


class Objective:
    def __init__(self, net: Any, loss: Callable[..., Any]) -> None:
        self._net, self._loss = net, loss

    def modules(self) -> list[Any]:
        own = self._loss.modules() if isinstance(self._loss, torch.nn.Module) else ()
        return list(dict.fromkeys([*self._net.modules(), *own]))

    def _slots(self) -> list[tuple[dict[str, Any], str]]:
        """Where the modules keep tensors: as parameters, as buffers, or as plain attributes."""
        homes = [home for module in self.modules() for home in attributes_of(module)]
        return [(h, name) for h in homes for name, v in h.items() if isinstance(v, torch.Tensor)]

    def tensors(self) -> list[Any]:
        """Each once, though several modules may share it."""
        return list({id(home[name]): home[name] for home, name in self._slots()}.values())

    @contextmanager
    def _replaced(self, stand_ins: Sequence[Any]) -> Iterator[list[Any]]:
        """By the end, the list holds whatever has taken each one's place."""
        numbers = {id(tensor): number for number, tensor in enumerate(self.tensors())}
        slots = [(home, name, numbers[id(home[name])]) for home, name in self._slots()]
        saved = [(home, dict(home)) for module in self.modules() for home in attributes_of(module)]
        try:
            for home, name, number in slots:
                home[name] = stand_ins[number]
            yield (news := list(stand_ins))
            for home, name, number in slots:
                if (new := home[name]) is not stand_ins[number]:
                    if not torch.is_tensor(new) or (new.shape, new.dtype) != (
                        news[number].shape,
                        news[number].dtype,
                    ):
                        raise InputError(f"the net changes the shape or the type of '{name}'")
                    news[number] = new.detach().clone()
        finally:
            for home, contents in saved:
                home.clear()
                home.update(contents)

    def trace(self, trained: set[int], batch: Any) -> Any:
        """From the tensors, the batch's and the loss's scale, to the loss, the new value of each of
        the tensors that is not trained, and the gradient of each input."""
        tensors, (leaves, structure) = self.tensors(), pytree.tree_flatten(batch)

        def compute(*inputs: Any) -> tuple[Any, ...]:
            own = [tensor if tensor.requires_grad else tensor.clone() for tensor in inputs]
            given = iter(own[len(tensors) :])
            x, y = pytree.tree_unflatten(
                [next(given) if torch.is_tensor(v) else v for v in leaves], structure
            )
            with self._replaced(own[: len(tensors)]) as news, AssignmentsAsCopies():
                scores = (
                    self._net(**x)
                    if isinstance(x, Mapping)
                    else self._net(*x if isinstance(x, tuple) else (x,))
                )
                value = self._loss(scores, y)
            if not torch.is_tensor(value) or value.numel() != 1 or not value.requires_grad:
                raise InputError(
                    "the loss must be one number, which depends on the optimizer's parameters"
                )
            kept = (None if n in trained else new.detach() for n, new in enumerate(news))
            return value.reshape(()).clone(), *kept

        inputs = [tensor.detach().requires_grad_(n in trained) for n, tensor in enumerate(tensors)]
        inputs += [leaf.detach() for leaf in leaves if torch.is_tensor(leaf)]
        try:
            with exporting("the step cannot be traced"), torch.enable_grad():
                return trace_atens(compute, inputs, decompositions(), joint=True)
        except InputError as error:
            if "FakeTensor" not in str(error):
                raise
            raise InputError(
                "the step uses a tensor that is neither in the batch nor in the net; "
                "pass it in `y`, or make the loss an nn.Module that holds it"
            ) from error
