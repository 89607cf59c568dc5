"""Tells, on every call, whether a weight still holds what it was compiled with.

Only reading it can tell: PyTorch learns nothing of a write through NumPy, DLPack or an address.
"""

import ctypes
from typing import Any

import xxhash


def fingerprint(tensor: Any) -> tuple[object, ...]:
    """Equal only for tensors of equal contents, in any process."""
    storage = tensor.untyped_storage()
    # Unlike numpy(), this takes every type and leaves the storage resizable.
    memory = memoryview((ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr()))
    start = tensor.storage_offset() * tensor.element_size()
    end = start + tensor.nbytes if tensor.is_contiguous() else None
    digest = xxhash.xxh3_128_digest(memory[start:end])
    return digest, tensor.dtype, tensor.shape, tensor.stride(), tensor.is_neg()
