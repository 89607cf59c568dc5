"""Keeps Python's numbers as eager PyTorch has them, where its ONNX exporter would round them.

1. While the program is traced, an operator with such a number is decomposed, until the number is
   an operand of plain arithmetic.
2. The exporter makes such an operand a `scalar_tensor`, which gets an exact translation.
3. A number that is still left in an operator that would round it is an error.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from ctypes import c_float
from functools import partial
from typing import Any

import torch
from onnxscript import ir, opset18

from tilewright._errors import InputError
from tilewright._torch.arithmetic import HALVES, as_operands
from tilewright._torch.internals import decomposition_table, parameters_of, pytree

aten, prims = torch.ops.aten, torch.ops.prims
# The class of an operator with one signature.
Overload = type(aten.add.Tensor)
# Returns NotImplemented to leave the operator as it is.
Decomposition = Callable[..., Any]

COMPARISONS = (aten.eq, aten.ne, aten.lt, aten.le, aten.gt, aten.ge)
# The exporter gives their numbers the type of the tensor beside them.
EXACT = {
    *COMPARISONS,
    *(aten.clamp, aten.clamp_max, aten.clamp_min, aten.constant_pad_nd, aten.div, aten.fmod),
    *(aten.mul, aten.scalar_tensor, aten.scatter, aten.where),
    *(prims.add, prims.div, prims.mul, prims.sub),
}
# Their translations bring f32 numbers of their own.
INEXACT = {
    *(aten.deg2rad, aten.gelu, aten.hardsigmoid, aten.hardswish, aten.log2, aten.log10),
    *(aten.rad2deg, aten.scaled_dot_product_attention, aten.selu, aten.sinc),
    *(aten.upsample_bicubic2d, aten.upsample_bilinear2d, aten.upsample_linear1d),
    aten.upsample_trilinear3d,
}


def by_name(target: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """All of an operator's arguments, in their order, with the defaults."""
    defaults = {entry.name: entry.default_value for entry in parameters_of(target)}
    return defaults | dict(zip(defaults, arguments, strict=False)) | dict(keywords)


def beyond_f32(values: Any) -> list[float]:
    numbers = [value for value in pytree.tree_leaves(values) if isinstance(value, int | float)]
    return [n for n in numbers if c_float(n).value != n and not math.isnan(n)]


def operands(target: Any, given: Mapping[str, Any]) -> list[Any]:
    """The arguments that are not sizes, axes or positions."""
    return [given[e.name] for e in parameters_of(target) if "int" not in str(e.type)]


def has_f64(values: Any) -> bool:
    return any(getattr(v, "dtype", v) is torch.float64 for v in pytree.tree_leaves(values))


def decompose(target: Any, usual: Decomposition, /, *arguments: Any, **keywords: Any) -> Any:
    given = by_name(target, arguments, keywords)
    is_inexact = target.overloadpacket in INEXACT or beyond_f32(operands(target, given))
    factors = [given.get(name) for name in ("alpha", "beta", "value")]
    if (
        (is_inexact and has_f64(given))
        or any(isinstance(factor, int) for factor in beyond_f32(factors))
        # In any type, a rounded scale moves samples, and the exporter drops the smoothing.
        or beyond_f32(given.get("scale_factors"))
        or given.get("label_smoothing")
    ):
        return usual(*arguments, **keywords)
    return NotImplemented


def fill(target: Any, /, *arguments: Any, **keywords: Any) -> Any:
    given = by_name(target, arguments, keywords)
    value, like = given.get("fill_value", given.get("value")), given.get("self")
    dtype = given.get("dtype") or getattr(like, "dtype", None)
    if not isinstance(value, int | float):
        return NotImplemented
    if dtype is None:
        # The exporter would make f32 of whole numbers too.
        return torch.full(given["size"], value, dtype=torch.result_type(value, value))
    if dtype == torch.float32 or not beyond_f32(value):
        return NotImplemented
    if "size" in given:
        ones = torch.ones(given["size"], dtype=dtype)
    else:
        ones = torch.ones_like(like, dtype=dtype, memory_format=given.get("memory_format"))
    number = torch.scalar_tensor(value, dtype=dtype)
    return ones & number if dtype == torch.bool else ones * number


def masked_fill(x: Any, mask: Any, value: Any) -> Any:
    if x.dtype == torch.float32 or not beyond_f32(value):
        return NotImplemented
    return x.masked_fill(mask, torch.scalar_tensor(value, dtype=x.dtype))


def arange(target: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Eager code counts and steps in f64, for any type but int64."""
    given = by_name(target, arguments, keywords)
    start, end, step = limits = given.get("start", 0), given["end"], given.get("step", 1)
    if not all(isinstance(n, int | float) for n in limits) or not beyond_f32(limits):
        return NotImplemented
    is_whole = all(isinstance(n, int) for n in limits)
    dtype = given["dtype"] or (torch.int64 if is_whole else torch.get_default_dtype())
    if dtype == torch.int64:
        return NotImplemented
    steps = torch.arange(math.ceil((end - start) / step))
    if not dtype.is_floating_point:
        return (steps * int(step) + int(start)).to(dtype)
    return (steps.double() * step + start).to(dtype)


def scale(target: Any, x: Any, number: Any) -> Any:
    """Eager code keeps the factor of a 16-bit float in f32, and the sign of a zero."""
    if not torch.is_tensor(x) or not isinstance(number, int | float):
        return NotImplemented
    if x.dtype in HALVES:
        return target(x.float(), number).to(x.dtype)
    if x.is_floating_point() and number == 0:
        return target.overloadpacket(*as_operands(x, number, x.dtype))
    return NotImplemented


def compare(target: Any, x: Any, number: Any) -> Any:
    """Eager code rounds the number to a 16-bit float's type."""
    if x.dtype not in HALVES:
        return NotImplemented
    return target.overloadpacket(*as_operands(x, number, x.dtype))


def power(target: Any, base: Any, exponent: Any) -> Any:
    dtype = torch.result_type(base, exponent)
    if dtype != torch.float64 or not beyond_f32([base, exponent]):
        return NotImplemented
    return target.overloadpacket(*as_operands(base, exponent, dtype))


def decompositions() -> dict[Any, Decomposition]:
    """For ExportedProgram.run_decompositions."""
    usual = dict(decomposition_table)
    usual.update(torch.export.default_decompositions().items())
    usual[aten.log2.default] = lambda x: x.log() / math.log(2)
    usual[aten.log10.default] = lambda x: x.log() / math.log(10)
    table: dict[Any, Decomposition] = {
        target: partial(decompose, target, function)
        for target, function in usual.items()
        if isinstance(target, Overload) and target.overloadpacket not in EXACT
    }
    families: dict[Decomposition, list[Any]] = {
        arange: [aten.arange.default, aten.arange.start, aten.arange.start_step],
        compare: [operator.Scalar for operator in COMPARISONS],
        fill: [aten.fill.Scalar, aten.full.default, aten.full_like.default, aten.new_full.default],
        power: [aten.pow.Scalar, aten.pow.Tensor_Scalar],
        scale: [aten.div.Scalar, aten.div.Tensor, aten.mul.Scalar, aten.mul.Tensor],
    }
    for function, targets in families.items():
        table |= {target: partial(function, target) for target in targets}
    return table | {
        aten.hardtanh.default: lambda x, min_val=-1, max_val=1: x.clamp(min_val, max_val),
        aten.masked_fill.Scalar: masked_fill,
    }


def translate_scalar(
    s: Any, dtype: int = -1, layout: str = "", device: str = "", pin_memory: bool = False
) -> Any:
    """The exporter matches these names with the operator's. `dtype` is ONNX's, or -1."""
    if isinstance(s, int | float):
        whole = ir.DataType.INT64 if s < 2**63 else ir.DataType.UINT64
        widest = ir.DataType.DOUBLE if isinstance(s, float) else whole
        s = opset18.Constant(value=ir.tensor(s, dtype=widest))
    return opset18.Cast(s, to=ir.DataType.FLOAT if dtype == -1 else dtype)


TRANSLATIONS = {aten.scalar_tensor.default: translate_scalar}


def check_exact(program: Any) -> None:
    """Of the program as the exporter has translated it."""
    nodes = [node for part in program.graph_module.modules() for node in part.graph.nodes]
    values = [node.meta.get("val") for node in nodes]
    if has_f64(values) and any(isinstance(value, torch.SymFloat) for value in values):
        raise InputError("the model mixes f64 with a tensor's item(), which ONNX would hold in f32")
    for node in nodes:
        target = node.target
        if isinstance(target, Overload) and target.overloadpacket not in EXACT:
            rounded = beyond_f32(operands(target, by_name(target, node.args, node.kwargs)))
            if rounded and has_f64([n.meta.get("val") for n in (node, *node.all_input_nodes)]):
                raise InputError(f"ONNX would round the number {rounded[0]} of {target} to f32")
