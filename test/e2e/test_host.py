"""Host code: each instruction set, and what only a processor can get wrong."""

import platform
import resource

import numpy as np
import pytest

import node_cases
from command_line import BAD_USAGE, DEVICE_FAILURE
from node_runs import Batch
from reference import assert_close, onnx_runtime

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")


def pytest_generate_tests(metafunc):
    """The tests of drivers cover this processor's own instructions."""
    if "cases" in metafunc.fixturenames:
        full = metafunc.config.getoption("--full")
        batches = node_cases.batches(node_cases.passing() if full else node_cases.sample()[::3], 60)
        metafunc.parametrize("cases", batches, ids=lambda batch: f"{batch[0].name}-{len(batch)}")


@pytest.fixture(autouse=True)
def _no_driver(tw):
    tw.hide_drivers()
    tw.frugal = False


@on_x86
@pytest.mark.parametrize("profile", ["host-x86-64", "host-avx2"])
def test_node_cases(tw, profile, cases):
    tw.target = ["--target", profile, "--no-self-check"]
    batch = Batch(tw, cases)
    compiled = batch.compile()
    assert compiled.returncode == 0, compiled.stderr
    batch.check()


@on_x86
@pytest.mark.parametrize(("processor", "target"), [("qemu64", "x86-64"), ("Haswell", "avx2")])
def test_older_processor_gets_its_own_code(tw, cnn, model, processor, target):
    package = tw.compile(model, "--emit", "host")
    names = [entry["name"] for entry in tw.json("inspect", package)["targets"]]
    assert names == ["host-avx512", "host-avx2", "host-x86-64"]
    tw.wrapper = ["qemu-x86_64", "-cpu", processor]
    assert tw.bench(package)["target"] == f"host-{target}"
    assert_close(tw.run(package, cnn.inputs), onnx_runtime(model, cnn.inputs))


@on_x86
def test_code_for_another_architecture_is_refused(tw, model):
    package = tw.compile(model, "--target", "host-aarch64")
    tw.fails("bench", package, "--device", "host", status=DEVICE_FAILURE, mentions=["aarch64"])


def test_machine_with_no_driver_compiles_tunes_and_runs(tw, cnn, model):
    tw("tune", model, "--budget", "2s", "-o", "tuned.twp")
    assert tw.bench("tuned.twp", "--db", "none")["tuned_kernels"] > 0
    tw.check(cnn)
    tw.fails("tune", model, "--family", "gpu", status=BAD_USAGE, mentions=["host"])


@pytest.mark.parametrize("threads", [1, 7])
def test_any_number_of_threads(tw, cnn, threads):
    tw.env["TILEWRIGHT_THREADS"] = str(threads)
    assert tw.json("devices")[0]["compute_units"] == threads
    tw.check(cnn)


def test_large_private_arrays_need_no_large_stack(tw, g):
    x = g.op("Transpose", g.input(1, 56, 56, 128), perm=[0, 3, 1, 2])
    g.output(g.op("Transpose", g.conv(x, 128, 128, 3, 3, pads=[1] * 4), perm=[0, 2, 3, 1]))
    package = tw.compile(tw.save(g), "--target", "host")
    assert "winograd" in str(tw.json("inspect", package)["targets"][0])
    run = ["run", package, "--inputs", tw.save_inputs(g.inputs), "-o", "outputs.npz"]
    limit = (resource.RLIMIT_STACK, (128 << 10, 128 << 10))
    assert tw.attempt(*run, preexec_fn=lambda: resource.setrlimit(*limit)).returncode == 0
    assert_close(tw.outputs(), onnx_runtime(g.model(), g.inputs))


@pytest.mark.parametrize("kind", [np.int8, np.int32, np.uint32, np.int64])
def test_division_that_would_trap(tw, g, kind):
    x = g.input_of(np.array([5, np.iinfo(kind).min, 9], kind))
    y = g.input_of(np.array([1, -1, 2]).astype(kind))
    g.output(g.op("Div", x, y, name="quotient"), g.op("Mod", x, y, name="rest"))
    package = tw.compile(tw.save(g), "--target", "host")
    found = tw.run(package, g.inputs)
    assert found["quotient"].tolist() == [5, np.iinfo(kind).min, 4]
    assert found["rest"].tolist() == [0, 0, 1]
    g.inputs[y][0] = 0
    run = ["run", package, "--inputs", tw.save_inputs(g.inputs), "-o", "faulty.npz"]
    tw.fails(*run, mentions=["node", "zero"])
