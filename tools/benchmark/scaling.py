"""Checks that the compiler's time and memory grow only in step with a model's size."""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from benchmark.packages import CompileCost, compile_untuned

FEW_NODES, MANY_NODES = 1000, 10_000
MAX_TIME_RATIO = 12
# The fastest of these counts, as noise only ever adds time.
ATTEMPTS = 3
SPARE_MB = 500
WIDTH = 16
HEAVY_WIDTH, HEAVY_LAYERS = 2048, 48


@dataclass(frozen=True)
class Finding:
    subject: str
    measured: float
    limit: float
    details: str


class Chain:
    """A model from one row of `width` numbers to another."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.graph = onnx.GraphProto(name="chain", input=[self.describe("x")])
        self.random = np.random.default_rng(0)
        self.last = "x"

    def describe(self, name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, self.width])

    def weight(self, *shape: int) -> str:
        values: NDArray[Any] = self.random.random(shape, np.float32)
        self.graph.initializer.append(
            numpy_helper.from_array(values, f"w{len(self.graph.initializer)}")
        )
        return str(self.graph.initializer[-1].name)

    def add(self, operator: str, *inputs: str) -> str:
        self.last = f"n{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(operator, inputs, [self.last]))
        return self.last

    def save(self, path: Path, side_file: bool = False) -> Path:
        graph = self.graph
        del graph.output[:]
        graph.output.append(self.describe(self.last))
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])
        onnx.save(model, path, save_as_external_data=side_file)
        return path


def residual_layer(chain: Chain) -> None:
    x, width = chain.last, chain.width
    chain.add("MatMul", x, chain.weight(width, width))
    chain.add("Mul", chain.last, chain.weight(width))
    chain.add("Add", chain.add("Relu", chain.last), x)


def elementwise_step(chain: Chain) -> None:
    chain.add("Tanh", chain.add("Add", chain.last, chain.weight(chain.width)))


def shared_input_step(chain: Chain) -> None:
    chain.add("Softmax", chain.add("Add", chain.last, "x"))


# Each adds a few nodes, and strains another part of the compiler.
STEPS: Mapping[str, Callable[[Chain], None]] = {
    "residual layers": residual_layer,
    "elementwise chain": elementwise_step,
    "shared input": shared_input_step,
}


def compile_cost(model: Path) -> CompileCost:
    return compile_untuned(model, {}, "generic-cpu", model.with_suffix(".twp"))


def time_growth(name: str, scratch: Path) -> Finding:
    chain, seconds = Chain(WIDTH), []
    for nodes in (FEW_NODES, MANY_NODES):
        while len(chain.graph.node) < nodes:
            STEPS[name](chain)
        model = chain.save(scratch / "chain.onnx")
        seconds.append(min(compile_cost(model).cpu_seconds for _ in range(ATTEMPTS)))
    few, many = seconds
    details = f"{few:.2f} s of CPU for {FEW_NODES} nodes, {many:.2f} s for {MANY_NODES}"
    return Finding(f"time ratio, {name}", many / few, MAX_TIME_RATIO, details)


def peak_memory(side_file: bool, scratch: Path) -> Finding:
    """Each weight is scaled when compiling, so the compiler has two versions of it."""
    chain = Chain(HEAVY_WIDTH)
    for _ in range(HEAVY_LAYERS):
        residual_layer(chain)
    weights = sum(len(weight.raw_data) for weight in chain.graph.initializer) / 1e6
    peak = compile_cost(chain.save(scratch / "heavy.onnx", side_file)).peak_mib * 2**20 / 1e6
    subject = f"peak MB, weights in {'a side file' if side_file else 'the model'}"
    return Finding(subject, peak, 2 * weights + SPARE_MB, f"{weights:.0f} MB of weights")


def report(as_json: bool) -> None:
    """Prints the findings, and exits with an error if one is past its limit."""
    with TemporaryDirectory(prefix="tilewright-bench-") as scratch:
        findings = [time_growth(name, Path(scratch)) for name in STEPS]
        findings += [peak_memory(side_file, Path(scratch)) for side_file in (False, True)]
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings], indent=2))
    else:
        for f in findings:
            print(f"{f.subject:<34}{f.measured:>8.1f} (limit {f.limit:.0f}; {f.details})")
    if past := [finding.subject for finding in findings if finding.measured > finding.limit]:
        sys.exit(f"error: past the limit: {'; '.join(past)}")
