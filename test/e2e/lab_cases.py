"""Writes what tools/lab checks a device with, into the folder that its argument names.

A feature that only a GPU can put to the test adds a function to NUMBERS, or one to KERNELS.
"""

import json
import shutil
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import TensorProto

import node_cases
from command_line import CommandLine
from graphs import Graph
from node_runs import Batch, as_stored, tolerance_of
from quantized_graphs import block_product, codes
from reference import onnx_evaluator, onnx_runtime

BATCH_SIZE = 60


@dataclass
class Case:
    model: onnx.ModelProto
    inputs: dict
    expected: dict
    is_exact: bool = False
    flags: list[str] = field(default_factory=list)
    # Other inputs, each under what its error must mention.
    refusals: dict[str, dict] = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    count: int = 1

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(self.model, folder / "model.onnx")
        np.savez(folder / "inputs.npz", **self.inputs)
        np.savez(folder / "expected.npz", **{k: as_stored(y) for k, y in self.expected.items()})
        refusals = {f"refused-{number}.npz": text for number, text in enumerate(self.refusals)}
        for file, text in refusals.items():
            np.savez(folder / file, **(self.inputs | self.refusals[text]))
        outputs = {
            name: {
                "tolerance": 0 if self.is_exact else tolerance_of(wanted),
                "is_bf16": wanted.dtype.name == "bfloat16",
            }
            for name, wanted in self.expected.items()
        }
        facts = {"flags": self.flags, "needs": self.needs, "count": self.count}
        facts |= {"outputs": outputs, "refusals": refusals}
        (folder / "case.json").write_text(json.dumps(facts))


def against_onnx_runtime(g: Graph, **options) -> Case:
    return Case(g.model(), g.inputs, onnx_runtime(g.model(), g.inputs), **options)


def rounding(g: Graph) -> Case:
    """A GPU's division and root may be two ulps off."""
    whole = np.arange(1, 2001, dtype=np.float32)
    g.output(g.op("Floor", g.op("Div", g.input_of(whole * 41), g.input_of(whole))))
    g.output(g.op("Cast", g.op("Sqrt", g.input_of(whole**2)), to=TensorProto.INT32))
    x, y = g.random(20_000), g.random(20_000)
    g.output(g.op("Equal", g.op("Div", g.input_of(x), g.input_of(y)), g.input_of(x / y)))
    return against_onnx_runtime(g, is_exact=True)


def special_floats(g: Graph) -> Case:
    values = np.float32([np.nan, np.inf, -np.inf, 0, 1, -1, 0.5, -2, 3e38])
    x, y = g.input_of(values[:, None]), g.input_of(values)
    functions = {"IsNaN": np.isnan, "IsInf": np.isinf, "Exp": np.exp, "Log": np.log}
    functions |= {"Sqrt": np.sqrt, "Tanh": np.tanh, "Relu": lambda v: np.maximum(v, 0)}
    pairs = {"Add": np.add, "Mul": np.multiply, "Max": np.maximum, "Min": np.minimum}
    pairs |= {"Equal": np.equal, "Less": np.less}
    with np.errstate(all="ignore"):
        expected = {g.op(name, y): f(values) for name, f in functions.items()}
        expected |= {g.op(name, x, y): f(values[:, None], values) for name, f in pairs.items()}
    g.output(*expected)
    return Case(g.model(), g.inputs, expected)


def halves(g: Graph) -> Case:
    every = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        ties = (np.float32(every[:-1]) + np.float32(every[1:])) / 2
        expected = {
            g.op("Cast", g.input_of(every), to=TensorProto.FLOAT): np.float32(every),
            g.op("Cast", g.input_of(ties), to=TensorProto.FLOAT16): np.float16(ties),
        }
    g.output(*expected)
    return Case(g.model(), g.inputs, expected, is_exact=True)


def fault_words(g: Graph) -> Case:
    rows = g.op("Neg", g.input_of(np.array([2, -1]), name="row"))
    g.output(g.op("Gather", g.input(3, 20), rows, name="rows"))
    numbers, ones = g.integers(-99, 99, 5000, dtype=np.int32), np.ones(5000, np.int32)
    g.output(g.op("Div", g.input_of(numbers), g.input_of(3 * ones, name="by"), name="quotient"))
    refusals = {"node 'rows'": {"row": np.array([0, -3])}}
    refusals["node 'quotient'"] = {"by": np.append(ones[1:], np.int32(0))}
    return against_onnx_runtime(g, is_exact=True, refusals=refusals)


def dot_products(g: Graph) -> Case:
    """ONNX Runtime's own sums of bytes saturate on some processors."""
    g.output(byte_product(g))
    return Case(g.model(), g.inputs, onnx_evaluator(g.model(), g.inputs))


def long_kernel(g: Graph) -> Case:
    """Even the largest GPU gets this product in several submissions."""
    side = 9000
    u, v, w, z = (np.abs(g.random(side)) + 0.5 for _ in range(4))
    left = g.op("Mul", g.input_of(u[:, None]), g.input_of(v))
    right = g.op("Mul", g.input_of(w[:, None]), g.input_of(z))
    product = g.op("MatMul", left, right)
    inner = np.float64(v) @ w
    expected = {
        g.op("ReduceSum", product, g.constant([axis]), keepdims=0): np.float32(inner * sums)
        for axis, sums in enumerate([z * u.sum(dtype=float), u * z.sum(dtype=float)])
    }
    g.output(*expected)
    return Case(g.model(), g.inputs, expected, needs=("gpu",))


NUMBERS = [dot_products, rounding, special_floats, halves, fault_words, long_kernel]


def operand(g: Graph, is_computed: bool, *shape: int, declared=None) -> str:
    """--precision f16 narrows only what a kernel has computed, and a matrix unit needs that."""
    x = g.input(*shape, declared=declared)
    return g.op("Tanh", x) if is_computed else x


def product(g: Graph, is_half=False) -> str:
    return g.op("MatMul", operand(g, is_half, 100, 1040), g.weight(1040, 72))


def convolution(g: Graph, is_half=False, group=1) -> str:
    x = g.op("Transpose", operand(g, is_half, 1, 18, 18, 64), perm=[0, 3, 1, 2])
    y = g.op("Relu", g.conv(x, 64, 64 // group, 3, 3, pads=[1] * 4, group=group))
    return g.op("Transpose", y, perm=[0, 2, 3, 1])


def byte_product(g: Graph) -> str:
    rows = g.input_of(codes(g, np.uint8, 100, 1040))
    return g.op("MatMulInteger", rows, g.constant(codes(g, np.int8, 1040, 72)))


def attention(g: Graph, queries=70, keys=70, is_half=False) -> str:
    q, k, v = (operand(g, is_half, 3, length, 32) for length in (queries, keys, keys))
    scores = g.op("MatMul", q, g.op("Transpose", k, perm=[0, 2, 1]))
    return g.op("MatMul", g.op("Softmax", scores), v)


# Each has kinds of schedule of its own, and extents that leave its tiles a remainder.
# One whose name ends in f16 gets that --precision.
KERNELS = {
    "product": product,
    "product_f16": lambda g: product(g, is_half=True),
    "convolution": convolution,
    "convolution_f16": lambda g: convolution(g, is_half=True),
    "depthwise": lambda g: convolution(g, group=64),
    "attention": attention,
    "attention_f16": lambda g: g.op("MatMul", attention(g, 70, 150, True), g.weight(32, 32)),
    "decoding": lambda g: attention(g, 3, 2000),
    "byte_product": byte_product,
    "block_product": lambda g: block_product(g, g.input(1, 1024), 1024, 520),
    "block_product_rounded": lambda g: block_product(
        g, g.input(1, 1024), 1024, 520, accuracy_level=4
    ),
    "normalization": lambda g: g.op("LayerNormalization", g.input(37, 400), g.weight(400)),
    "long_sum": lambda g: g.op("MatMul", g.input(1, 5000), g.weight(5000, 24)),
}


def write_models(folder: Path) -> None:
    def save(g: Graph, output: str, name: str) -> None:
        g.output(output)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        onnx.save(g.model(), folder / name)

    for name, build in KERNELS.items():
        g = Graph()
        save(g, build(g), f"kernels/{name}.onnx")
    roofs = {"f32": ("MatMul", 2), "f16": ("MatMul", 2), "sum": ("Add", 1)}
    for name, (operator, rank) in roofs.items():
        g = Graph()
        operands = [operand(g, name == "f16", declared=["n"] * rank) for _ in range(2)]
        save(g, g.op(operator, *operands), f"roofs/{name}.onnx")


def needs_of(case: node_cases.Case) -> tuple[str, ...]:
    if node_cases.REFUSED_BY_VULKAN.fullmatch(case.name):
        return ("f64", "f64 functions")
    ports = case.ports("input") + case.ports("output")
    is_wide = any(port.type.tensor_type.elem_type == TensorProto.DOUBLE for port in ports)
    return ("f64",) if is_wide else ()


def write_node_cases(cases: list[node_cases.Case], folder: Path) -> None:
    by_needs = defaultdict(list)
    for case in cases:
        by_needs[needs_of(case)].append(case)
    for needs, alike in by_needs.items():
        for members in node_cases.batches(alike, BATCH_SIZE):
            own = folder / members[0].name.replace("/", "-")
            with TemporaryDirectory() as scratch:
                tw = CommandLine(Path(scratch))
                batch = Batch(tw, members)
                # The files of the inputs that are frozen.
                shutil.copytree(tw.folder, own)
            options = {"flags": batch.flags, "needs": needs, "count": len(members)}
            Case(batch.model, batch.inputs, batch.expected, **options).write(own)


def write_all(folder: Path) -> None:
    for make in NUMBERS:
        make(Graph()).write(folder / "numbers" / make.__name__)
    write_node_cases(node_cases.sample(), folder / "sample")
    write_node_cases(node_cases.passing(), folder / "operators")
    write_models(folder)


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))
