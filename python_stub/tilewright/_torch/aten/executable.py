"""Compiles a built graph, and makes sure of the driver that runs it."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from tilewright import _cache
from tilewright._compiler import compile, tune
from tilewright._devices import address_of, is_borrower
from tilewright._errors import DeviceError, Error
from tilewright._model import Model, load
from tilewright._session import Buffer, Outputs
from tilewright._tensors import Array
from tilewright._torch.aten.builder import Graph

# Rounding can turn a ReLU on or off, and Adam enlarges gradients that are nothing but rounding.
# So an output may be this far from the host's, and this share of all but the first further still.
TOLERANCE, STRAYS = 0.1, 0.2


def new_graph(options: Mapping[str, Any]) -> Graph:
    return Graph(borrows=is_borrower(options.get("device")))


def draw_seed(graph: Graph) -> int | None:
    """From PyTorch's generator, so that torch.manual_seed makes a run repeat."""
    return int(torch.randint(1 << 62, ())) if graph.is_random else None


def obtain(graph: Graph, options: Mapping[str, Any]) -> Model:
    """No weight is in the package, so the user's cache has it from the first run on."""
    contents, device = graph.model().SerializeToString(), options.get("device")
    identity = (hashlib.sha256(contents).hexdigest(), sorted(options.items()), address_of(device))
    entry = _cache.entry_for("graphs", *identity)
    with suppress(Error):
        _cache.mark_used(entry)
        return load(entry, device, database=options.get("database"))
    with TemporaryDirectory(prefix="tilewright-") as folder:
        path = Path(folder) / "graph.onnx"
        path.write_bytes(contents)
        if "budget" in options:
            model = tune(path, flags=["--no-self-check"], **options)
        else:
            targets = list(dict.fromkeys([address_of(device), "host"]))
            model = compile(path, targets=targets, flags=["--no-self-check"], **options)
    _cache.store(entry, model)
    return model


def is_near(found: Array, expected: Array) -> bool:
    """What is no finite number on the host is not judged."""
    judged = np.isfinite(expected)
    ours, theirs = (array[judged].astype(np.float64) for array in (found, expected))
    return bool(np.linalg.norm(ours - theirs) <= TOLERANCE * np.linalg.norm(theirs) + 1e-6)


class Executable:
    def __init__(self, graph: Graph, options: Mapping[str, Any]) -> None:
        self.model = obtain(graph, options)
        self._is_trusted = self.model.device.address == "host"

    def _check(self, inputs: Sequence[Any], seed: int | None) -> None:
        given = [value.read() if isinstance(value, Buffer) else value for value in inputs]
        models = (self.model, load(self.model, "host", database=False))
        first, *others = map(is_near, *(model.run(given, seed=seed) for model in models))
        if not first or others.count(False) > max(STRAYS * len(others), 1):
            raise DeviceError(
                f"{self.model.device.name} gives another answer than the host; "
                "update the driver or choose another device"
            )
        self._is_trusted = True

    def run(
        self, inputs: Sequence[Any], *, seed: int | None, into: Mapping[str, Buffer] | None = None
    ) -> Outputs:
        if not self._is_trusted:
            self._check(inputs, seed)
        return self.model.run(inputs, into=into, seed=seed)
