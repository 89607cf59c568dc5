"""Calls libtilewright in this process. The structures mirror those in tilewright.h."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from benchmark.baseline import Arrays
from bootstrap.folders import BUILD

TW_DEVICE_CPU = 1
ALIGNMENT = 128
FALLIBLE = ["device_count", "device_describe", "device_open", "model_load"]
FALLIBLE += ["session_create", "session_run"]


class DeviceInfo(ctypes.Structure):
    _fields_ = (
        ("address", c_char_p),
        ("name", c_char_p),
        ("vendor", c_char_p),
        ("driver_version", c_char_p),
        ("kind", c_int),
    )


class TensorInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("bytes", c_size_t),
    )


class ModelInfo(ctypes.Structure):
    _fields_ = (
        ("input_count", c_size_t),
        ("inputs", POINTER(POINTER(TensorInfo))),
        ("output_count", c_size_t),
        ("outputs", POINTER(POINTER(TensorInfo))),
        ("target", c_char_p),
        ("kernel_count", c_size_t),
        ("tuned_kernel_count", c_size_t),
    )


class ModelOptions(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("database_path", c_char_p))


class Memory(ctypes.Structure):
    """Both tw_input and tw_output."""

    _fields_ = (("data", c_void_p), ("bytes", c_size_t))


@cache
def library(build: Path = BUILD) -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(build / "lib/libtilewright.so.0"))
    loaded.tw_last_error.restype = c_char_p
    loaded.tw_device_get_info.restype = POINTER(DeviceInfo)
    loaded.tw_model_get_info.restype = POINTER(ModelInfo)

    def check(status: Any, *_: object) -> Any:
        if status != 0:
            sys.exit(f"error: {loaded.tw_last_error().decode()}")

    for name in FALLIBLE:
        getattr(loaded, f"tw_{name}").errcheck = check
    return loaded


@contextmanager
def handle(create: Any, release: Any, *arguments: object) -> Iterator[c_void_p]:
    pointer = c_void_p()
    create(*arguments, byref(pointer))
    try:
        yield pointer
    finally:
        release(pointer)


def find_cpu() -> str:
    """The address of the first OpenCL device that runs on the same cores as ONNX Runtime."""
    count, info = c_size_t(), POINTER(DeviceInfo)()
    library().tw_device_count(byref(count))
    for index in range(count.value):
        library().tw_device_describe(c_size_t(index), byref(info))
        address: str = info.contents.address.decode()
        if info.contents.kind == TW_DEVICE_CPU and api_of(address) == "opencl":
            return address
    sys.exit("error: no OpenCL device is a CPU; install PoCL, or choose another with --device")


def address_of(selector: str) -> str:
    tw = library()
    with handle(tw.tw_device_open, tw.tw_device_release, selector.encode()) as device:
        return str(tw.tw_device_get_info(device).contents.address.decode())


def api_of(address: str) -> str:
    return address.partition(":")[0]


@dataclass(frozen=True)
class Port:
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @staticmethod
    def of(info: TensorInfo) -> "Port":
        dtype = onnx.helper.tensor_dtype_to_np_dtype(info.type)
        return Port(info.name.decode(), dtype, tuple(info.shape[: info.rank]))

    def allocate(self) -> NDArray[Any]:
        """An empty array, aligned as engines align their own, which lets them spare a copy."""
        size = prod(self.shape) * self.dtype.itemsize
        memory = np.empty(size + ALIGNMENT, np.uint8)
        start = -memory.ctypes.data % ALIGNMENT
        return memory[start : start + size].view(self.dtype).reshape(self.shape)


class Session:
    """A package that is ready to run until `lifetime` closes."""

    def __init__(
        self,
        lifetime: ExitStack,
        selector: str,
        package: Path,
        database: Path | None = None,
        build: Path = BUILD,
    ) -> None:
        tw, own = library(build), lifetime.enter_context
        self._run = tw.tw_session_run
        options = ModelOptions(ctypes.sizeof(ModelOptions), database and os.fsencode(database))
        path = os.fsencode(package)
        device = own(handle(tw.tw_device_open, tw.tw_device_release, selector.encode()))
        model = own(handle(tw.tw_model_load, tw.tw_model_release, device, path, byref(options)))
        self._session = own(handle(tw.tw_session_create, tw.tw_session_release, model, None))

        about, info = tw.tw_device_get_info(device).contents, tw.tw_model_get_info(model).contents
        self.device_name: str = about.name.decode()
        self.device = f"{self.device_name} (driver {about.driver_version.decode()})"
        self.inputs = [Port.of(port.contents) for port in info.inputs[: info.input_count]]
        self.outputs = [Port.of(port.contents) for port in info.outputs[: info.output_count]]
        self._results = {port.name: port.allocate() for port in self.outputs}
        self.kernels: int = info.kernel_count
        self.tuned_kernels: int = info.tuned_kernel_count

    def run(self, inputs: Arrays) -> Arrays:
        """Takes contiguous arrays of the ports' types, and returns the session's own."""
        self.run_into(inputs, self._results)
        return self._results

    def run_into(self, inputs: Arrays, outputs: Arrays) -> None:
        arguments = (*memory_list(self.inputs, inputs), *memory_list(self.outputs, outputs))
        self._run(self._session, *arguments)


def memory_list(ports: list[Port], arrays: Arrays) -> tuple[ctypes.Array[Memory], c_size_t]:
    entries = [Memory(arrays[port.name].ctypes.data, arrays[port.name].nbytes) for port in ports]
    return (Memory * len(entries))(*entries), c_size_t(len(entries))
