"""A package on a stranger's machine: what it moves on from, and what it says of that."""

import re
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from bootstrap.drivers import DRIVERS, HIDDEN
from command_line import DEVICE_FAILURE, assert_error
from graphs import Graph
from reference import assert_close, onnx_runtime

pytestmark = pytest.mark.sanitized
EVERYWHERE = ["--target", "generic-cpu", "--target", "generic-gpu", "--emit", "host"]


@pytest.fixture(autouse=True)
def _pocl_that_nobody_named(tw):
    """It plays a GPU, as the host comes before an OpenCL CPU."""
    tw.env |= DRIVERS["pocl"].variables()
    del tw.env["TILEWRIGHT_DEVICE"]
    tw.probe = partial(tw.probe, gpu=True)
    tw.probe()


@pytest.fixture
def layers() -> Graph:
    g = Graph()
    g.output(
        g.op("MatMul", g.op("Relu", g.op("MatMul", g.input(3, 8), g.weight(8, 5))), g.weight(5, 4))
    )
    return g


def runs_on(tw, graph, package, *flags) -> dict:
    """Checks the answer, and returns the report."""
    assert_close(tw.run(package, graph.inputs, *flags), onnx_runtime(graph.model(), graph.inputs))
    return tw.bench(package, *flags)


def test_best_fit_is_chosen_and_explained(tw, layers):
    package = tw.compile(tw.save(layers), *EVERYWHERE, "--target", "nvidia", "--self-check")
    report = runs_on(tw, layers, package)
    assert (report["address"], report["target"]) == ("opencl:0", "generic-gpu")
    assert "portable" in report["target_reason"]
    assert report["warnings"] == []
    assert report["target_reason"] in tw("bench", package, "--runs", 1).stdout
    assert "generic-gpu" in tw("check", package).stdout
    assert runs_on(tw, layers, package, "--device", "host")["warnings"] == []


def test_missing_driver(tw, layers):
    package = tw.compile(tw.save(layers), *EVERYWHERE)
    tw.env["OCL_ICD_VENDORS"] = HIDDEN
    report = runs_on(tw, layers, package)
    assert report["address"] == "host"
    assert "falls back to the host" in report["warnings"][0]
    assert "warning: " in tw("bench", package, "--runs", 1).stderr
    tw.fails("bench", package, "--no-fallback", status=DEVICE_FAILURE, mentions=["forbidden"])
    assert tw.bench(package, "--no-fallback", "--device", "host")["address"] == "host"


def test_naming_the_host_loads_no_driver(tw, layers):
    package = tw.compile(tw.save(layers), "--emit", "host")
    tw.probe("count")
    assert "probe:" in tw("bench", package, "--runs", 1).stderr
    assert tw("bench", package, "--runs", 1, "--device", "host").stderr == ""


@pytest.mark.parametrize("fault", ["wrong", "lost", "no-source"])
def test_broken_driver_is_left_unless_it_was_named(tw, layers, fault):
    package = tw.compile(tw.save(layers), *EVERYWHERE, "--self-check")
    tw.probe(fault)
    report = runs_on(tw, layers, package)
    assert report["address"] == "host"
    assert "opencl:0" in report["warnings"][0]
    for flags in [["--device", "opencl:0"], ["--no-fallback"]]:
        tw.fails("bench", package, *flags, status=DEVICE_FAILURE)
    tw.fails("check", package, status=DEVICE_FAILURE)


def test_wrong_target_gives_way_to_the_next(tw, layers):
    package = tw.compile(tw.save(layers), *EVERYWHERE, "--self-check")
    tw.probe("wrong-alone", gpu=False)
    tw.env["TILEWRIGHT_DEVICE"] = "opencl:0"
    tw.fails("check", package, status=DEVICE_FAILURE, mentions=["self-check", "1234.5"])
    report = runs_on(tw, layers, package)
    assert report["target"] == "generic-gpu"
    assert "generic-cpu" in report["warnings"][0]
    assert tw.bench(package, "--no-check")["target"] == "generic-cpu"


def test_device_binaries_spare_the_drivers_compiler(tw, layers):
    package = tw.compile(tw.save(layers), "--device-binaries", "--self-check")
    (binary,) = tw.json("inspect", package)["device_binaries"]
    assert binary["kernels"] == 2
    tw.env["POCL_CACHE_DIR"] = str(tw.home / "empty")
    tw.probe("no-source")
    assert runs_on(tw, layers, package)["prebuilt_kernels"] == 2
    for fault in ["no-binary", "wrong-binary"]:
        tw.probe(fault)
        report = runs_on(tw, layers, package)
        assert (report["prebuilt_kernels"], report["target"]) == (0, binary["device"]["name"])
        assert len(report["warnings"]) == 1

    tw.probe()
    tw(
        "tune",
        tw.compile("model.onnx", "--target", "amd", "--candidates", 1, name="b.twp"),
        "--candidates-only",
    )
    with closing(sqlite3.connect(tw.home / "data/tilewright/tuning.db")) as database, database:
        database.execute("UPDATE winners SET baseline = ''")
    tw.probe("no-source")
    assert runs_on(tw, layers, package)["prebuilt_kernels"] == 2


def test_device_binaries_serve_only_their_device(tw, layers):
    tw.env["POCL_MAX_PTHREAD_COUNT"] = "2"
    package = tw.compile(tw.save(layers), "--target", "generic-cpu", "--device-binaries")
    assert runs_on(tw, layers, package)["prebuilt_kernels"] == 2
    tw.env["POCL_MAX_PTHREAD_COUNT"] = "3"
    assert runs_on(tw, layers, package)["prebuilt_kernels"] == 0
    tw.env["OCL_ICD_VENDORS"] = HIDDEN
    flags = ["-o", "other.twp", "--device-binaries"]
    tw.fails("compile", "model.onnx", *flags, status=DEVICE_FAILURE, mentions=["driver"])


@pytest.mark.parametrize(
    ("fault", "flags"),
    [
        ("fail from", []),
        ("fail", ["--device", "opencl:0"]),
        pytest.param("fail", [], marks=pytest.mark.full),
        pytest.param("fail from", ["--device", "opencl:0"], marks=pytest.mark.full),
    ],
    ids=["lasting", "once-named", "once", "lasting-named"],
)
def test_each_call_fails_in_turn(tw, layers, fault, flags):
    package = tw.compile(tw.save(layers), "--target", "generic-cpu", "--emit", "host")
    expected = onnx_runtime(layers.model(), layers.inputs)
    run = ["run", package, "--inputs", tw.save_inputs(layers.inputs), "-o", "outputs.npz", *flags]
    tw.probe("count")
    calls = int(re.search(r"probe: (\d+) calls, 0 leaks", tw(*run).stderr)[1])
    assert calls > 50
    noticed = 0
    for number in range(1, calls + 1):
        (tw.folder / "outputs.npz").unlink(missing_ok=True)
        tw.probe(f"{fault} {number}")
        result = tw.attempt(*run)
        assert ", 0 leaks" in result.stderr, number
        noticed += "error: " in result.stderr or "warning: " in result.stderr
        if flags and result.returncode != 0:
            assert_error(result, DEVICE_FAILURE)
        else:
            assert result.returncode == 0, result.stderr
            assert_close(tw.outputs(), expected)
    # Some calls are optional, and a joint build that fails is repeated kernel by kernel.
    assert noticed > 0.75 * calls
