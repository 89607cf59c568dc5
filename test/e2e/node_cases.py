"""The conformance cases that ship in the `onnx` package, and the list of those known to pass."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

DATA = Path(onnx.__file__).parent / "backend/test/data/node"
PASSING = Path(__file__).with_name("node_tests_passing.txt")

# The positions of the inputs that decide a shape, an axis or a mode, and so must be constant.
STATIC_INPUTS = {
    "CenterCropPad": [1],
    "Col2Im": [1, 2],
    "ConstantOfShape": [0],
    "CumSum": [1],
    "Dropout": [1, 2],
    "Expand": [1],
    "OneHot": [1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Reshape": [1],
    "Resize": [1, 2, 3],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "Squeeze": [1],
    "Tile": [1],
    "TopK": [1],
    "Trilu": [1],
    "Unsqueeze": [1],
    "Upsample": [1],
}


def static_inputs(node: onnx.NodeProto) -> set[str]:
    positions = [1] if node.op_type.startswith("Reduce") else STATIC_INPUTS.get(node.op_type, [])
    return {name for position, name in enumerate(node.input) if position in positions}


def as_stored(array: np.ndarray) -> np.ndarray:
    """An .npy file cannot name bf16, which travels as bit patterns."""
    return array.view(np.uint16) if array.dtype.name == "bfloat16" else array


@dataclass(frozen=True)
class Case:
    name: str

    @property
    def path(self) -> Path:
        return DATA / self.name / "model.onnx"

    @cached_property
    def graph(self) -> onnx.GraphProto:
        return onnx.load(self.path).graph

    @cached_property
    def operators(self) -> set[str]:
        return {node.op_type for node in self.graph.node}

    def has_only_tensors(self) -> bool:
        ports = [*self.graph.input, *self.graph.output]
        return all(port.type.HasField("tensor_type") for port in ports)

    def static_values(self) -> set[str]:
        """The values whose contents some shape depends on."""
        names = set()
        for node in reversed(self.graph.node):
            if names.intersection(node.output) and node.op_type not in ("Shape", "Size"):
                names.update(node.input)
            names.update(static_inputs(node))
        return names

    def arrays(self, kind: str) -> dict:
        """`kind` is "input" or "output"."""
        folder = DATA / self.name / "test_data_set_0"
        return {
            port.name: numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{number}.pb"))
            for number, port in enumerate(getattr(self.graph, kind))
        }


def all_cases() -> list[Case]:
    return [Case(path.parent.name) for path in sorted(DATA.glob("*/model.onnx"))]


def passing() -> set[str]:
    return set(PASSING.read_text().split())


def add_passing(names) -> None:
    PASSING.write_text("".join(f"{name}\n" for name in sorted(passing().union(names))))


def sample() -> list[Case]:
    """For each operator, the passing case that has the fewest others."""
    chosen = {}
    for case in sorted(map(Case, passing()), key=lambda case: (len(case.operators), case.name)):
        for operator in case.operators:
            chosen.setdefault(operator, case)
    return sorted(set(chosen.values()), key=lambda case: case.name)
