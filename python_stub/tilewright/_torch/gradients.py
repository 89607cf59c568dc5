"""Gives a compiled run its gradients, should anybody ask, by running the graph again eagerly."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd.forward_ad import unpack_dual


def needs_gradient(value: Any) -> bool:
    return bool(getattr(value, "requires_grad", False))


def has_tangent(value: Any) -> bool:
    """Whether forward-mode differentiation follows it, which only an eager run can do."""
    return bool(torch.is_tensor(value)) and unpack_dual(value).tangent is not None


class Recompute(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        context: Any,
        compiled: Callable[..., Any],
        graph: Any,
        differentiable: Sequence[bool],
        *arguments: Any,
    ) -> Any:
        context.graph = graph
        context.others = [None if torch.is_tensor(value) else value for value in arguments]
        context.save_for_backward(*(v if torch.is_tensor(v) else None for v in arguments))
        results = compiled(*arguments)
        pairs = zip(results, differentiable, strict=True)
        context.mark_non_differentiable(*(r for r, has in pairs if torch.is_tensor(r) and not has))
        return results

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        with torch.enable_grad():
            # Views keep apart two arguments of which one was computed from the other.
            arguments = [
                other if saved is None else saved.view_as(saved)
                for saved, other in zip(context.saved_tensors, context.others, strict=True)
            ]
            pairs = zip(context.graph(*arguments), gradients, strict=True)
        results, seeds = zip(*(pair for pair in pairs if needs_gradient(pair[0])), strict=True)
        wanted = list(filter(needs_gradient, arguments))
        options = {"allow_unused": True, "create_graph": torch.is_grad_enabled()}
        found = iter(torch.autograd.grad(results, wanted, seeds, **options))
        return None, None, None, *(next(found) if needs_gradient(a) else None for a in arguments)
