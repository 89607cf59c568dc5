"""The runtime's C API. The structures mirror those in tilewright.h, and calls release the GIL."""

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import (
    POINTER,
    Structure,
    byref,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from functools import cache
from typing import Any

from tilewright import _installation
from tilewright._errors import Error, error_for

MODEL_NO_FALLBACK, MODEL_NO_CHECK, MODEL_DEFAULT_DATABASE = 1, 2, 4
SESSION_PROFILE, SESSION_STREAM = 1, 2

ShouldStop = ctypes.CFUNCTYPE(c_int, c_void_p)


class DeviceInfo(Structure):
    _fields_ = (
        ("address", c_char_p),
        ("name", c_char_p),
        ("vendor", c_char_p),
        ("driver_version", c_char_p),
        ("kind", c_int),
    )


class DimensionInfo(Structure):
    _fields_ = (("name", c_char_p), ("lowest", c_int64), ("highest", c_int64), ("typical", c_int64))


class TensorInfo(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("bytes", c_size_t),
        ("dimensions", POINTER(POINTER(DimensionInfo))),
        ("is_state", c_int),
    )


class ProgramInfo(Structure):
    _fields_ = (
        ("input_count", c_size_t),
        ("inputs", POINTER(POINTER(TensorInfo))),
        ("output_count", c_size_t),
        ("outputs", POINTER(POINTER(TensorInfo))),
    )


class ModelInfo(Structure):
    _fields_ = (
        ("first_program", ProgramInfo),
        ("target", c_char_p),
        ("kernel_count", c_size_t),
        ("tuned_kernel_count", c_size_t),
        ("warnings", c_char_p),
        ("program_count", c_size_t),
        ("programs", POINTER(POINTER(ProgramInfo))),
        ("device", POINTER(DeviceInfo)),
    )


class ModelOptions(Structure):
    _fields_ = (("struct_size", c_size_t), ("database_path", c_char_p), ("flags", c_uint64))


class SessionOptions(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("flags", c_uint64),
        ("program", c_size_t),
        ("should_stop", ShouldStop),
        ("context", c_void_p),
    )


class Shape(Structure):
    _fields_ = (("rank", c_size_t), ("extents", POINTER(c_int64)))


class Memory(Structure):
    """Both tw_input and tw_output."""

    _fields_ = (("data", c_void_p), ("bytes", c_size_t))


class StepInfo(Structure):
    _fields_ = (
        ("kernel", c_char_p),
        ("node_count", c_size_t),
        ("nodes", POINTER(c_char_p)),
        ("seconds", c_double),
    )


@cache
def library() -> ctypes.CDLL:
    """Arguments have no declared types, which is faster. So pass every size as a c_size_t."""
    try:
        loaded = ctypes.CDLL(str(_installation.require(_installation.LIBRARY)))
    except OSError as error:
        raise Error(str(error)) from None
    loaded.tw_last_error.restype = c_char_p
    loaded.tw_device_get_info.restype = POINTER(DeviceInfo)
    loaded.tw_model_get_info.restype = POINTER(ModelInfo)
    loaded.tw_session_get_info.restype = POINTER(ProgramInfo)
    loaded.tw_session_get_output.restype = POINTER(TensorInfo)
    loaded.tw_session_get_step.restype = POINTER(StepInfo)
    return loaded


def text(raw: bytes) -> str:
    """Names come from models and drivers, and need not be valid UTF-8."""
    return raw.decode(errors="replace")


def pack_shapes(shapes: Sequence[Sequence[int]]) -> tuple[Any, c_size_t]:
    """As two arguments: the tw_shapes, and their count."""
    entries = [Shape(len(shape), (c_int64 * len(shape))(*shape)) for shape in shapes]
    return (Shape * len(entries))(*entries), c_size_t(len(entries))


def check(status: int) -> None:
    if status != 0:
        raise error_for(status, text(library().tw_last_error()))


class Handle:
    """Owns what tw_<kind>_<verb> gives, and passes as that pointer."""

    def __init__(self, kind: str, verb: str, *arguments: object) -> None:
        self._as_parameter_ = pointer = c_void_p()
        check(getattr(library(), f"tw_{kind}_{verb}")(*arguments, byref(pointer)))
        release: Any = weakref.finalize(self, getattr(library(), f"tw_{kind}_release"), pointer)
        # At exit, another thread may still be in a call.
        release.atexit = False
