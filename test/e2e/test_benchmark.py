"""The program behind tools/bench, on the example model."""

import json
import subprocess
import sys

from bootstrap.environment import ROOT


def test_reports_every_contender(tw):
    arguments = [ROOT / "docs/examples/digits.onnx", "--budget", "3s", "--rounds", "2", "--json"]
    environment = tw.env | {"PYTHONPATH": str(ROOT / "tools")}
    command = [sys.executable, "-m", "benchmark", *arguments, "--peers"]
    output = subprocess.check_output(command, env=environment)
    (report,) = json.loads(output)
    timings = report["timings"]
    assert list(timings) == ["onnx_runtime", "untuned", "tuned", "untuned_with_db"]
    assert timings["onnx_runtime"]["speed_ratio"]["median"] == 1
    assert timings["untuned"]["tuned_kernels"] == 0
    assert timings["tuned"]["tuned_kernels"] == timings["untuned_with_db"]["tuned_kernels"]
    layers = [(32, 1, 32), (32, 32, 32), (16, 32, 48), (8, 48, 48)]
    convolutions = sum(side * side * 9 * inputs * outputs for side, inputs, outputs in layers)
    assert report["flops"] == 2 * (convolutions + 48 * 10)
