"""The conformance cases that ship in the `onnx` package, and why a few of them do not pass."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import onnx
from onnx import TensorProto, numpy_helper

DATA = Path(onnx.__file__).parent / "backend/test/data"
SUITES = ["node", "pytorch-converted", "pytorch-operator"]


# PyTorch and ONNX Runtime agree on another answer to these, and Tilewright gives theirs.
DISPUTED = [
    "node/test_maxunpool_export_with_output_shape",
    "node/test_resize_downsample_scales_cubic_align_corners",
    "node/test_resize_downsample_scales_linear_align_corners",
]

# Every other case whose inputs and outputs are tensors of numbers passes.
EXCUSES = {
    "|".join(DISPUTED): "PyTorch and ONNX Runtime agree on another answer, and so does Tilewright",
    "node/test_(bernoulli.*|training_dropout(_default)?(_mask)?)": (
        "the expected values are NumPy's own random numbers"
    ),
    "node/test_image_decoder_.*": "refused: decoding a file is no work for a kernel",
    "node/test_ai_onnx_ml_tree_ensemble_.*": "refused: decision trees are not supported",
    "node/test_scan_sum": "refused: Scan had another meaning before opset 9",
}

# Vulkan has no exp, log or pow of f64, and no 64-bit integer to hold its bits.
REFUSED_BY_VULKAN = re.compile(
    r"node/test_(pow_types_int\d+_float32|bitcast_.*float64.*|flexattention_double_expanded.*"
    r"|reduce_log_sum_exp_.*keepdims.*)"
)

# The inputs that decide a shape, an axis or a mode, where a constant takes another path.
STATIC_INPUTS = {
    "AffineGrid": [1],
    "BlackmanWindow": [0],
    "CenterCropPad": [1],
    "Col2Im": [1, 2],
    "ConstantOfShape": [0],
    "CumProd": [1],
    "CumSum": [1],
    "DFT": [1, 2],
    "Dropout": [1, 2],
    "Expand": [1],
    "HammingWindow": [0],
    "HannWindow": [0],
    "If": [0],
    "Loop": [0, 1],
    "MaxUnpool": [2],
    "MelWeightMatrix": [0, 1, 2, 3, 4],
    "OneHot": [1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Reshape": [1],
    "Resize": [1, 2, 3],
    "STFT": [1, 3],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "Squeeze": [1],
    "Tile": [1],
    "TopK": [1],
    "Unsqueeze": [1],
    "Upsample": [1],
}

NO_NUMBERS = {TensorProto.UNDEFINED, TensorProto.STRING}


def static_inputs(node: onnx.NodeProto) -> set[str]:
    positions = [1] if node.op_type.startswith("Reduce") else STATIC_INPUTS.get(node.op_type, [])
    return {name for position, name in enumerate(node.input) if position in positions}


@dataclass(frozen=True, order=True)
class Case:
    # The suite's folder, a slash, and the case's.
    name: str

    @property
    def suite(self) -> str:
        return self.name.partition("/")[0]

    @cached_property
    def model(self) -> onnx.ModelProto:
        return onnx.load(DATA / self.name / "model.onnx")

    @cached_property
    def operators(self) -> set[str]:
        return {node.op_type for node in self.model.graph.node}

    @property
    def opsets(self) -> tuple[tuple[str, int], ...]:
        return tuple(sorted((opset.domain, opset.version) for opset in self.model.opset_import))

    def ports(self, kind: str) -> list[onnx.ValueInfoProto]:
        """`kind` is "input" or "output". Weights are not inputs, though old models list them."""
        weights = {weight.name for weight in self.model.graph.initializer if kind == "input"}
        return [port for port in getattr(self.model.graph, kind) if port.name not in weights]

    def has_plain_tensors(self) -> bool:
        ports = self.ports("input") + self.ports("output")
        return all(port.type.tensor_type.elem_type not in NO_NUMBERS for port in ports)

    @property
    def excuse(self) -> str | None:
        return next((why for names, why in EXCUSES.items() if re.fullmatch(names, self.name)), None)

    def static_values(self) -> set[str]:
        """The values whose contents some shape depends on."""
        names = set()
        for node in reversed(self.model.graph.node):
            if names.intersection(node.output) and node.op_type not in ("Shape", "Size"):
                names.update(node.input)
            names.update(static_inputs(node))
        return names

    def arrays(self, kind: str) -> dict:
        folder = DATA / self.name / "test_data_set_0"
        return {
            port.name: numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{number}.pb"))
            for number, port in enumerate(self.ports(kind))
        }


@cache
def all_cases() -> list[Case]:
    paths = [path for suite in SUITES for path in (DATA / suite).glob("*/model.onnx")]
    return sorted(Case(str(path.parent.relative_to(DATA))) for path in paths)


def passing() -> list[Case]:
    return [case for case in all_cases() if case.has_plain_tensors() and not case.excuse]


def driven_by_inputs(cases: list[Case]) -> list[Case]:
    """Those that have an input to freeze."""
    return [c for c in cases if c.static_values() & {port.name for port in c.ports("input")}]


def sample() -> list[Case]:
    """For each operator, a passing case that has the fewest others."""
    chosen = {}
    for case in sorted(passing(), key=lambda case: len(case.operators)):
        for operator in case.operators:
            chosen.setdefault(operator, case)
    return sorted(set(chosen.values()))


def batches(cases: list[Case], size: int) -> list[list[Case]]:
    """Groups of cases that can share a model. A driver takes a while over each program."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.opsets].append(case)
    return [group[at : at + size] for group in groups.values() for at in range(0, len(group), size)]
