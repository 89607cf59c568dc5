"""Arithmetic, comparisons, activations and their gradients, and new tensors."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from tilewright._errors import InputError
from tilewright._torch.aten.builder import Value, counting, type_code
from tilewright._torch.aten.lowering import OPERATORS, Call, lowers

SAME_IN_ONNX = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Log Neg Reciprocal Relu Sigmoid Sign"
    " Sin Sinh Sqrt Tan Tanh"
)
COMPARISONS = {
    "eq": "Equal",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "lt": "Less",
}
GELU_CUBE = 0.044715


def apply(kind: str, call: Call, first: Any, *others: Any) -> Value:
    return call.value(first).op(kind, *map(call.value, others))


def compare(kind: str, call: Call, first: Any, second: Any) -> Value:
    dtype = torch.result_type(call.example(0), call.example(1))
    dtype = torch.int32 if dtype == torch.bool else dtype
    return call.value(first, dtype).test(kind, call.value(second, dtype))


def logical(kind: str, call: Call, *operands: Any) -> Value:
    return apply(kind if call.result.dtype == torch.bool else f"Bitwise{kind}", call, *operands)


def rounding(kind: str, call: Call, x: Value, decimals: int = 0) -> Value:
    if decimals:
        raise InputError("rounding to decimals is not supported")
    return x.op(kind) if x.dtype.is_floating_point else x


OPERATORS |= {kind.lower(): partial(apply, kind) for kind in SAME_IN_ONNX.split()}
OPERATORS |= {kind.lower(): partial(rounding, kind) for kind in ("Ceil", "Floor", "Round")}
OPERATORS |= {name: partial(compare, kind) for name, kind in COMPARISONS.items()}
OPERATORS |= {
    f"{family}_{kind.lower()}": partial(logical, kind)
    for family in ("bitwise", "logical")
    for kind in ("And", "Not", "Or", "Xor")
}


def either(for_numbers: str, for_booleans: str) -> Callable[..., Value]:
    return lambda call, a, b: apply(
        for_booleans if call.result.dtype == torch.bool else for_numbers, call, a, b
    )


OPERATORS |= {
    "maximum": either("Max", "Or"),
    "minimum": either("Min", "And"),
    "mul": either("Mul", "And"),
    "ne": lambda call, a, b: compare("Equal", call, a, b).op("Not"),
    "isinf": lambda call, x: call.value(
        x, torch.float64 if x.dtype == torch.float64 else torch.float32
    ).test("IsInf"),
    "isnan": lambda call, x: x.test("Equal", x).op("Not"),
    "rsqrt": lambda call, x: call.value(x).rsqrt(),
    "log10": lambda call, x: call.value(x).op("Log") / math.log(10),
    "log2": lambda call, x: call.value(x).op("Log") / math.log(2),
    "where": lambda call, test, a, b: test.choose(call.value(a), call.value(b)),
    "_to_copy": lambda call, x, *_: x,
    "prims.convert_element_type": lambda call, x, _: x,
    "copy": lambda call, x, source, _: source.expand(*x.shape),
}


def scaled(call: Call, x: Any, factor: float) -> Value:
    return call.value(x) if factor == 1 else call.value(x) * factor


@lowers("add")
def add(call: Call, a: Any, b: Any, alpha: float) -> Value:
    return either("Add", "Or")(call, a, scaled(call, b, alpha))


@lowers("sub")
def subtract(call: Call, a: Any, b: Any, alpha: float) -> Value:
    return call.value(a) - scaled(call, b, alpha)


@lowers("div")
def divide(call: Call, top: Any, bottom: Any, mode: str | None = None) -> Value:
    a, b = call.value(top), call.value(bottom)
    if mode and a.dtype.is_floating_point:
        raise InputError("a rounded division of floats is not supported")
    return (a - a.op("Mod", b) if mode == "floor" else a).op("Div", b)


@lowers("remainder")
def remainder(call: Call, a: Any, b: Any) -> Value:
    if call.result.dtype.is_floating_point:
        raise InputError("a remainder of floats is not supported")
    return apply("Mod", call, a, b)


@lowers("fmod")
def truncated_remainder(call: Call, a: Any, b: Any) -> Value:
    return call.value(a).op("Mod", call.value(b), fmod=1)


@lowers("expm1")
def expm1(call: Call, x: Value) -> Value:
    """Near zero, by way of tanh, which loses no digits there."""
    x = call.value(x)
    tanh = (x * 0.5).op("Tanh")
    return x.op("Abs").test("Less", 1).choose(tanh * 2 / (1 - tanh), x.op("Exp") - 1)


@lowers("pow")
def power(call: Call, base: Any, exponent: Any) -> Value:
    x = call.value(base)
    if not isinstance(exponent, Value) and exponent in (1, 2, 3):
        return math.prod([x] * (int(exponent) - 1), start=x)
    return x.op("Pow", call.value(exponent))


@lowers("log1p")
def log1p(call: Call, x: Value) -> Value:
    """The quotient makes up for the rounding of the sum."""
    x = call.value(x)
    total = x + 1
    kept = total - 1
    logarithm = total.op("Log")
    found = kept.test("Equal", x).choose(logarithm, logarithm * (x / kept))
    return total.test("Equal", 1).choose(x, found)


@lowers("clamp", "hardtanh")
def clamp(call: Call, x: Any, low: Any, high: Any) -> Value:
    found = call.value(x)
    for kind, bound in (("Max", low), ("Min", high)):
        found = found if bound is None else found.op(kind, call.value(bound))
    return found


@lowers("leaky_relu")
def leaky_relu(call: Call, x: Value, slope: float) -> Value:
    return x.op("LeakyRelu", alpha=float(slope))


@lowers("elu")
def elu(call: Call, x: Value, alpha: float, scale: float, input_scale: float) -> Value:
    below = (x * input_scale).op("Elu", alpha=float(alpha))
    return x.test("Greater", 0).choose(x, below) * scale


@lowers("gelu")
def gelu(call: Call, x: Value, approximate: str) -> Value:
    return x.op("Gelu", approximate=approximate)


@lowers("gelu_backward")
def gelu_backward(call: Call, gradient: Value, x: Value, approximate: str) -> Value:
    if approximate == "none":
        density = (x * x * -0.5).op("Exp") * (1 / math.sqrt(2 * math.pi))
        return gradient * (((x * math.sqrt(0.5)).op("Erf") + 1) * 0.5 + x * density)
    gain, square = math.sqrt(2 / math.pi), x * x
    tanh = (x * (square * GELU_CUBE + 1) * gain).op("Tanh")
    slope = (1 - tanh * tanh) * (square * (3 * GELU_CUBE) + 1) * gain
    return gradient * (tanh + 1 + x * slope) * 0.5


@lowers("full", "full_like")
def full(call: Call, shape: Any, filler: Any, *options: Any) -> Value:
    return call.value(filler).expand(*call.result.shape)


@lowers("scalar_tensor")
def scalar(call: Call, number: Any, *options: Any) -> Value:
    return call.value(number)


@lowers("empty", "empty_like", "empty_permuted", "empty_strided", "new_empty_strided")
def empty(call: Call, *options: Any) -> Value:
    return full(call, None, 0)


@lowers("arange")
def arange(call: Call, *given: Any) -> Value:
    start = 0 if call.overload == "default" else given[0]
    step = given[2] if call.overload == "start_step" else 1
    return call.value(counting(empty(call), 0)) * step + start


def draw(call: Call, kind: str, shape: Any, dtype: Any = torch.float32) -> Value:
    """Each run's seed comes from PyTorch's own generator."""
    if any(isinstance(given, torch.Generator) for given in call.node.kwargs.values()):
        raise InputError("a generator of its own is not supported")
    call.graph.is_random = True
    extents = list(shape) or [1]
    return call.graph.node(kind, [], [(extents, dtype)], shape=extents, dtype=type_code(dtype))[
        0
    ].reshape(*shape)


@lowers("rand", "rand_like")
def uniform(call: Call, *options: Any) -> Value:
    return draw(call, "RandomUniform", call.result.shape, call.result.dtype)


@lowers("randn", "randn_like")
def normal(call: Call, *options: Any) -> Value:
    return draw(call, "RandomNormal", call.result.shape, call.result.dtype)


@lowers("bernoulli")
def bernoulli(call: Call, x: Value, *rest: Any) -> Value:
    chance = x if call.overload == "default" else rest[0]
    return draw(call, "RandomUniform", x.shape).test("Less", call.value(chance, torch.float32))


@lowers("native_dropout")
def dropout(call: Call, x: Value, rate: float, is_training: bool | None) -> list[Value]:
    if is_training is False:
        return [x, call.graph.constant(True, torch.bool).expand(*x.shape)]
    kept = draw(call, "RandomUniform", x.shape).test("GreaterOrEqual", rate)
    return [x * kept.to(x.dtype) * (1 / (1 - rate) if rate < 1 else 0), kept]
