"""Runs each .mlir file's RUN lines, with tilewright-opt and FileCheck on the path."""

import os
import subprocess
from pathlib import Path

import lit.formats

build = Path(lit_config.params["build"])
llvm = subprocess.check_output(["llvm-config-22", "--bindir"], text=True).strip()

config.name = "Tilewright"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.test_exec_root = str(build / "test" / "lit")
config.environment["PATH"] = os.pathsep.join([str(build / "bin"), llvm, os.environ["PATH"]])
