"""The runtime and the host's code on aarch64, with the programs that tools/checks/cross builds.

Loading runs the package's self-check, which compares the answer with the reference's.
"""

import subprocess

import pytest

from bootstrap.folders import ROOT
from graphs import Graph, small_cnn
from quantized_graphs import all_dot_products

CROSS = ROOT / "build-aarch64"
pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(
        not (CROSS / "examples").exists(), reason="tools/checks/cross builds for it"
    ),
]


def functions() -> Graph:
    """Calls of the C library, tables of constants, attention, and narrow types."""
    g = Graph()
    x = g.input(33, 40)
    g.output(*(g.op(name, x) for name in ["Sin", "Atan", "Asinh", "Erf", "Round", "Softmax"]))
    scores = g.op("Softmax", g.op("MatMul", x, g.op("Transpose", g.input(21, 40))))
    g.output(g.op("MatMul", scores, g.input(21, 24)))
    g.output(g.op("Cast", g.op("Cast", x, to=10), to=11), g.op("Less", x, g.weight(40)))
    g.output(g.op("Gather", g.weight(50, 7), g.input_of(g.integers(0, 50, 19))))
    return g


@pytest.mark.parametrize("program", ["run_package", "run_package_static"])
@pytest.mark.parametrize("build", [small_cnn, functions, all_dot_products])
def test_package_passes_its_check(tw, program, build):
    best = "host-aarch64-dots" if build is all_dot_products else "host-aarch64"
    targets = ["--target", best, "--target", "host-avx2", "--target", "generic-gpu"]
    package = tw.compile(tw.save(build().unchecked_model()), *targets, "--self-check")
    libraries = f"LD_LIBRARY_PATH={CROSS}/sysroot/usr/lib/aarch64-linux-gnu"
    emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-E", libraries]
    command = [*emulator, CROSS / "examples" / program, package]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert f"On host with target {best}, checked" in result.stdout
