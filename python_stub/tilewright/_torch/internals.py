"""The private names of PyTorch in use. A name belongs here only if it has no public equal.

Ruff refuses a private attribute in the other files of this folder.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch._decomp import decomposition_table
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
