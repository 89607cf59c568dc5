"""Keeps drivers apart from TensorFlow.

Most drivers hold an LLVM. TensorFlow shows its own to the whole process, and a driver whose symbols
bind to that one crashes. So where TensorFlow is installed, the drivers are loaded first, in a mode
that makes each prefer its own libraries. The loaders then find them loaded.
"""

import ctypes
import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

LLVM_SYMBOL = "_ZN4llvm11raw_ostream5writeEPKcm"
OPENCL_FOLDER = "/etc/OpenCL/vendors"
VULKAN_FOLDERS = "/etc/vulkan/icd.d:/usr/local/share/vulkan/icd.d:/usr/share/vulkan/icd.d"


def manifests(places: str, pattern: str) -> Iterator[Path]:
    for place in map(Path, filter(None, places.split(":"))):
        yield from sorted(place.glob(pattern)) if place.is_dir() else [place]


def driver_libraries() -> Iterator[str]:
    setting = os.environ.get
    yield from filter(None, setting("OCL_ICD_FILENAMES", "").split(":"))
    for manifest in manifests(setting("OCL_ICD_VENDORS") or OPENCL_FOLDER, "*.icd"):
        with suppress(OSError, ValueError):
            yield manifest.read_text().strip()
    places = setting("VK_DRIVER_FILES") or setting("VK_ICD_FILENAMES") or VULKAN_FOLDERS
    for manifest in manifests(places, "*.json"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            name = json.loads(manifest.read_text())["ICD"]["library_path"]
            yield str(manifest.parent / name) if "/" in name else name


@cache
def isolate_drivers() -> None:
    """Not without need: such a driver also passes over a malloc that was preloaded."""
    if sys.platform != "linux":
        return
    has_tensorflow = "tensorflow" in sys.modules or find_spec("tensorflow")
    if has_tensorflow or hasattr(ctypes.CDLL(None), LLVM_SYMBOL):
        for name in driver_libraries():
            with suppress(OSError):
                ctypes.CDLL(name, os.RTLD_DEEPBIND)
