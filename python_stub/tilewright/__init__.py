"""Compiles, tunes and runs neural networks on any OpenCL or Vulkan device.

model = tilewright.compile("resnet50.onnx")
scores = model(pixels)
"""

from tilewright._compiler import compile, tune
from tilewright._devices import Device, devices
from tilewright._dimensions import Dimension
from tilewright._errors import DeviceError, Error, InputError, TilewrightWarning, UsageError
from tilewright._model import Model, load
from tilewright._onnx_options import (
    ExecutionMode,
    GraphOptimizationLevel,
    ModelMetadata,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
)
from tilewright._onnx_session import InferenceSession, NodeArg
from tilewright._session import Buffer, Outputs, Signature, Step
from tilewright._stream import Stream
from tilewright._tensors import TensorInfo
from tilewright._training import training

__all__ = [
    "Buffer",
    "Device",
    "DeviceError",
    "Dimension",
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InputError",
    "Model",
    "ModelMetadata",
    "NodeArg",
    "Outputs",
    "RunOptions",
    "SessionOptions",
    "Signature",
    "Step",
    "Stream",
    "TensorInfo",
    "TilewrightWarning",
    "UsageError",
    "compile",
    "devices",
    "get_available_providers",
    "get_device",
    "load",
    "training",
    "tune",
]
