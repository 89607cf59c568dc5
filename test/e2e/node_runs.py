"""Runs conformance cases through the command line, several to a model."""

import subprocess

import numpy as np
import onnx

from command_line import CommandLine
from node_cases import Case


def as_stored(array: np.ndarray) -> np.ndarray:
    """An .npy file can name only NumPy's own types. Others travel as bit patterns."""
    is_foreign = array.dtype.type.__module__ == "ml_dtypes"
    return array.view(f"u{array.itemsize}") if is_foreign else array


def tolerance_of(wanted: np.ndarray) -> float:
    """ONNX's own: some expected values have four digits."""
    return {"float16": 2e-3, "bfloat16": 2e-2}.get(wanted.dtype.name, 1e-3)


def assert_conforms(found: np.ndarray, wanted: np.ndarray, name: str) -> None:
    assert (found.shape, found.dtype) == (wanted.shape, as_stored(wanted).dtype), name
    if wanted.dtype.kind in "biu":
        np.testing.assert_array_equal(found, wanted, err_msg=name)
        return
    relative = tolerance_of(wanted)
    found, wanted = found.view(wanted.dtype).astype(np.float64), wanted.astype(np.float64)
    np.testing.assert_allclose(found, wanted, rtol=relative, atol=relative / 100, err_msg=name)


class Batch:
    """Cases side by side in one model. Each name in it starts with that of its case."""

    def __init__(self, tw: CommandLine, cases: list[Case], freezes=True):
        self.tw = tw
        self._freezes = freezes
        self.model = onnx.ModelProto(
            ir_version=max(case.model.ir_version for case in cases),
            opset_import=cases[0].model.opset_import,
        )
        self.flags = []
        self.inputs = {}
        self.expected = {}
        for case in cases:
            prefix = case.name.replace("/", ".") + "."
            self.model.graph.MergeFrom(onnx.compose.add_prefix_graph(case.model.graph, prefix))
            self.model.functions.extend(case.model.functions)
            if case.has_plain_tensors():
                self._add_arrays(case, prefix)

    def _add_arrays(self, case: Case, prefix: str) -> None:
        static = case.static_values() if self._freezes else set()
        for port, array in zip(case.ports("input"), case.arrays("input").values(), strict=True):
            name = prefix + port.name
            if port.name in static:
                file = f"{len(self.flags)}.npy"
                np.save(self.tw.folder / file, as_stored(array))
                self.flags += ["--const", f"{name}={file}"]
                continue
            self.inputs[name] = as_stored(array)
            if not all(dim.HasField("dim_value") for dim in port.type.tensor_type.shape.dim):
                self.flags += ["--shape", f"{name}={'x'.join(map(str, array.shape))}"]
        self.expected |= {prefix + name: array for name, array in case.arrays("output").items()}

    def compile(self) -> subprocess.CompletedProcess:
        flags = [*self.tw.compile_flags(), *self.flags]
        return self.tw.attempt("compile", self.tw.save(self.model), "-o", "model.twp", *flags)

    def run(self) -> dict:
        return self.tw.run(self.tw.folder / "model.twp", self.inputs)

    def check(self) -> None:
        """Runs what was compiled."""
        found = self.run()
        assert found.keys() == self.expected.keys()
        for name, wanted in self.expected.items():
            assert_conforms(found[name], wanted, name)
