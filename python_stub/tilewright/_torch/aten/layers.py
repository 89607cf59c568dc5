"""Matrix products and convolutions. Both gradients of a convolution are convolutions too.

A constant weight is packed when its package loads. These weights change at every step, so a kernel
copies each into the order in which the product will read it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from tilewright._torch.aten.builder import Value
from tilewright._torch.aten.lowering import Call, lowers

# Columns that lie side by side in a copy: whole register tiles on any processor.
PANEL_WIDTHS = (64, 48, 32)
# With fewer rows, a copy would take longer than the product.
LEAST_ROWS = 16
LEAST_SIDE = 4


def in_panels(weights: Value, axis: int, order: Sequence[int]) -> Value:
    """Stored in panels of `axis`, which is innermost in each. `order` is that of the others."""
    extent, shape = weights.shape[axis], weights.shape
    width = next((width for width in PANEL_WIDTHS if extent % width == 0), extent)
    parted = weights.reshape(*shape[:axis], extent // width, width, *shape[axis + 1 :])
    return parted.stored([axis, *(dim + (dim > axis) for dim in order), axis + 1]).reshape(*shape)


@lowers("mm")
def product(call: Call, rows: Value, columns: Value) -> Value:
    position = 1 if len(call.node.args) == 2 else 2
    if rows.shape[0] >= LEAST_ROWS and call.example(position).stride(1) != 1:
        columns = in_panels(columns, 1, [0])
    return rows @ columns


@lowers("bmm")
def batched_product(call: Call, rows: Value, columns: Value) -> Value:
    return rows @ columns


@lowers("addmm")
def affine(call: Call, bias: Value, rows: Value, columns: Value, beta: Any, alpha: Any) -> Value:
    found = product(call, rows, columns)
    found = found if alpha == 1 else found * alpha
    return found if beta == 0 else found + (bias if beta == 1 else bias * beta)


def channels_last(rank: int) -> list[int]:
    return [0, *range(2, rank), 1]


def each_axis(numbers: Sequence[int] | int, count: int) -> list[int]:
    numbers = [numbers] if isinstance(numbers, int) else list(numbers)
    return numbers * count if len(numbers) == 1 else numbers


@dataclass(frozen=True)
class Window:
    strides: list[int]
    padding: list[int]
    dilations: list[int]
    groups: int

    @staticmethod
    def over(x: Value, strides: Any, padding: Any, dilations: Any, groups: int) -> "Window":
        strides, padding, dilations = (
            each_axis(n, x.rank - 2) for n in (strides, padding, dilations)
        )
        return Window(strides, padding, dilations, groups)

    def convolve(self, x: Value, weights: Value, sides: Sequence[int]) -> Value:
        """The result has `sides`, whatever the image's own end would give."""
        after = []
        for axis, side in enumerate(sides):
            reach = (side - 1) * self.strides[axis] + (
                weights.shape[axis + 2] - 1
            ) * self.dilations[axis]
            after.append(max(reach + 1 - self.padding[axis] - x.shape[axis + 2], 0))
            x = x.slice(axis + 2, 0, max(reach + 1 - self.padding[axis], 1))
        options = {"strides": self.strides, "dilations": self.dilations, "group": self.groups}
        shape = (x.shape[0], weights.shape[0], *sides)
        return x.op("Conv", weights, shape=shape, pads=self.padding + after, **options)

    def bordered(self, x: Value) -> tuple[Value, "Window"]:
        """With the padding in memory, which spares a product's innermost loop its tests."""
        if self.groups > 1 or not any(self.padding):
            return x, self
        for axis, amount in enumerate(self.padding, 2):
            x = x.pad(axis, amount, amount)
        return x.stored(channels_last(x.rank)), replace(self, padding=[0] * len(self.padding))

    def forward(self, x: Value, weights: Value, sides: Sequence[int]) -> Value:
        taps = list(range(2, x.rank))
        if self.groups > 1:
            return self.convolve(x, weights.stored([*taps, 1, 0]), sides)
        # Of a small image, too much is border for it to pay.
        x, window = self.bordered(x) if min(sides) >= LEAST_SIDE else (x, self)
        return window.convolve(x, in_panels(weights, 0, [*taps, 1]), sides)

    def transposed(self, y: Value, weights: Value, sides: Sequence[int]) -> Value:
        """Spreads each element back over its window."""
        taps, (features, channels, *sizes) = list(range(2, y.rank)), weights.shape
        reaches = [(size - 1) * gap for size, gap in zip(sizes, self.dilations, strict=True)]
        margins = [reach - pad for reach, pad in zip(reaches, self.padding, strict=True)]
        if max(self.strides) == 1 and min(margins) >= 0:
            # That is a plain convolution, with the taps reversed and the channels swapped.
            turned = weights.reshape(self.groups, features // self.groups, channels, *sizes).swap(
                1, 2
            )
            turned = turned.reshape(self.groups * channels, features // self.groups, *sizes)
            for axis in taps:
                turned = turned.slice(axis, None, None, -1)
            return replace(self, padding=margins).forward(y, turned, sides)
        weights = (
            in_panels(weights, 1, [*taps, 0]) if self.groups == 1 else weights.stored([*taps, 0, 1])
        )
        whole = [(y.shape[a + 2] - 1) * self.strides[a] + reaches[a] + 1 for a in range(len(sides))]
        spare = [
            pad + side - full for pad, side, full in zip(self.padding, sides, whole, strict=True)
        ]
        return y.op(
            "ConvTranspose",
            weights,
            shape=(y.shape[0], channels * self.groups, *sides),
            pads=self.padding + [max(-amount, 0) for amount in spare],
            output_padding=[max(amount, 0) for amount in spare],
            strides=self.strides,
            dilations=self.dilations,
            group=self.groups,
        )

    def correlate(self, x: Value, y: Value, sizes: Sequence[int]) -> Value:
        """The weights' gradient: `y` slides over `x`, with the batch in the place of channels."""
        taps = list(range(2, x.rank))
        x, window = self.bordered(x)
        if self.groups == 1 and y.shape[1] > PANEL_WIDTHS[0] and prod(sizes) > 1:
            y = in_panels(y, 1, [0, *taps])
        batch, channels, *sides = x.shape
        images = x.reshape(batch, self.groups, channels // self.groups, *sides).swap(0, 2)
        images = images.reshape(channels // self.groups, self.groups * batch, *sides)
        swapped = Window(self.dilations, window.padding, self.strides, self.groups)
        found = swapped.convolve(images, y.swap(0, 1), sizes).swap(0, 1)
        return found.stored([*taps, 1, 0], exact=True)


@lowers("convolution")
def convolution(call: Call, x: Value, weights: Value, bias: Value | None, *settings: Any) -> Value:
    strides, padding, dilations, is_transposed, _, groups = settings
    window = Window.over(x, strides, padding, dilations, groups)
    if call.node.args[0].op == "placeholder" and call.example(0).stride(1) != 1:
        x = x.stored(channels_last(x.rank))
    y = (window.transposed if is_transposed else window.forward)(x, weights, call.result.shape[2:])
    return y if bias is None else y + bias.along(1, y.rank)


def sum_by_channel(x: Value) -> Value:
    """Each image is summed alone first, so that all cores have work."""
    if x.rank > 2:
        x = x.sum(*range(2, x.rank)).stored(exact=True)
    return x.sum(0)


@lowers("convolution_backward")
def convolution_backward(
    call: Call, gradient: Value, x: Value, weights: Value, bias_shape: Any, *settings: Any
) -> list[Value | None]:
    strides, padding, dilations, is_transposed, _, groups, wanted = settings
    window = Window.over(x, strides, padding, dilations, groups)
    back = window.forward if is_transposed else window.transposed
    pair = (gradient, x) if is_transposed else (x, gradient)
    return [
        back(gradient, weights, x.shape[2:]) if wanted[0] else None,
        window.correlate(*pair, weights.shape[2:]) if wanted[1] else None,
        sum_by_channel(gradient).reshape(gradient.shape[1]) if wanted[2] else None,
    ]
