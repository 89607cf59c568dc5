"""A model's inputs and outputs, and the arrays that fill them."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from tilewright import _library
from tilewright._dimensions import Dimension
from tilewright._errors import InputError

Array = NDArray[Any]

# By tw_type.
TYPES: dict[int, tuple[str, Any]] = {
    1: ("f32", "float32"),
    2: ("u8", "uint8"),
    3: ("i8", "int8"),
    4: ("u16", "uint16"),
    5: ("i16", "int16"),
    6: ("i32", "int32"),
    7: ("i64", "int64"),
    9: ("bool", "bool"),
    10: ("f16", "float16"),
    11: ("f64", "float64"),
    12: ("u32", "uint32"),
    13: ("u64", "uint64"),
    16: ("bf16", ml_dtypes.bfloat16),
    17: ("f8e4m3fn", ml_dtypes.float8_e4m3fn),
    18: ("f8e4m3fnuz", ml_dtypes.float8_e4m3fnuz),
    19: ("f8e5m2", ml_dtypes.float8_e5m2),
    20: ("f8e5m2fnuz", ml_dtypes.float8_e5m2fnuz),
    21: ("u4", ml_dtypes.uint4),
    22: ("i4", ml_dtypes.int4),
    23: ("f4e2m1", ml_dtypes.float4_e2m1fn),
    24: ("f8e8m0", ml_dtypes.float8_e8m0fnu),
    25: ("u2", ml_dtypes.uint2),
    26: ("i2", ml_dtypes.int2),
}
# The runtime works in place in a large array that starts at a multiple of this.
ALIGNMENT = 128
LARGE_BYTES = 1 << 16


@dataclass(frozen=True)
class TensorInfo:
    name: str
    type: str  # Such as "f32".
    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # An open dimension is -1.
    nbytes: int  # With open dimensions, at their typical sizes.
    dimensions: tuple[Dimension | None, ...] = ()  # Empty, or for each axis the open one.
    is_state: bool = False  # Whether a stream keeps it.

    def __str__(self) -> str:
        pairs = zip(self.shape, self.dimensions or [None] * len(self.shape), strict=True)
        sizes = [(found.name or "?") if found else str(size) for size, found in pairs]
        return f"{self.name}: {self.type}[{', '.join(sizes)}]"


def with_shape(tensor: TensorInfo, shape: tuple[int, ...]) -> TensorInfo:
    if len(shape) != len(tensor.shape) or any(
        size < 0 or wanted not in (-1, size)
        for size, wanted in zip(shape, tensor.shape, strict=True)
    ):
        raise InputError(f"expected a shape for {tensor}, but found {shape}")
    return replace(tensor, shape=shape, nbytes=prod(shape) * tensor.dtype.itemsize, dimensions=())


def describe_dimension(info: _library.DimensionInfo) -> Dimension:
    return Dimension(_library.text(info.name), info.typical, info.lowest, info.highest)


def describe(info: _library.TensorInfo) -> TensorInfo:
    name, dtype = TYPES[info.type]
    shape = tuple(info.shape[: info.rank])
    pointers = info.dimensions[: info.rank] if -1 in shape else ()
    found = tuple(describe_dimension(p.contents) if p else None for p in pointers)
    label = _library.text(info.name)
    return TensorInfo(label, name, np.dtype(dtype), shape, info.bytes, found, bool(info.is_state))


def allocate(tensor: TensorInfo) -> Array:
    if tensor.nbytes < LARGE_BYTES:
        return np.empty(tensor.shape, tensor.dtype)
    memory = np.empty(tensor.nbytes + ALIGNMENT, np.uint8)
    return np.ndarray(tensor.shape, tensor.dtype, memory, -memory.ctypes.data % ALIGNMENT)


def as_list(examples: Any) -> list[Any]:
    return list(examples) if isinstance(examples, list | tuple) else [examples]


def as_array(value: Any) -> Array:
    """Shares the memory of a NumPy array, or of anything that speaks DLPack."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return np.asarray(value)
    if hasattr(value, "detach"):  # PyTorch exports no tensor that has a gradient.
        value = value.detach().resolve_neg().cpu()
    if "bfloat16" in str(getattr(value, "dtype", "")):
        # NumPy's DLPack has no such type.
        return np.asarray(value.float() if hasattr(value, "float") else value).astype(
            ml_dtypes.bfloat16
        )
    return np.from_dlpack(value)


def is_float(dtype: np.dtype[Any]) -> bool:
    return "float" in dtype.name


def convert(array: Array, tensor: TensorInfo) -> Array:
    """Dense and of the tensor's type. Numbers are rounded to a float, and must fit an integer."""
    if array.dtype == tensor.dtype:
        return np.asarray(array, order="C")
    is_integer = array.dtype.kind in "iub"
    if is_float(tensor.dtype) and (is_integer or is_float(array.dtype)):
        return array.astype(tensor.dtype, order="C")
    if not is_integer:
        raise InputError(f"input '{tensor.name}': expected {tensor.type}, but found {array.dtype}")
    converted = array.astype(tensor.dtype, order="C")
    if (lost := array[(converted != array) | ((converted < 0) != (array < 0))]).size:
        raise InputError(f"input '{tensor.name}': {lost[0]} does not fit in {tensor.type}")
    return converted
