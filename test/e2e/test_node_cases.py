"""ONNX's own operator tests, through the command line.

A case must match or be refused with a clear error, and one listed in node_tests_passing.txt must
match. To add those that have begun to, run `pytest --full --record-passing -k test_node_case`.
"""

import subprocess

import numpy as np
import pytest

import node_cases
from command_line import BAD_INPUT, BUILD, assert_error
from node_cases import as_stored

PASSING = node_cases.passing()


def pytest_generate_tests(metafunc):
    if metafunc.config.getoption("--full"):
        listing = [BUILD / "bin/tilewright-compiler", "operators"]
        supported = set(subprocess.check_output(listing, text=True).split())
        cases = [
            case
            for case in node_cases.all_cases()
            if case.name in PASSING or (case.operators <= supported and case.has_only_tensors())
        ]
    else:
        cases = node_cases.sample()
    metafunc.parametrize("case", cases, ids=lambda case: case.name)


def assert_conforms(found: np.ndarray, wanted: np.ndarray, name: str) -> None:
    """Compares value by value, at ONNX's own tolerance: some expected values have four digits."""
    assert (found.shape, found.dtype) == (wanted.shape, as_stored(wanted).dtype), name
    if wanted.dtype.kind in "biu":
        np.testing.assert_array_equal(found, wanted, err_msg=name)
        return
    relative = {"float16": 2e-3, "bfloat16": 2e-2}.get(wanted.dtype.name, 1e-3)
    found, wanted = found.view(wanted.dtype).astype(np.float64), wanted.astype(np.float64)
    np.testing.assert_allclose(found, wanted, rtol=relative, atol=relative / 100, err_msg=name)


def test_node_case(tw, case, record_property):
    inputs = {name: as_stored(array) for name, array in case.arrays("input").items()}
    static = case.static_values()
    flags = []
    for number, port in enumerate(case.graph.input):
        if port.name in static:
            np.save(tw.folder / f"{number}.npy", inputs.pop(port.name))
            flags += ["--const", f"{port.name}={number}.npy"]
        elif not all(dim.HasField("dim_value") for dim in port.type.tensor_type.shape.dim):
            flags += ["--shape", f"{port.name}={'x'.join(map(str, inputs[port.name].shape))}"]

    compiled = tw.attempt("compile", case.path, "-o", "model.twp", *flags)
    if compiled.returncode != 0:
        assert case.name not in PASSING, compiled.stderr
        error = assert_error(compiled, BAD_INPUT, case.path)
        assert "internal" not in error
        assert not (tw.folder / "model.twp").exists()
        pytest.skip(error.partition(f"{case.path}: ")[2])

    found, expected = tw.run(tw.folder / "model.twp", inputs), case.arrays("output")
    assert found.keys() == expected.keys()
    for name, wanted in expected.items():
        assert_conforms(found[name], wanted, name)
    record_property("passing_node_case", case.name)
