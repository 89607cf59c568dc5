"""What a package holds, where it runs, and what a command may write, when no flag says."""

import resource
import socket
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from bootstrap.drivers import DRIVERS
from command_line import BAD_USAGE, BUILD, DEVICE_FAILURE
from graphs import Graph
from reference import assert_close, onnx_runtime


@pytest.fixture(autouse=True)
def _no_flag_and_no_device(tw):
    tw.frugal = False
    tw.env |= DRIVERS["pocl"].variables()
    del tw.env["TILEWRIGHT_DEVICE"]


@pytest.fixture
def layer() -> Graph:
    g = Graph()
    g.output(g.op("Relu", g.op("MatMul", g.input(3, 8, name="x"), g.weight(8, 5))))
    return g


def hosts_in(tw, package) -> int:
    return [target["emit"] for target in tw.json("inspect", package)["targets"]].count("host")


def test_package_runs_and_checks_itself_with_no_driver(tw, layer):
    package = tw.compile(tw.save(layer), "--target", "nvidia")
    assert tw.bench(package)["address"] == "host"
    assert tw.bench(tw.compile("model.onnx", name="b.twp"))["warnings"] == []
    assert "pthread" in tw.bench("b.twp", "--device", "opencl:0")["target"]
    tw.hide_drivers()
    assert_close(tw.run(package, layer.inputs), onnx_runtime(layer.model(), layer.inputs))
    assert "Passed on host" in tw("check", package).stdout


def test_flags_leave_them_out(tw, layer):
    model = tw.save(layer)
    assert hosts_in(tw, tw.compile(model, "--target", "host")) == 1
    bare = tw.compile(model, "--no-host", "--no-self-check")
    assert (hosts_in(tw, bare), tw.json("inspect", bare)["has_self_check"]) == (0, False)
    assert tw.bench(bare)["address"] == "opencl:0"
    tw.fails("compile", model, "-o", "x.twp", "--no-host", "--emit", "host", status=BAD_USAGE)


def test_tuned_package_has_them_too(tw, layer):
    tw("tune", tw.save(layer), "--device", "opencl:0", "--trials", 0, "-o", "tuned.twp")
    tw.hide_drivers()
    assert "Passed on host" in tw("check", "tuned.twp").stdout


def test_model_that_no_made_up_input_suits_still_compiles(tw, g):
    g.output(g.op("Sqrt", g.op("Sub", g.input_of(np.float32([11])), g.constant(10, np.float32))))
    assert "no self-check" in tw("compile", tw.save(g), "-o", "model.twp").stderr
    assert_close(tw.run("model.twp", g.inputs), onnx_runtime(g.model(), g.inputs))


def test_model_too_large_for_the_reference_gets_a_check_that_tells(tw, g):
    g.output(g.op("MatMul", g.input(2000, 1600), g.weight(1600, 1600)))
    package = tw.compile(tw.save(g), "--target", "opencl:0", "--target", "host")
    tw("check", package, "--device", "opencl:0")
    tw.probe("zeros")
    tw.fails("check", package, "--device", "opencl:0", status=DEVICE_FAILURE)


def test_driver_that_gets_a_max_pool_wrong_is_turned_down(tw, g):
    window = {"kernel_shape": [2, 3], "dilations": [2, 2], "pads": [1] * 4}
    g.output(g.op("MaxPool", g.input(1, 2, 9, 9), **window))
    package = tw.compile(tw.save(g), "--target", "generic-gpu")
    tw.probe("wrong", gpu=True)
    assert_close(tw.run(package, g.inputs), onnx_runtime(g.model(), g.inputs))
    assert "self-check failed" in tw.bench(package)["warnings"][0]


@pytest.mark.drivers("lavapipe")
def test_check_runs_once_for_each_package_and_driver(tw, driver, layer, product):
    def checks(package, fault=""):
        tw.probe(fault)
        lines = tw("bench", package, "--runs", 1).stderr.splitlines()
        return lines.count("probe: recording") - 1

    first, second = (
        tw.compile(tw.save(graph), name=f"{number}.twp")
        for number, graph in enumerate([layer, product])
    )
    assert [checks(first), checks(first), checks(second), checks(first, "updated")] == [1, 0, 1, 1]
    assert checks(first) == 0


@pytest.mark.parametrize("fault", ["crash", "crash-listing"])
def test_command_outlives_a_driver_that_then_is_left_alone(tw, layer, fault):
    package = tw.compile(tw.save(layer), "--target", "generic-gpu")
    run = ["run", package, "--inputs", tw.save_inputs(layer.inputs), "-o", "outputs.npz"]
    tw.probe(fault, gpu=True)
    for crashes in [1, 0]:
        said = tw(*run).stderr
        assert (said.count("probe: crash"), "the driver crashed" in said) == (crashes, True)
        assert_close(tw.outputs(), onnx_runtime(layer.model(), layer.inputs))
    tw.fails(*run, "--device", "opencl:0", status=DEVICE_FAILURE, mentions=["crashed"])

    tw.probe(gpu=True)
    assert tw.bench(package)["address"] == "host"
    assert tw.bench(package, "--device", "opencl:0")["warnings"] == []
    assert tw.bench(package)["address"] == "opencl:0"


def test_command_outlives_a_vulkan_driver_with_no_home_to_write(tw, layer):
    package = tw.compile(tw.save(layer), "--target", "generic-gpu")
    tw.env |= DRIVERS["lavapipe"].variables() | {"XDG_CACHE_HOME": str(package)}
    del tw.env["TILEWRIGHT_DEVICE"]
    tw.probe("crash")
    assert "vulkan:0" in tw.bench(package)["warnings"][0]


def test_small_stack_limit(tw, g):
    x = g.op("Relu", g.conv(g.input(1, 3, 30, 30), 256, 3, 1, 1))
    g.output(g.op("GlobalMaxPool", g.conv(x, 64, 256, 3, 3, pads=[1] * 4)))
    package = tw.compile(tw.save(g), "--target", "generic-cpu", "--target", "host")
    for device in ["opencl:0", "host"]:
        run = ["run", package, "--inputs", tw.save_inputs(g.inputs), "-o", "outputs.npz"]
        result = tw.attempt(
            *run,
            f"--device={device}",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, (1 << 17, 1 << 17)),
        )
        assert result.returncode == 0, result.stderr
        assert_close(tw.outputs(), onnx_runtime(g.model(), g.inputs))


def test_each_machine_has_its_own_database_on_a_network(tw, layer, product):
    def kernels(path):
        with closing(sqlite3.connect(path)) as database:
            return database.execute("SELECT count(*) FROM winners").fetchone()[0]

    shared = tw.home / "data/tilewright/tuning.db"
    tw("tune", tw.save(layer), "--trials", 0)
    tw.env["LD_PRELOAD"] = str(BUILD / "probes/libnetwork-folders.so")
    assert tw.json("db", "list")["devices"] != []
    assert "warning" not in tw("tune", tw.save(product), "--trials", 0).stderr
    own = shared.with_name(f"tuning-{socket.gethostname()}.db")
    assert (kernels(shared), kernels(own)) == (1, 2)
    assert len(tw.json("db", "list")["devices"][0]["kernels"]) == 2


def test_sweep_leaves_a_shared_database_alone(tw, layer):
    shared = tw.home / "data/tilewright/tuning.db"
    tw("tune", tw.save(layer), "--trials", 0)
    before = shared.read_bytes()
    plan = 'budget = "1s"\ndevices = ["host"]\nmatmul = [{m = 8, n = 8, k = 8}]'
    (tw.folder / "plan.toml").write_text(plan)
    tw.env["LD_PRELOAD"] = str(BUILD / "probes/libnetwork-folders.so")
    tw("sweep", "plan.toml")
    assert shared.read_bytes() == before
    assert len(tw.json("db", "list")["devices"][0]["kernels"]) == 2


def test_huge_model_is_not_run_for_a_self_check_unasked(tw, g):
    column, row = g.input(12000, 1), g.input(1, 12000)
    square = g.op("Add", column, row)
    g.output(g.op("MatMul", square, square))
    result = tw("compile", tw.save(g), "--target", "host", "-o", "model.twp")
    assert "insist with --self-check" in result.stderr


def test_no_output_replaces_what_its_command_reads(tw, layer):
    layer.output(layer.op("MatMul", "Relu1", layer.weight(5, 4)))
    apart = {"save_as_external_data": True, "all_tensors_to_one_file": False, "size_threshold": 0}
    package = tw.compile(tw.save(layer, **apart), "--target", "host", "--no-self-check")
    tw("devices", "--save-profile", "profile.json")
    np.save(tw.folder / "x.npy", layer.inputs["x"])
    tw.save_inputs(layer.inputs)
    (tw.folder / "link").symlink_to("x.npy")
    before = {path: path.read_bytes() for path in tw.folder.iterdir()}

    for command in [
        "compile model.onnx -o weight0",
        "compile model.onnx --stop-at Relu1 -o weight1",
        "compile model.onnx --const x=x.npy -o x.npy",
        "compile model.onnx --check-inputs inputs.npz -o inputs.npz",
        "compile model.onnx --target profile.json -o profile.json",
        "tune model.onnx -o weight1",
        f"run {package.name} --input x=x.npy -o link",
        f"run {package.name} --inputs inputs.npz -o ./inputs.npz",
        f"bench {package.name} --input x=x.npy --trace x.npy",
    ]:
        tw.fails(*command.split(), status=BAD_USAGE, mentions=["would replace"])
    assert {path: path.read_bytes() for path in tw.folder.iterdir()} == before
    tw("tune", package, "--trials", 0, "-o", package)


def test_tuner_says_when_it_tried_nothing(tw, model):
    result = tw("tune", model, "--budget", "0.01s")
    assert result.stdout.startswith("Tried no schedule")
    assert "larger --budget" in result.stderr
