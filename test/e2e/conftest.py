"""Options and fixtures of the end-to-end tests, which use the programs in build/bin."""

import os
from pathlib import Path

import pytest

# ONNX Runtime would otherwise report its use to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
pytest.register_assert_rewrite("command_line", "node_runs", "reference")

from bootstrap.drivers import DEBIAN, DRIVERS, ON_CPU, Driver  # noqa: E402
from command_line import CommandLine  # noqa: E402
from graphs import Graph, small_cnn  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run all tests, not a fixed sample")
    parser.addoption("--wine", action="store_true", help="also test the build for Windows")
    parser.addoption("--drivers", default=",".join(DEBIAN), help="those that driver tests use")


def pytest_configure(config):
    # The tests of a misspelt driver would be left out, and the rest would pass.
    if unknown := set(config.getoption("--drivers").split(",")) - set(DRIVERS):
        raise pytest.UsageError(f"no driver '{min(unknown)}'; choose from {', '.join(DRIVERS)}")


def pytest_generate_tests(metafunc):
    """A test that takes `driver` runs on each, or on those whose format its mark names."""
    if "driver" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("drivers")
        # Elsewhere, tests make drivers fail, and count on what those on a CPU offer.
        known = DRIVERS if metafunc.module.__name__ == "test_drivers" else ON_CPU
        names = [name for name in known if not mark or {name, known[name].emit} & {*mark.args}]
        chosen = [
            name for name in names if name in metafunc.config.getoption("--drivers").split(",")
        ]
        params = [pytest.param(name, marks=pytest.mark.drivers) for name in chosen]
        metafunc.parametrize("driver", params, indirect=True)


def pytest_collection_modifyitems(config, items):
    # pytest would report a test that no chosen driver suits as skipped.
    items[:] = [
        i for i in items if "driver" not in i.fixturenames or i.callspec.params["driver"] in DRIVERS
    ]
    for mark in ("full", "wine"):
        if not config.getoption(f"--{mark}"):
            config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(mark)])
            items[:] = [item for item in items if not item.get_closest_marker(mark)]


@pytest.fixture
def tw(tmp_path) -> CommandLine:
    return CommandLine(tmp_path)


@pytest.fixture
def driver(request, tw) -> Driver:
    """Makes `tw` see this driver alone, and compile the portable schedules in its format."""
    chosen = DRIVERS[request.param]
    variables = chosen.variables()
    if variables is None:
        # Only conda-forge's are optional.
        give_up = pytest.skip if chosen.package else pytest.fail
        give_up(f"the driver {request.param} is not installed")
    tw.env |= variables
    tw.target = ["--target", "host" if chosen.emit == "host" else "generic-gpu"]
    tw.target += [] if chosen.emit == "host" else ["--emit", chosen.emit]
    return chosen


@pytest.fixture
def g() -> Graph:
    return Graph()


@pytest.fixture
def cnn() -> Graph:
    return small_cnn()


@pytest.fixture
def model(tw, cnn) -> Path:
    """The file of `cnn`."""
    return tw.save(cnn)


@pytest.fixture
def package(tw, model) -> Path:
    """`cnn`, compiled with no database."""
    return tw.compile(model, "--db", "none")


@pytest.fixture
def product() -> Graph:
    """One kernel, with far more schedules than a short search can try."""
    g = Graph()
    g.output(g.op("Relu", g.op("MatMul", g.input(190, 257), g.weight(257, 200))))
    return g
