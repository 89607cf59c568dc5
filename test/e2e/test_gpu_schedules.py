"""What the default GPU schedules do with memory, as Oclgrind sees it, and with registers."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from command_line import BUILD
from gpu_resources import measure
from graphs import Graph
from reference import assert_close, onnx_runtime


def product(g: Graph) -> int:
    g.output(g.op("MatMul", g.input(1024, 64), g.weight(64, 1024)))
    return 1024 * 64 * 1024


def product_of_inputs(g: Graph) -> int:
    g.output(g.op("MatMul", g.input(1024, 1024), g.input(1024, 1024)))
    return 1024**3


def convolution(g: Graph) -> int:
    x = g.op("Transpose", g.input(1, 28, 28, 128), perm=[0, 3, 1, 2])
    g.output(g.op("Transpose", g.conv(x, 128, 128, 3, 3, pads=[1] * 4), perm=[0, 2, 3, 1]))
    return (3 * 28 - 2) ** 2 * 128 * 128


def attention(g: Graph) -> int:
    q, k, v = (g.input(12, 128, 64) for _ in range(3))
    scores = g.op("MatMul", q, g.op("Transpose", k, perm=[0, 2, 1]))
    g.output(g.op("MatMul", g.op("Softmax", g.op("Mul", scores, g.constant(0.125, np.float32))), v))
    return 2 * 12 * 128 * 128 * 64


def normalization(g: Graph) -> int:
    g.output(g.op("LayerNormalization", g.input(128, 384), g.weight(384), g.weight(384)))
    return 0


def depthwise(g: Graph) -> int:
    x = g.op("Transpose", g.input(1, 28, 28, 96), perm=[0, 3, 1, 2])
    g.output(g.op("Transpose", g.conv(x, 96, 1, 3, 3, group=96), perm=[0, 2, 3, 1]))
    return 0


@dataclass
class Traffic:
    floats_read: float
    # The shares of the sectors touched by 32 neighbouring work-items that they use.
    read_density: float
    write_density: float


def watch(tw, g, *flags) -> Traffic:
    package = tw.compile(tw.save(g), "--emit", "opencl-c", *flags)
    run = ["run", package, "--inputs", tw.save_inputs(g.inputs), "-o", "outputs.npz"]
    oclgrind = ["oclgrind", "--plugins", BUILD / "probes/liboclgrind-accesses.so"]
    command = [*oclgrind, tw.program, *run, "--device", "oclgrind"]
    result = subprocess.run(command, cwd=tw.folder, env=tw.env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert_close(tw.outputs(), onnx_runtime(g.model(), g.inputs))
    launches = [line.removeprefix("accesses:").split() for line in result.stderr.splitlines()]
    read, read_touched, read_used, _, touched, used = np.int64(launches).sum(0)
    return Traffic(read / 4, read_used / read_touched, used / touched)


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.mark.parametrize("target", ["generic-gpu", full("nvidia"), full("amd")])
@pytest.mark.parametrize(
    ("build", "reuse"),
    [(product, 24), (convolution, 16), (attention, 12), (normalization, 0), (depthwise, 0)],
)
def test_reuse_and_coalescing(tw, g, target, build, reuse):
    multiply_adds = build(g)
    traffic = watch(tw, g, "--target", target)
    print(build.__name__, target, multiply_adds / traffic.floats_read, traffic)
    assert multiply_adds / traffic.floats_read >= reuse
    assert min(traffic.read_density, traffic.write_density) > 0.95


def test_probe_sees_a_transpose_scatter(tw, g):
    g.output(g.op("Transpose", g.input(64, 64)))
    traffic = watch(tw, g, "--target", "generic-gpu")
    assert min(traffic.read_density, traffic.write_density) <= 0.5


def code_of(tw, package) -> str:
    tw("inspect", package, "--extract", "code")
    return "".join(path.read_text() for path in sorted(tw.folder.glob("code/*/*.cl")))


@pytest.mark.parametrize(
    ("target", "chip"), [("amd", "gfx1100"), ("amd", "gfx90a"), ("nvidia", "sm_90")]
)
def test_vendors_compilers_need_no_scratch(tw, g, target, chip):
    for build in [product_of_inputs, convolution, attention, normalization, depthwise]:
        build(g)
    package = tw.compile(tw.save(g), "--target", target, "--emit", "opencl-c")
    usages = measure(code_of(tw, package), chip)
    assert len(usages) >= 5
    assert [fault for usage in usages for fault in usage.faults()] == []


def halves(g: Graph) -> None:
    x = g.op("Relu", g.conv(g.input(1, 3, 14, 14), 32, 3, 1, 1))
    x = g.op("Relu", g.conv(x, 48, 32, 3, 3, pads=[1] * 4))
    x = g.op("MatMul", g.op("Reshape", x, g.constant([48, 196])), g.weight(196, 51))
    # With an odd width, work-items share the words of this f16 result.
    g.output(g.op("Softmax", x))


@pytest.mark.parametrize("chip", ["sm_80", "sm_90"])
def test_ptx_uses_tensor_cores_only_when_asked(tw, g, chip):
    halves(g)
    flags = ["--precision", "f16", "--target", "nvidia", "--emit", "opencl-c"]
    assert "wmma" not in code_of(tw, tw.compile(tw.save(g), *flags))
    package = tw.compile(tw.save(g), *flags, "--family", "gpu-matrix")
    assert sum(usage.tensor > 0 for usage in measure(code_of(tw, package), chip)) == 2
    # No driver here has tensor cores, so this runs the fallbacks.
    assert_close(tw.run(package, g.inputs), onnx_runtime(g.model(), g.inputs), 5e-3)


@pytest.mark.drivers("lavapipe-26")
def test_cooperative_matrices_run(tw, driver, g):
    halves(g)
    tw.target = ["--target", 0, "--precision", "f16", "--family", "gpu-matrix"]
    package = tw.compile(tw.save(g))
    assert_close(tw.run(package, g.inputs), onnx_runtime(g.model(), g.inputs), 5e-3)
    steps = tw.bench(package, "--profile")["profile"]
    assert sum("matrix = [8, 8, 8]" in step["schedule"] for step in steps) == 2


def half_attention(g: Graph) -> None:
    """The first query sees one key, and the last tile of keys is short."""
    q, k, v = (g.op("Tanh", g.input(2, length, 32)) for length in (21, 150, 150))
    mask = np.where(np.arange(150) <= 7 * np.arange(21)[:, None], 0, -np.inf)
    scores = g.op("MatMul", q, g.op("Transpose", k, perm=[0, 2, 1]))
    weights = g.op("Softmax", g.op("Add", scores, g.input_of(np.float32(mask))))
    g.output(g.op("MatMul", g.op("MatMul", weights, v), g.weight(32, 8)))


@pytest.mark.drivers("lavapipe-26")
def test_attention_runs_on_cooperative_matrices(tw, driver, g):
    half_attention(g)
    tw.target = ["--target", 0, "--precision", "f16", "--family", "gpu-matrix"]
    package = tw.compile(tw.save(g))
    assert_close(tw.run(package, g.inputs), onnx_runtime(g.model(), g.inputs), 5e-3)
    assert "matrix_attention" in str(tw.bench(package, "--profile")["profile"])


def test_attention_assembles_for_tensor_cores(tw, g):
    half_attention(g)
    flags = ["--precision=f16", "--target=nvidia", "--emit=opencl-c", "--family=gpu-matrix"]
    package = tw.compile(tw.save(g), *flags)
    usages = [u for u in measure(code_of(tw, package), "sm_90") if u.tensor > 0]
    assert (len(usages), [fault for u in usages for fault in u.faults()]) == (2, [])
    assert_close(tw.run(package, g.inputs), onnx_runtime(g.model(), g.inputs), 5e-3)


@pytest.mark.parametrize("is_exact", [False, True])
def test_vulkan_device_rounds_to_f16_only_if_it_does_so_exactly(tw, g, is_exact):
    g.output(g.op("Cast", g.input(64), to=10))
    features = ["shaderFloat16", *(["exactFloat16"] if is_exact else [])]
    (tw.folder / "gpu.json").write_text(json.dumps({"family": "amd", "features": features}))
    package = tw.compile(tw.save(g), "--target", "gpu.json", "--emit", "vulkan-spirv")
    tw("inspect", package, "--extract", "code")
    (listing,) = tw.folder.glob("code/*/*.spvasm")
    assert ("OpFConvert" in listing.read_text()) == is_exact


def test_cooperative_matrices_of_a_real_gpu_validate(tw, g):
    halves(g)
    profile = {"family": "amd", "features": ["cooperativeMatrix16x16x16", "shaderFloat16"]}
    (tw.folder / "rdna3.json").write_text(json.dumps(profile))
    flags = ["--precision", "f16", "--target", "rdna3.json", "--emit", "vulkan-spirv"]
    package = tw.compile(tw.save(g), *flags)
    assert str(tw.json("inspect", package)).count("matrix = [16, 16, 16]") == 2
    assert_close(tw.run(package, g.inputs), onnx_runtime(g.model(), g.inputs), 5e-3)


def test_amds_vulkan_compiler_keeps_each_sum_in_one_register(tw, g):
    """Mesa's driver can pretend to have a chip. It builds pipelines, and then has no memory."""
    manifest = min(Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json"))
    for build in [product_of_inputs, convolution, attention, normalization, depthwise]:
        build(g)
    package = tw.compile(tw.save(g), "--target", "amd", "--emit", "vulkan-spirv")
    tw.hide_drivers()
    tw.env |= {"VK_DRIVER_FILES": str(manifest), "RADV_FORCE_FAMILY": "navi21"}
    tw.env["RADV_DEBUG"] = "shaderstats"
    # Pipelines that are built in several threads would print into each other's lines.
    tw.wrapper = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    result = tw.attempt("bench", package, "--runs", 1)

    def figures(name):
        return [int(n) for n in re.findall(f"^{name}: (\\d+)", result.stdout + result.stderr, re.M)]

    assert len(figures("VGPRs")) >= 5
    assert max(figures("VGPRs")) <= 160
    assert set(figures("Spilled VGPRs") + figures("Scratch size")) == {0}
