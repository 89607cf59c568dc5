"""The program behind tools/bench, on the example model."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmark import packages, peers
from benchmark.peers.clblast_space import register_tiled_starts
from bootstrap.folders import BUILD, ROOT


def benchmark(tw, *flags):
    arguments = [ROOT / "docs/examples/digits.onnx", "--rounds", "2", "--json", *flags]
    environment = tw.env | {"PYTHONPATH": f"{ROOT}/tools:{ROOT}/python_stub"}
    command = [sys.executable, "-m", "benchmark", *arguments, "--peers"]
    (report,) = json.loads(subprocess.check_output(command, env=environment))
    return report


def test_reports_every_contender(tw):
    report = benchmark(tw, "--budget", "3s", "--against", BUILD)
    timings = report["timings"]
    ours = ["untuned", "tuned", "untuned_with_db"]
    assert list(timings) == ["onnx_runtime", *ours, "other_untuned", "other_tuned"]
    assert all(0 < timings[name]["error"] < 1e-4 for name in ours)
    assert timings["untuned"]["tuned_kernels"] == 0
    assert timings["tuned"]["tuned_kernels"] == timings["untuned_with_db"]["tuned_kernels"]
    layers = [(32, 1, 32), (32, 32, 32), (16, 32, 48), (8, 48, 48)]
    convolutions = sum(side * side * 9 * inputs * outputs for side, inputs, outputs in layers)
    assert report["flops"] == 2 * (convolutions + 48 * 10)


@pytest.mark.full
def test_reports_the_gpu_family(tw):
    report = benchmark(tw, "--family", "gpu", "--no-tune")
    assert report["family"] == "gpu"
    assert list(report["timings"]) == ["onnx_runtime", "untuned"]


def test_passes_the_family_to_the_tuner(monkeypatch):
    commands = []
    monkeypatch.setattr(packages, "execute", commands.append)
    packages.tune(Path("m.onnx"), {}, "opencl:0", Path("db"), "1s", Path("m.twp"), "gpu")
    assert "--family gpu" in " ".join(map(str, commands[0]))


@pytest.mark.parametrize(("name", "api"), [("clblast", "vulkan"), ("ncnn", "opencl")])
def test_skips_a_peer_that_cannot_share_the_device(name, api, capsys):
    assert peers.load(name, peers.Job(Path("m.onnx"), {}, {}, api, "any", None, 0)) is None
    assert f"Skipping {name}" in capsys.readouterr().err


def test_clblast_configurations_keep_to_the_devices_limits():
    for_cpu, for_gpu = register_tiled_starts()
    assert for_cpu.is_valid(most_threads=16, local_bytes=0)
    assert for_gpu.is_valid(most_threads=64, local_bytes=0)
    assert not for_gpu.is_valid(most_threads=32, local_bytes=0)
