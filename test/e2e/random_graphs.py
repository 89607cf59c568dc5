"""A Hypothesis strategy for graphs of views, broadcasts, reductions and contractions."""

from math import prod

import numpy as np
import onnx
from hypothesis import strategies as st

from graphs import Graph
from reference import onnx_evaluator

# Ones, odd sizes, and sizes at and around vector widths.
EXTENTS = [1, 2, 3, 4, 5, 8, 16, 17]
MAX_RANK = 4
MAX_ELEMENTS = 6000


class Grower:
    """Each step adds a node that reads `x`, whose shape is `shape`, and returns its result.

    Values stay near one in size, and no step has a jump, so that rounding is never magnified.
    """

    def __init__(self, draw):
        self.draw = draw
        self.g = Graph()
        self.shapes = {}

    def pick(self, choices):
        return self.draw(st.sampled_from(list(choices)))

    def between(self, low: int, high: int) -> int:
        return self.draw(st.integers(low, high))

    def integers(self, values) -> str:
        return self.g.constant(values, np.int64)

    def op(self, operator: str, shape, *inputs, **attributes) -> str:
        result = self.g.op(operator, *inputs, **attributes)
        self.shapes[result] = tuple(shape)
        return result

    def operand(self, shape) -> str:
        """An earlier value of this shape, a constant or a new input."""
        earlier = [name for name, known in self.shapes.items() if known == tuple(shape)]
        if earlier and self.between(0, 3):
            return self.pick(earlier)
        name = (
            self.g.input(*shape) if self.between(0, 1) else self.g.constant(self.g.random(*shape))
        )
        self.shapes[name] = tuple(shape)
        return name

    def partner(self, shape) -> list[int]:
        """A shape that broadcasts with `shape`."""
        kept = shape[self.between(0, len(shape)) :]
        return [self.pick([extent, 1] if extent > 1 else [1, 3]) for extent in kept]

    def scaled(self, x: str, factor: float) -> str:
        return self.op("Mul", self.shapes[x], x, self.g.constant(factor, np.float32))

    def transpose(self, x, shape):
        order = self.draw(st.permutations(range(len(shape))))
        return self.op("Transpose", [shape[axis] for axis in order], x, perm=order)

    def reshape(self, x, shape):
        rest, extents = prod(shape), []
        for _ in range(self.between(0, MAX_RANK - 1)):
            extents.append(self.pick(n for n in range(1, rest + 1) if rest % n == 0))
            rest //= extents[-1]
        return self.op("Reshape", [*extents, rest], x, self.integers([*extents, -1]))

    def slice(self, x, shape):
        axis = self.between(0, len(shape) - 1)
        start, last = (self.between(0, shape[axis] - 1) for _ in range(2))
        step = self.between(1, 3) * (1 if last >= start else -1)
        end = last + 1 if step > 0 else last - 1 - shape[axis]
        shape[axis] = abs(last - start) // abs(step) + 1
        return self.op("Slice", shape, x, *(self.integers([n]) for n in (start, end, axis, step)))

    def pad(self, x, shape):
        mode = self.pick(["constant", "constant", "edge", "reflect"])
        pads = [self.between(0, min(2, n - (mode == "reflect"))) for n in shape * 2]
        padded = np.add(shape, np.reshape(pads, (2, -1)).sum(0)).tolist()
        value = self.g.constant(self.pick([0, 0.5]), np.float32)
        return self.op("Pad", padded, x, self.integers(pads), value, mode=mode)

    def concat(self, x, shape):
        axis = self.between(0, len(shape) - 1)
        other = [self.pick([n, 1, 3]) if dim == axis else n for dim, n in enumerate(shape)]
        shape[axis] += other[axis]
        parts = self.draw(st.permutations([x, self.operand(other)]))
        return self.op("Concat", shape, *parts, axis=axis)

    def gather(self, x, shape):
        axis = self.between(0, len(shape) - 1)
        count = self.between(1, 5)
        indices = np.int64([self.between(-shape[axis], shape[axis] - 1) for _ in range(count)])
        shape[axis] = count
        source = self.pick([self.g.constant, self.g.input_of])
        return self.op("Gather", shape, x, source(indices), axis=axis)

    def expand(self, x, shape):
        wider = [self.pick([1, 2, 5]) if n == 1 else n for n in ([1, *shape])[-MAX_RANK:]]
        return self.op("Expand", wider, x, self.integers(wider))

    def tile(self, x, shape):
        repeats = [self.between(1, 2) for _ in shape]
        return self.op("Tile", np.multiply(shape, repeats).tolist(), x, self.integers(repeats))

    def unary(self, x, shape):
        return self.op(self.pick(["Relu", "Neg", "Tanh", "Sigmoid"]), shape, x)

    def binary(self, x, shape):
        other = self.partner(shape)
        operands = self.draw(st.permutations([x, self.operand(other)]))
        operator = self.pick(["Add", "Sub", "Mul", "Max"])
        return self.op(operator, np.broadcast_shapes(shape, other), *operands)

    def reduce(self, x, shape):
        axes = sorted(self.draw(st.sets(st.integers(0, len(shape) - 1), min_size=1)))
        keep = len(axes) == len(shape) or self.between(0, 1)
        kept = [1 if i in axes else n for i, n in enumerate(shape) if keep or i not in axes]
        operator = self.pick(["ReduceMean", "ReduceMax", "ReduceMin"])
        return self.op(operator, kept, x, self.integers(axes), keepdims=int(keep))

    def centre(self, x, shape):
        """Reads `x` both directly and through a reduction, as a normalisation does."""
        axis = self.between(0, len(shape) - 1)
        kept = [1 if dim == axis else n for dim, n in enumerate(shape)]
        operator = self.pick(["ReduceMean", "ReduceMax"])
        return self.op("Sub", shape, x, self.op(operator, kept, x, self.integers([axis])))

    def softmax(self, x, shape):
        return self.op("Softmax", shape, x, axis=self.between(0, len(shape) - 1))

    def matmul(self, x, shape):
        if len(shape) == 1:
            return self.transpose(x, shape)
        *batch, rows, columns = shape
        others, free = self.partner(batch), self.pick(EXTENTS)
        batch = np.broadcast_shapes(batch, others)
        if self.between(0, 1):
            product = self.op(
                "MatMul", [*batch, rows, free], x, self.operand([*others, columns, free])
            )
            return self.scaled(product, columns**-0.5)
        product = self.op("MatMul", [*batch, free, columns], self.operand([*others, free, rows]), x)
        return self.scaled(product, rows**-0.5)

    def attention(self, x, shape):
        if len(shape) == 1:
            return self.softmax(x, shape)
        *batch, rows, depth = shape
        keys, width = self.pick(EXTENTS), self.pick(EXTENTS)
        scores = self.op("MatMul", [*batch, rows, keys], x, self.operand([*batch, depth, keys]))
        weights = self.op("Softmax", self.shapes[scores], self.scaled(scores, depth**-0.5))
        return self.op(
            "MatMul", [*batch, rows, width], weights, self.operand([*batch, keys, width])
        )

    def conv(self, x, shape):
        if len(shape) < 3:
            return self.matmul(x, shape)
        batch, channels, *space = shape
        groups = self.pick([1, channels])
        features = groups * self.between(1, 2) if groups > 1 else self.pick(EXTENTS)
        size, stride = self.pick([1, 3]), self.between(1, 2)
        weights = self.g.weight(features, channels // groups, *[size] * len(space))
        result = [batch, features, *((n - 1) // stride + 1 for n in space)]
        window = {"pads": [size // 2] * 2 * len(space), "strides": [stride] * len(space)}
        return self.op("Conv", result, x, weights, group=groups, **window)

    STEPS = (
        *(transpose, reshape, slice, pad, concat, gather, expand, tile),
        *(unary, binary, binary, reduce, centre, softmax, matmul, attention, conv),
    )

    def grow(self, steps: int) -> str:
        """Adds a chain of `steps` from a new or an earlier value, and returns its end."""
        starts = [name for name, shape in self.shapes.items() if shape]
        if starts and self.between(0, 1):
            x = self.pick(starts)
        else:
            shape = [self.pick(EXTENTS) for _ in range(self.between(1, MAX_RANK))]
            x = self.g.input(*shape)
            self.shapes[x] = tuple(shape)
        for _ in range(steps):
            shape = list(self.shapes[x])
            step = Grower.reduce if prod(shape) > MAX_ELEMENTS else self.pick(self.STEPS)
            x = step(self, x, shape)
        return x


class Case:
    """A model, its inputs, and what ONNX's evaluator makes of them."""

    def __init__(self, graph: Graph):
        self.model = graph.model()
        self.inputs = graph.inputs
        self.expected = onnx_evaluator(self.model, self.inputs)

    def with_open_dimensions(self, extents: set[int]) -> onnx.ModelProto:
        """Each dimension of a float input that has one of `extents` is named after it, as `n5`."""
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        for port in model.graph.input:
            if port.type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
                for dim in port.type.tensor_type.shape.dim:
                    if dim.dim_value in extents:
                        dim.dim_param = f"n{dim.dim_value}"
        for port in model.graph.output:
            port.type.tensor_type.ClearField("shape")
        return model

    def resized(self, extent: int, size: int) -> dict:
        """Other inputs, with `size` in place of that extent."""
        random = np.random.default_rng(size)
        return self.inputs | {
            name: random.standard_normal([size if n == extent else n for n in x.shape], np.float32)
            for name, x in self.inputs.items()
            if x.dtype == np.float32
        }

    def __repr__(self) -> str:
        return onnx.printer.to_text(self.model)


@st.composite
def cases(draw, outputs: int) -> Case:
    grower = Grower(draw)
    grower.g.output(*(grower.grow(grower.between(2, 6)) for _ in range(outputs)))
    return Case(grower.g)
