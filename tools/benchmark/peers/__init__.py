"""The engines that may be timed beside ONNX Runtime. Each module has a `prepare`."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmark.baseline import Arrays

NAMES = ("openvino", "tinygrad", "clblast")

Run = Callable[[], Arrays]


@dataclass(frozen=True)
class Job:
    model: Path
    dims: Mapping[str, int]
    inputs: Arrays
    device_name: str  # Of Tilewright's OpenCL device.
    search_minutes: float  # For an engine that searches for its kernels.


@dataclass(frozen=True)
class Peer:
    version: str
    run: Run


def load(name: str, job: Job) -> Peer | None:
    """None if the engine does not take such a model. Only the engines in use are imported."""
    peer: Peer | None = importlib.import_module(f"{__name__}.{name}").prepare(job)
    return peer
