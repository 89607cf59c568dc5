"""Finds what OpenCL C kernels would use of a GPU, without one; tools/checks/resources runs it."""

from gpu_resources import amd, nvidia
from gpu_resources.chips import CHIPS
from gpu_resources.usage import Usage


def measure(source: str, arch: str) -> list[Usage]:
    """One entry for each kernel of `source`, in order. Raises CompileError or MissingToolError."""
    vendor = {"amd": amd.measure, "nvidia": nvidia.measure}[CHIPS[arch].vendor]
    return vendor(source, arch)
