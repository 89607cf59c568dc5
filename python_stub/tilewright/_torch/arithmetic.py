"""Eager PyTorch's definitions of the operators for which its ONNX exporter has another."""

import math
from collections.abc import Callable
from typing import Any

import torch

aten = torch.ops.aten
HALVES = (torch.float16, torch.bfloat16)


def as_operands(x: Any, y: Any, dtype: Any) -> list[Any]:
    return [
        value.to(dtype) if torch.is_tensor(value) else torch.scalar_tensor(value, dtype=dtype)
        for value in (x, y)
    ]


def overshoots(rest: Any, divisor: Any) -> Any:
    """Whether a division that rounds towards zero, and leaves `rest`, has rounded up."""
    return (rest != 0) & ((rest < 0) != (divisor < 0))


def remainder(x: Any, y: Any) -> Any:
    """The exporter's x - floor(x / y) * y can be off by a whole y."""
    dtype = torch.result_type(x, y)
    if not dtype.is_floating_point:
        return NotImplemented
    x, y = as_operands(x, y, dtype)
    rest = torch.fmod(x, y)
    return torch.where(overshoots(rest, y), rest + y, rest)


def floor_divide(x: Any, y: Any) -> Any:
    """The exporter's floor(x / y) is too high where the quotient rounds up to a whole number."""
    dtype = torch.result_type(x, y)
    if not dtype.is_floating_point:
        return (
            NotImplemented if torch.is_tensor(x) else aten.floor_divide(*as_operands(x, y, dtype))
        )
    x, y = as_operands(x, y, torch.float32 if dtype in HALVES else dtype)
    rest = torch.fmod(x, y)
    quotient = torch.round((x - rest) / y) - overshoots(rest, y).to(x.dtype)
    return torch.where(y == 0, x / y, quotient).to(dtype)


def divide(x: Any, y: Any, *, rounding_mode: str | None) -> Any:
    """The exporter would divide integers in f32."""
    dtype = torch.result_type(x, y)
    if rounding_mode == "floor":
        return torch.floor_divide(x, y)
    if rounding_mode is None or dtype.is_floating_point:
        return NotImplemented
    x, y = as_operands(x, y, dtype)
    return torch.floor_divide(x - torch.fmod(x, y), y)


def has_sign_bit(x: Any) -> Any:
    return (x < 0) | (1 / x < 0)


def atan2(y: Any, x: Any) -> Any:
    """The exporter gives -pi for atan2(0, -1)."""
    dtype = torch.result_type(y, x)
    y, x = as_operands(y, x, dtype if dtype.is_floating_point else torch.get_default_dtype())
    # Two zeros or two infinities have no quotient.
    slope = torch.where(y.abs() == x.abs(), (y != 0).to(y.dtype), (y / x).abs())
    angle = torch.where(has_sign_bit(x), math.pi - slope.atan(), slope.atan())
    return torch.where(has_sign_bit(y), -angle, angle)


# Each returns NotImplemented to leave the operator as it is.
DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.atan2.default: atan2,
    aten.div.Scalar_mode: divide,
    aten.div.Tensor_mode: divide,
    aten.floor_divide.default: floor_divide,
    aten.remainder.Scalar: remainder,
    aten.remainder.Scalar_Tensor: remainder,
    aten.remainder.Tensor: remainder,
}
