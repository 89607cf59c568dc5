"""Drivers bring their own LLVM, so nothing that opens a driver may link another."""

import re
import subprocess

import pytest

from command_line import BUILD

LIBRARY = "lib/libtilewright.so"


def output_of(*command) -> str:
    return subprocess.check_output(command, text=True)


@pytest.mark.parametrize("file", ["bin/tilewright", "bin/tilewright-worker", LIBRARY])
def test_links_no_compiler_and_no_driver_loader(file):
    libraries = [line.split()[0] for line in output_of("ldd", BUILD / file).splitlines()]
    assert "libc.so.6" in libraries
    forbidden = re.compile("llvm|mlir|clang|protobuf|onnx|opencl|vulkan", re.IGNORECASE)
    assert list(filter(forbidden.search, libraries)) == []
    symbols = output_of("nm", "--demangle", BUILD / file)
    assert not re.search(r"\b(llvm|mlir|protobuf)::", symbols)


def test_library_exports_exactly_the_c_api():
    exported = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", BUILD / LIBRARY)
    header = next((BUILD.parent / "runtime").rglob("tilewright.h")).read_text()
    declared = set(re.findall(r"\b(tw_\w+)\(", header))
    assert declared
    assert {symbol.partition("@")[0] for symbol in exported.split()} == declared
