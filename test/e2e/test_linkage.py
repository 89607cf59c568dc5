"""Drivers bring their own LLVM, so nothing that opens a driver may link another."""

import re
import subprocess
from pathlib import Path

import pytest

from command_line import BUILD

LIBRARIES = {
    "lib/libtilewright.so": "tilewright.h",
    "lib/libtilewright-tune.so": "tilewright_tune.h",
}


def output_of(*command) -> str:
    return subprocess.check_output(command, text=True)


@pytest.mark.parametrize("file", ["bin/tilewright", "bin/tilewright-worker", *LIBRARIES])
def test_links_no_compiler_and_no_driver_loader(file):
    libraries = [line.split()[0] for line in output_of("ldd", BUILD / file).splitlines()]
    assert "libc.so.6" in libraries
    forbidden = re.compile("llvm|mlir|clang|protobuf|onnx|opencl|vulkan", re.IGNORECASE)
    assert list(filter(forbidden.search, libraries)) == []
    symbols = output_of("nm", "--demangle", BUILD / file)
    assert not re.search(r"\b(llvm|mlir|protobuf)::", symbols)


def test_compiler_holds_its_llvm_and_shows_it_to_no_library():
    compiler = BUILD / "bin/tilewright-compiler"
    assert not re.search("libLLVM|libMLIR", output_of("ldd", compiler))
    assert "llvm::" not in output_of("nm", "--dynamic", "--demangle", compiler)


@pytest.mark.parametrize("library", LIBRARIES)
def test_library_is_small_and_exports_exactly_its_c_api(tmp_path, library):
    output_of("strip", "-o", tmp_path / "stripped", BUILD / library)
    assert (tmp_path / "stripped").stat().st_size < 1_000_000
    assert f"{Path(library).name}.0]" in output_of("readelf", "--dynamic", BUILD / library)
    exported = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", BUILD / library)
    header = next(BUILD.parent.glob(f"*/include/{LIBRARIES[library]}")).read_text()
    declared = set(re.findall(r"\b(tw_\w+)\(", header))
    assert declared
    assert {symbol.partition("@")[0] for symbol in exported.split()} == declared


def test_static_library_leaves_vulkans_names_to_the_application():
    symbols = output_of("nm", "--extern-only", "--just-symbols", BUILD / "lib/libtilewright.a")
    assert [name for name in symbols.split() if name.startswith(("vk", "volk"))] == []
