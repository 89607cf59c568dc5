"""The private names of PyTorch in use. A name belongs here only if it has no public equal.

Ruff refuses a private attribute in the other files of this folder.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, decomposition_table
from torch._export.utils import _compiling_state_context
from torch._functorch import config as autograd_settings
from torch._functorch.aot_autograd import aot_export_joint_simple
from torch.utils import _pytree as pytree

__all__ = [
    "ASSERT_ASYNC",
    "EMBEDDING_BAGS",
    "SET_GRAD_ENABLED",
    "decomposition_table",
    "parameters_of",
    "pytree",
]

# What graphs call for `assert`, for `torch.no_grad()` and its kin, and for `embedding_bag`.
ASSERT_ASYNC = torch._assert_async
SET_GRAD_ENABLED = torch._C._set_grad_enabled
EMBEDDING_BAGS = (torch.ops.aten._embedding_bag, torch.ops.aten._embedding_bag_forward_only)


def parameters_of(overload: Any) -> Sequence[Any]:
    """Each has a `name`, a `type` and a `default_value`."""
    return list(overload._schema.arguments)


def core_decompositions() -> dict[Any, Any]:
    return dict(core_aten_decompositions().items())


def trace_atens(
    function: Callable[..., Any], inputs: Sequence[Any], ways: Mapping[Any, Any], *, joint: bool
) -> Any:
    """AOTAutograd's graph of a function that changes no input, and returns no view.

    A `joint` one also takes the results' gradients, and gives those of the inputs.
    """
    # Libraries then leave out the shortcuts that look at a tensor's values.
    with _compiling_state_context():
        return aot_export_joint_simple(
            function, tuple(inputs), trace_joint=joint, decompositions=ways
        )


def keeping_saved_tensors() -> Any:
    """Within this, AOTAutograd makes backward graphs that may run more than once."""
    return autograd_settings.patch(donated_buffer=False)


def note_step(optimizer: Any) -> None:
    """A scheduler warns unless it sees that its optimiser has stepped."""
    optimizer._opt_called = True


def attributes_of(module: Any) -> list[dict[str, Any]]:
    """The dicts in which a module keeps its parameters, its buffers, and all else."""
    return [module._parameters, module._buffers, vars(module)]


def has_gradient_hooks(tensor: Any) -> bool:
    return bool(tensor._backward_hooks or tensor._post_accumulate_grad_hooks)


def has_step_hooks(optimizer: Any) -> bool:
    return bool(optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks)
