"""Drivers with tight limits, and drivers that fail. The probes are in test/probes."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from command_line import BAD_INPUT, DEVICE_FAILURE
from reference import assert_close, onnx_runtime

on_vulkan = pytest.mark.drivers("lavapipe")
on_both = pytest.mark.drivers("pocl", "lavapipe")


def events(tw, package, runs=1) -> list[str]:
    lines = tw("bench", package, "--runs", runs).stderr.splitlines()
    return [line.removeprefix("probe: ") for line in lines]


def fails_to_run(tw, package, inputs, *mentions):
    run = ["run", package, "--inputs", tw.save_inputs(inputs), "-o", "outputs.npz"]
    tw.fails(*run, status=DEVICE_FAILURE, mentions=mentions)


@pytest.mark.drivers("pocl")
def test_kernel_that_allows_a_smaller_group_gets_its_fallback(tw, driver, cnn, model):
    package = tw.compile(model)
    tw.probe("small-groups")
    assert_close(tw.run(package, cnn.inputs), onnx_runtime(model, cnn.inputs))
    steps = tw.bench(package, "--profile")["profile"]
    assert steps
    assert all("group = 16" in step["schedule"] for step in steps)


@on_both
def test_arena_is_split_to_fit_the_largest_buffer(tw, driver, g):
    x = g.input(60, 100)
    branches = [g.op("Softmax", g.op("MatMul", x, g.weight(100, 100))) for _ in range(5)]
    g.output(g.op("ReduceSum", g.op("Mul", g.op("Sum", *branches), x), g.constant([0])))
    tw.probe("small-buffers")
    assert tw.json("inspect", tw.check(g))["arena_bytes"] > 2 * 65536


@on_vulkan
@pytest.mark.parametrize("fault", ["short-buffers", "small-heap"])
def test_limits_on_buffers_and_heaps(tw, driver, g, fault):
    x = g.input(60, 100)
    query, key, value = (g.op("Softmax", g.op("MatMul", x, g.weight(100, 100))) for _ in range(3))
    g.output(g.op("MatMul", g.op("Gemm", query, key, transB=1), value))
    tw.probe(fault)
    # The layer would take the probe's second heap amiss.
    del tw.env["VK_INSTANCE_LAYERS"]
    assert tw.json("inspect", tw.check(g))["arena_bytes"] > 65536


@on_vulkan
def test_each_module_has_one_entry_point(tw, driver, g):
    g.output(g.op("Sum", *(g.input(3, 7) for _ in range(9))))
    tw.probe("four-bindings")
    package = tw.check(g)
    assert tw.bench(package)["launches"] > 1
    assert "further entry point" not in events(tw, package)


@pytest.mark.drivers("opencl-c", "opencl-spirv", "vulkan-spirv")
@pytest.mark.parametrize("family", ["gpu-direct", "gpu-local"])
def test_long_kernel_is_cut_into_submissions(tw, driver, g, family):
    g.output(g.op("MatMul", g.input(2100, 500), g.weight(500, 1000)))
    libraries = tw.env.get("LD_LIBRARY_PATH", "")
    tw.probe("watch", gpu=True)
    tw.env["LD_LIBRARY_PATH"] += ":" + libraries
    tw.target += ["--family", family]
    run = ["run", tw.compile(tw.save(g)), "--inputs", tw.save_inputs(g.inputs), "-o", "outputs.npz"]
    # OpenCL's last part goes with the wait, and opening PoCL flushes no queue of a GPU.
    assert tw(*run).stderr.count("probe: submission") == 1 + (driver.emit == "vulkan-spirv")
    assert_close(tw.outputs(), onnx_runtime(g.model(), g.inputs))


@on_vulkan
def test_steps_that_mostly_move_data_are_cut_into_submissions(tw, driver, g):
    """They read and write over a gigabyte, and compute less than a third of a submission's work."""
    x = g.input(3000, 7000)
    for axis in [0, 1] * 6:
        x = g.op("Sub", x, g.op("ReduceMax", x, g.constant([axis])))
    g.output(x)
    package = tw.compile(tw.save(g))
    tw.probe("watch")
    run = ["run", package, "--inputs", tw.save_inputs(g.inputs), "-o", "outputs.npz"]
    assert tw(*run).stderr.count("probe: submission") == 2


@on_vulkan
def test_driver_that_is_built_on_another_api_is_listed(tw, driver, cnn):
    """MoltenVK's manifest says this of it."""
    manifest = json.loads(Path(tw.env["VK_DRIVER_FILES"]).read_text())
    manifest["file_format_version"] = "1.0.1"
    manifest["ICD"]["is_portability_driver"] = True
    tw.env["VK_DRIVER_FILES"] = str(tw.home / "portable.json")
    (tw.home / "portable.json").write_text(json.dumps(manifest))
    assert "vulkan:0" in tw("devices").stdout
    tw.check(cnn)


@on_both
@pytest.mark.parametrize("role", ["tensor 'wide'", "a weight of node 'wide'"])
def test_tensor_that_cannot_fit_is_named(tw, driver, g, role):
    rows, depth = (200, 2) if role.startswith("tensor") else (2, 200)
    g.output(g.op("MatMul", g.input(rows, depth), g.weight(depth, 200), name="wide"))
    package = tw.compile(tw.save(g))
    tw.probe("small-buffers")
    fails_to_run(tw, package, g.inputs, role, "in one buffer")


@on_vulkan
def test_tensors_span_several_bindings(tw, driver, g):
    (tw.folder / "narrow.json").write_text(json.dumps({"max_binding_bytes": 4096}))
    tw.target = ["--target", "narrow.json", "--emit", "vulkan-spirv"]
    rows = g.op("Gather", g.weight(100, 40), g.input_of(g.integers(0, 100, 61)))
    y = g.op("MatMul", rows, g.weight(40, 37))
    g.output(y, g.op("Greater", g.input(9001), g.constant(0, np.float32)))
    tw("inspect", tw.check(g), "--extract", "code")
    assert any("Binding 7" in path.read_text() for path in tw.folder.rglob("*.spvasm"))


@on_vulkan
def test_more_groups_than_one_axis_allows(tw, driver, g):
    g.output(g.op("Not", g.input_of(g.integers(0, 2, 17_000_003, dtype=np.bool_))))
    tw.check(g)


@on_vulkan
@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_device_with_no_optional_feature(tw, driver, g, precision):
    """The validation layer ends a program that uses a feature which it did not enable."""
    ids, bytes_ = (
        g.input_of(g.integers(0, 50, 3, 11)),
        g.input_of(g.integers(0, 9, 33, 1, dtype=np.uint8)),
    )
    x = g.op("Reshape", g.op("Gather", g.weight(50, 24), ids), g.constant([33, 24]))
    x = g.op("Mul", g.op("MatMul", x, g.weight(24, 24)), g.op("Cast", bytes_, to=1))
    g.output(g.op("Softmax", x), g.op("Cast", g.op("Mul", ids, ids), to=3))
    package = tw.compile(tw.save(g), "--precision", precision)
    tw.probe("frugal")
    tolerance = {"f32": 1e-4, "f16": 1e-2}[precision]
    assert_close(tw.run(package, g.inputs), onnx_runtime(g.model(), g.inputs), tolerance)
    assert "offset of 128" not in events(tw, package)


@on_vulkan
def test_fewest_bindings_that_vulkan_allows(tw, driver, g):
    x = g.input(1, 5, 9, 9)
    g.output(g.op("Add", g.conv(x, 12, 5, 3, 3), g.input(1, 12, 7, 7)))
    numbers = [g.op("Cast", g.input_of(g.integers(0, 9, 7)), to=1) for _ in range(3)]
    g.output(g.op("Sum", *numbers, *(g.input(3, 7) for _ in range(9))))
    tw.probe("four-bindings")
    package = tw.check(g)
    assert tw.bench(package)["launches"] > tw.json("inspect", package)["launches"]


@on_vulkan
def test_loop_that_lavapipe_would_cut_short_is_refused(tw, driver, g):
    g.output(g.op("ReduceSum", g.input(4_000_000)))
    package = tw.compile(tw.save(g), "--family", "gpu-direct")
    fails_to_run(tw, package, g.inputs, "longLoops")
    flags = ["--target", 0, "--family", "gpu-direct"]
    tw.fails(
        "compile", "model.onnx", "-o", "x.twp", *flags, mentions=["node '", "loops are longer"]
    )
    tw.check(g)


@on_vulkan
def test_function_that_vulkan_lacks(tw, driver, g):
    g.output(g.op("Exp", g.input_of(np.float64([1, 2])), name="power"))
    arguments = ["compile", tw.save(g), "-o", "model.twp"]
    tw.fails(*arguments, *tw.target, status=BAD_INPUT, mentions=["node 'power'", "exp of f64"])
    assert "no such code" in tw(*arguments, "--target", "generic-gpu").stderr


@on_both
def test_lost_device_is_an_error(tw, driver, g):
    x = g.input(1024, 1024)
    g.output(g.op("MatMul", g.op("MatMul", x, x), x))
    package = tw.compile(tw.save(g), "--target", 0)
    tw.probe("lost")
    fails_to_run(tw, package, g.inputs, "failed to run the kernels")


@on_vulkan
def test_commands_are_recorded_once_with_only_the_barriers_needed(tw, driver, g):
    x = g.input(16, 16)
    g.output(*(g.op("MatMul", x, g.weight(16, 16)) for _ in range(6)))
    package = tw.compile(tw.save(g))
    tw.probe()
    seen = events(tw, package, runs=5)
    assert seen.count("recording") == 1
    assert seen.count("submission") > 5
    # At the start, after the input, before the outputs, and for the host.
    assert seen.count("barrier") == 4


@pytest.mark.drivers("vulkan-spirv")
def test_validation_notices_a_missing_barrier(tw, driver, model):
    package = tw.compile(model)
    libraries = tw.env.get("LD_LIBRARY_PATH", "")
    tw.probe("no-barriers")
    tw.env["LD_LIBRARY_PATH"] += ":" + libraries
    result = tw.attempt("bench", package, "--runs", 1)
    assert result.returncode != 0
    assert "HAZARD" in result.stdout


@on_vulkan
def test_cached_pipelines_do_not_outlive_their_driver(tw, driver, model):
    package = tw.compile(model)
    for fault, cache in [("", "empty"), ("", "filled"), ("updated", "empty")]:
        tw.probe(fault)
        assert f"{cache} cache" in events(tw, package)
    for entry in tw.home.rglob("binaries/*.bin"):
        entry.write_bytes(entry.read_bytes()[:-1])
    assert "empty cache" in events(tw, package)


@on_both
def test_home_that_cannot_be_written(tw, driver, cnn):
    # A folder's permissions would not stop root, but a file in its place does.
    tw.home.rmdir()
    tw.home.touch()
    del tw.env["POCL_CACHE_DIR"]
    tw.check(cnn)


def test_locale_with_decimal_commas_changes_no_byte(tw, model):
    letters = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))
    (tw.home / "ascii").write_text(f"CHARMAP\n{letters}END CHARMAP\n")
    numbers = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    # It complains of the categories that are left out, and writes this one.
    define = ["localedef", "--force", "--charmap", tw.home / "ascii", tw.home / "commas"]
    subprocess.run(define, input=numbers, text=True, capture_output=True)
    flags = ["--target", "generic-gpu", "--target", "generic-cpu"]
    plain = tw.compile(model, *flags).read_bytes()
    tw.env |= {"LOCPATH": str(tw.home), "LC_ALL": "", "LANG": "C", "LC_NUMERIC": "commas"}
    assert subprocess.check_output(["printf", "%.1f", "1"], env=tw.env) == b"1,0"
    assert tw.compile(model, *flags).read_bytes() == plain
