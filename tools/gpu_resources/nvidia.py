"""Assembles kernels with NVIDIA's ptxas, and reads their usage from its log and machine code."""

import re
from dataclasses import dataclass
from functools import cache
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

from bootstrap import conda
from gpu_resources.chips import CHIPS
from gpu_resources.llvm import LIBCLC, MissingToolError, compile_kernels, execute
from gpu_resources.usage import Usage

TENSOR_INSTRUCTION = re.compile(r"\b[BDHIQ]G?MMA\.")


@dataclass(frozen=True)
class Binary:
    groups: dict[str, list[int]]  # Each kernel's work-group extents.
    ptx: str
    cubin: bytes
    sass: str  # The cubin, disassembled.
    log: str  # Of ptxas.


@cache
def find_toolkit() -> Path | None:
    return conda.install("ptxas")


def assemble(source: str, arch: str) -> Binary:
    if not (toolkit := find_toolkit()):
        raise MissingToolError("ptxas could not be installed")
    # libclc leaves a few functions, such as sqrt and log, to NVIDIA's library.
    libraries = [LIBCLC / "nvptx64--nvidiacl.bc", toolkit / "nvvm/libdevice/libdevice.10.bc"]
    # Nor has it a launch's offset, which a driver keeps in a register like this one.
    offset = "#define get_global_offset(axis) __nvvm_read_ptx_sreg_nctaid_z()\n"
    assembly = compile_kernels(offset + source, "nvptx64-nvidia-nvcl", arch, libraries)

    # clang drops the group's size, which bounds the registers that ptxas may use.
    def require_group(entry: re.Match[str]) -> str:
        return f"{entry[0]}\n.reqntid {', '.join(map(str, assembly.groups[entry[1]]))}"

    ptx = re.sub(r"\.entry (\w+)\([^)]*\)", require_group, assembly.text)
    with TemporaryDirectory(prefix="tilewright-resources-") as scratch:
        text, cubin = Path(scratch, "kernels.ptx"), Path(scratch, "kernels.cubin")
        text.write_text(ptx)
        log = execute([toolkit / "bin/ptxas", "-v", f"-arch={arch}", text, "-o", cubin]).stderr
        sass = execute([toolkit / "bin/nvdisasm", "--print-code", "--no-dataflow", cubin]).stdout
        return Binary(assembly.groups, ptx, cubin.read_bytes(), sass, log)


def split_by_kernel(heading: str, text: str) -> dict[str, str]:
    parts = re.split(heading, text)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def total(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(pattern, text)))


def measure(source: str, arch: str) -> list[Usage]:
    binary = assemble(source, arch)
    logs = split_by_kernel(r"Compiling entry function '(\w+)'", binary.log)
    code = split_by_kernel(r"\.section\s+\.text\.(\w+)", binary.sass)
    found = []
    for name, group in binary.groups.items():
        log = logs[name]
        registers, local = total(r"Used (\d+) registers", log), total(r"(\d+) bytes smem", log)
        usage = Usage(
            kernel=name,
            group_size=prod(group),
            registers=registers,
            spills=total(r"(\d+) bytes spill stores", log) // 4,
            scratch_bytes=total(r"(\d+) bytes stack frame", log),
            local_bytes=local,
            occupancy=CHIPS[arch].occupancy(prod(group), registers, local),
            tensor=len(TENSOR_INSTRUCTION.findall(code[name])),
        )
        found.append(usage)
    return found
