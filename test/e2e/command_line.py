"""Drives the `tilewright` command as a user would, in a folder and a home of its own."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx

from bootstrap.folders import BUILD, CACHE, ROOT
from graphs import Graph
from reference import assert_close, onnx_runtime

# tools/checks/sanitize names a build here that has no compiler.
RUNTIME_BUILD = ROOT / os.environ.get("TILEWRIGHT_RUNTIME_BUILD", BUILD)
BAD_INPUT, BAD_USAGE, DEVICE_FAILURE = 1, 2, 3
# Each has its own family of schedules, and both run on any device.
TARGETS = ["generic-cpu", "generic-gpu"]
HANG_SECONDS = 900


def assert_error(result: subprocess.CompletedProcess, status: int, *mentions) -> str:
    """Checks the exit status, and that there is one error line, which holds each of `mentions`."""
    assert result.returncode == status, result.stderr
    errors = [line for line in result.stderr.splitlines() if line.startswith("error: ")]
    assert len(errors) == 1, result.stderr
    for mention in mentions:
        assert str(mention) in errors[0]
    return errors[0]


class CommandLine:
    def __init__(self, scratch: Path):
        self.program = BUILD / "bin/tilewright"
        self.folder = scratch / "work"
        self.home = scratch / "home"
        self.folder.mkdir()
        self.home.mkdir()
        self.env = os.environ | {
            "HOME": str(self.home),
            "XDG_CACHE_HOME": str(self.home / "cache"),
            "XDG_DATA_HOME": str(self.home / "data"),
            # A sweep takes the first Python that it finds.
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            # Building kernels is most of a test's time, and PoCL caches them by content.
            "POCL_CACHE_DIR": str(CACHE / "pocl"),
        }
        self.env.pop("TILEWRIGHT_DB", None)
        # Each compilation gets these flags.
        self.target = []
        # Whether `compile` spares the seconds that go on what a test does not look at.
        self.frugal = True
        # The words before each command, such as an emulator.
        self.wrapper = []

    def hide_drivers(self) -> None:
        empty = self.home / "no-drivers"
        empty.mkdir()
        self.env["OCL_ICD_VENDORS"] = self.env["VK_DRIVER_FILES"] = str(empty)
        self.env.pop("OCL_ICD_FILENAMES", None)
        self.env.pop("TILEWRIGHT_DEVICE", None)

    def probe(self, fault="", gpu=False) -> None:
        """Puts the libraries of test/probes before the drivers. OpenCL's may play a GPU."""
        self.env.pop("PROBE_GPU", None)
        self.env |= {"PROBE_GPU": "1"} if gpu else {}
        probes = BUILD / "probes"
        layer = str(probes / "libopencl-faults.so")
        self.env |= {"PROBE": fault, "OPENCL_LAYERS": layer, "LD_LIBRARY_PATH": str(probes)}

    def attempt(self, *arguments, **options) -> subprocess.CompletedProcess:
        program = self.program
        if RUNTIME_BUILD != BUILD and arguments[0] not in ("compile", "tune"):
            program = RUNTIME_BUILD / "bin/tilewright"
        return subprocess.run(
            [*self.wrapper, program, *map(str, arguments)],
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=HANG_SECONDS,
            **options,
        )

    def __call__(self, *arguments) -> subprocess.CompletedProcess:
        result = self.attempt(*arguments)
        assert result.returncode == 0, result.stderr + result.stdout
        return result

    @contextmanager
    def start(self, *arguments, **options) -> Iterator[subprocess.Popen]:
        """Runs the command meanwhile, and kills it at the end if need be."""
        command = [self.program, *map(str, arguments)]
        with subprocess.Popen(
            command, cwd=self.folder, env=self.env, text=True, **options
        ) as child:
            try:
                yield child
            finally:
                child.kill()

    def fails(self, *arguments, status=BAD_INPUT, mentions=()) -> str:
        """Expects an error that leaves no new file, whole or partial. Returns its line."""
        before = set(self.folder.rglob("*"))
        error = assert_error(self.attempt(*arguments), status, *mentions)
        assert set(self.folder.rglob("*")) == before
        return error

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def save(self, model: Graph | onnx.ModelProto, name="model.onnx", **options) -> Path:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        onnx.save(model.model() if isinstance(model, Graph) else model, path, **options)
        return path

    def save_inputs(self, inputs: dict) -> Path:
        path = self.folder / "inputs.npz"
        np.savez(path, **inputs)
        return path

    def compile_flags(self, *flags) -> list:
        """If frugal, host code and the self-check come only where the flags ask for them."""
        words = [*self.target, *flags]
        spelt = " ".join(map(str, words))
        if self.frugal and "host" not in spelt and self.env.get("TILEWRIGHT_DEVICE") != "host":
            words += ["--no-host"]
        if self.frugal and "check" not in spelt:
            words += ["--no-self-check"]
        return words

    def compile(self, model: Path, *flags, name="model.twp") -> Path:
        self("compile", model, "-o", name, *self.compile_flags(*flags))
        return self.folder / name

    def run(self, package: Path, inputs: dict, *flags) -> dict:
        self("run", package, "--inputs", self.save_inputs(inputs), "-o", "outputs.npz", *flags)
        return self.outputs()

    def outputs(self) -> dict:
        with np.load(self.folder / "outputs.npz") as archive:
            return dict(archive)

    def bench(self, package: Path, *flags) -> dict:
        return self.json("bench", package, "--runs", 2, *flags)

    def check(self, graph: Graph, *flags, reference=onnx_runtime) -> Path:
        """Compiles and runs the graph, and compares it with the reference. Returns the package."""
        expected = reference(graph.model(), graph.inputs)
        package = self.compile(self.save(graph), *flags)
        assert_close(self.run(package, graph.inputs), expected)
        return package
