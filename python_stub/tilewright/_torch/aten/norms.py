"""Normalisations, softmax and attention, with their gradients."""

from collections.abc import Sequence
from math import inf, prod
from typing import Any

from tilewright._errors import InputError
from tilewright._torch.aten.builder import Value, counting
from tilewright._torch.aten.layers import sum_by_channel
from tilewright._torch.aten.lowering import Call, lowers


def affine(x: Value, scale: Value | None, shift: Value | None) -> Value:
    x = x if scale is None else x * scale
    return x if shift is None else x + shift


def by_channel(x: Value, *vectors: Any) -> list[Any]:
    return [vector and vector.along(1, x.rank) for vector in vectors]


def mean_by_channel(x: Value) -> Value:
    return (sum_by_channel(x) / (x.size / x.shape[1])).stored(exact=True)


@lowers("_native_batch_norm_legit_no_training")
def frozen_batch_norm(call: Call, x: Value, *arguments: Any) -> list[Value]:
    scale, shift, mean, variance = by_channel(x, *arguments[:4])
    gain = affine((variance + arguments[-1]).rsqrt(), scale, None).stored(exact=True)
    nothing = x.like(0).expand(0)
    return [affine(x - mean, gain, shift), nothing, nothing]


@lowers("_native_batch_norm_legit", "_native_batch_norm_legit_functional")
def batch_norm(call: Call, x: Value, scale: Any, shift: Any, *arguments: Any) -> list[Value]:
    *running, is_training, momentum, epsilon = arguments
    if not is_training:
        return [*frozen_batch_norm(call, x, scale, shift, *running, epsilon), *running]
    channels, count = x.shape[1], x.size / x.shape[1]
    mean = mean_by_channel(x)
    # Each use centres `x` for itself, which spares storing that.
    centred = x - mean
    variance = mean_by_channel(centred * centred)
    gain = (variance + epsilon).rsqrt().stored(exact=True)
    found = [affine((x - mean) * gain, *by_channel(x, scale, shift))]
    found += [mean.reshape(channels), gain.reshape(channels)]
    for old, new in zip(running, (mean, variance * (count / max(count - 1, 1))), strict=False):
        found.append(old * (1 - momentum) + new.reshape(channels) * momentum)
    return found


@lowers("native_batch_norm_backward")
def batch_norm_backward(call: Call, gradient: Value, x: Value, *arguments: Any) -> list[Value]:
    *vectors, is_training, epsilon, _ = arguments
    scale, mean, spread = by_channel(x, vectors[0], *(vectors[3:] if is_training else vectors[1:3]))
    gain = spread if is_training else (spread + epsilon).rsqrt().stored(exact=True)
    of_shift = sum_by_channel(gradient).stored(exact=True)
    of_scale = (sum_by_channel(gradient * (x - mean)) * gain).stored(exact=True)
    if is_training:
        share = x.shape[1] / x.size
        slope = (of_scale * gain * share).stored(exact=True)
        gradient = gradient - of_shift * share - (x - mean) * slope
    vector = x.shape[1]
    return [
        affine(gradient * gain, scale, None),
        of_scale.reshape(vector),
        of_shift.reshape(vector),
    ]


def normalise(x: Value, axes: Sequence[int], epsilon: float) -> list[Value]:
    """Also gives the mean, and the reciprocal of the deviation."""
    count = prod(x.shape[axis] for axis in axes)
    mean = (x.sum(*axes) / count).stored(exact=True)
    centred = x - mean
    gain = ((centred * centred).sum(*axes) / count + epsilon).rsqrt().stored(exact=True)
    return [(x - mean) * gain, mean, gain]


def normalise_backward(
    gradient: Value, scale: Any, x: Value, mean: Value, gain: Value, axes: Sequence[int]
) -> Value:
    count = prod(x.shape[axis] for axis in axes)
    level = (affine(gradient, scale, None).sum(*axes) / count).stored(exact=True)
    slope = (affine(gradient, scale, None) * (x - mean)).sum(*axes) * (gain * gain / count)
    return (affine(gradient, scale, None) - level - (x - mean) * slope.stored(exact=True)) * gain


@lowers("native_layer_norm")
def layer_norm(call: Call, x: Value, shape: Any, scale: Any, shift: Any, eps: float) -> list[Value]:
    found, *statistics = normalise(x, range(x.rank - len(shape), x.rank), eps)
    return [affine(found, scale, shift), *statistics]


@lowers("native_layer_norm_backward")
def layer_norm_backward(call: Call, gradient: Value, x: Value, *arguments: Any) -> list[Value]:
    shape, mean, gain, scale, _, _ = arguments
    rows, axes = range(x.rank - len(shape)), range(x.rank - len(shape), x.rank)
    sums = (part.sum(*rows).reshape(*shape) for part in (gradient * ((x - mean) * gain), gradient))
    found = normalise_backward(gradient, scale, x, mean, gain, axes)
    return [found, *(total.stored(exact=True) for total in sums)]


def grouped(x: Any, groups: int) -> Any:
    """Images by group, channel within it, and place; or a vector of channels to go with them."""
    if x is None or x.rank == 1:
        return x and x.reshape(groups, x.size // groups, 1)
    return x.reshape(x.shape[0], groups, x.shape[1] // groups, prod(x.shape[2:]))


@lowers("native_group_norm")
def group_norm(call: Call, x: Value, scale: Any, shift: Any, *arguments: Any) -> list[Value]:
    batch, _, _, groups, epsilon = arguments
    found, *statistics = normalise(grouped(x, groups), (2, 3), epsilon)
    found = affine(found, grouped(scale, groups), grouped(shift, groups))
    return [found.reshape(*x.shape), *(part.reshape(batch, groups) for part in statistics)]


@lowers("native_group_norm_backward")
def group_norm_backward(call: Call, gradient: Value, x: Value, *arguments: Any) -> list[Value]:
    mean, gain, scale, batch, channels, _, groups, _ = arguments
    mean, gain = (part.reshape(batch, groups, 1, 1) for part in (mean, gain))
    shape, (gradient, x, scale) = x.shape, (grouped(v, groups) for v in (gradient, x, scale))
    sums = (part.sum(0, 3).reshape(channels) for part in (gradient * ((x - mean) * gain), gradient))
    found = normalise_backward(gradient, scale, x, mean, gain, (2, 3)).reshape(*shape)
    return [found, *(total.stored(exact=True) for total in sums)]


@lowers("_softmax")
def softmax(call: Call, x: Value, axis: int, widens: bool) -> Value:
    return call.value(x).op("Softmax", axis=axis)


@lowers("_log_softmax")
def log_softmax(call: Call, x: Value, axis: int, widens: bool) -> Value:
    return call.value(x).op("LogSoftmax", axis=axis)


@lowers("_softmax_backward_data")
def softmax_backward(call: Call, gradient: Value, y: Value, axis: int, dtype: Any) -> Value:
    return (gradient - (gradient * y).sum(axis)) * y


@lowers("_log_softmax_backward_data")
def log_softmax_backward(call: Call, gradient: Value, y: Value, axis: int, dtype: Any) -> Value:
    return gradient - y.op("Exp") * gradient.sum(axis)


class Attention:
    """Nothing of its scores is kept: the backward pass computes them again."""

    def __init__(
        self, query: Value, key: Value, rate: float, is_causal: bool, mask: Any, scale: Any
    ) -> None:
        if rate or query.shape[1] % key.shape[1]:
            raise InputError("this form of attention is not supported")
        self.query, self.is_causal, self.mask = query, is_causal, mask
        self.is_blind: Value | None = None
        self.key = self.for_each_head(key)
        self.scale: float = query.shape[-1] ** -0.5 if scale is None else scale

    def for_each_head(self, x: Value) -> Value:
        (batch, heads, *rest), sharers = x.shape, self.query.shape[1] // x.shape[1]
        shared = x.reshape(batch, heads, 1, *rest).expand(batch, heads, sharers, *rest)
        return shared.reshape(batch, heads * sharers, *rest) if sharers > 1 else x

    def scores(self, key: Value) -> Value:
        """Also finds the rows that the mask leaves no key, for which PyTorch gives zeros."""
        scores = (self.query @ key.swap()) * self.scale
        mask = self.mask and self.mask.to(scores.dtype)
        if self.is_causal:
            is_later = counting(scores, -1).test("Greater", counting(scores, -2))
            if not mask:
                return is_later.choose(-inf, scores)
            mask = is_later.choose(-inf, mask)
        if not mask:
            return scores
        self.is_blind = mask.reduce("Max", [mask.rank - 1]).test("Equal", -inf)
        return scores + self.is_blind.choose(0, mask)

    def sighted(self, rows: Value) -> Value:
        return self.is_blind.choose(0, rows) if self.is_blind else rows


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def attend(call: Call, query: Value, key: Value, value: Value, *settings: Any) -> list[Value]:
    attention = Attention(query, key, *settings)
    weights = attention.scores(attention.key).op("Softmax", axis=-1)
    found = attention.sighted(weights @ attention.for_each_head(value))
    scores = attention.scores(attention.key.stored([0, 1, 3, 2]))
    sums = attention.sighted(scores.reduce("LogSumExp", [3]))
    return [found, sums.reshape(*query.shape[:3])]


@lowers("_scaled_dot_product_flash_attention_for_cpu_backward")
def attend_backward(call: Call, gradient: Value, *arguments: Any) -> list[Value]:
    query, key, value, found, _, *settings = arguments
    attention = Attention(query, key, *settings)
    # Their positions go innermost, where the vectors of the scores lie.
    keys, values = (x.stored([0, 1, 3, 2]) for x in (attention.key, attention.for_each_head(value)))
    weights = attention.scores(keys).op("Softmax", axis=-1)
    gradient = attention.sighted(gradient)
    level = (gradient * found).sum(-1).stored(exact=True)
    of_scores = weights * (gradient @ values.swap() - level) * attention.scale

    def of_shared(x: Value) -> Value:
        batch, heads, *rest = x.shape
        sharers = heads // key.shape[1]
        parts = x.reshape(batch, key.shape[1], sharers, *rest)
        return parts.reduce("Sum", [2], keeps=False) if sharers > 1 else x

    slopes = [
        of_scores @ attention.key,
        of_shared(of_scores.swap() @ query),
        of_shared(weights.swap() @ gradient),
    ]
    # As PyTorch has them, and as the projections that they came from will read them.
    return [slope.stored([0, 2, 1, 3]) for slope in slopes]
