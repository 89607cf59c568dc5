"""Makes an ONNX file and sample inputs for it. Runs in the `export` environment, with PyTorch."""

import argparse
import shutil
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from onnxruntime import quantization

from benchmark import networks
from benchmark.baseline import Arrays
from benchmark.models import publish


def as_arrays(tensors: Mapping[str, torch.Tensor]) -> Arrays:
    return {name: tensor.numpy() for name, tensor in tensors.items()}


def trace(name: str, draft: Path, dynamo: bool, is_open: bool = False) -> tuple[Arrays, str]:
    network = networks.create(name)
    network.export(draft, dynamo, is_open)
    return as_arrays(network.inputs), network.weights


def download(repository: str, draft: Path, file: str = "model") -> tuple[Arrays, str]:
    """Takes a text model's ONNX file from the hub."""
    shutil.copyfile(hf_hub_download(repository, f"onnx/{file}.onnx"), draft)
    return as_arrays(networks.tokenize(repository)), "pretrained"


def fetch(source: str, draft: Path) -> tuple[Arrays, str]:
    """`source` is a repository of the hub, and a path in it."""
    owner, name, path = source.split("/", 2)
    shutil.copyfile(hf_hub_download(f"{owner}/{name}", path), draft)
    return {}, "pretrained"


def unpack(source: str, draft: Path) -> tuple[Arrays, str]:
    """`source` is an installed package, and a path in it."""
    name, path = source.split("/", 1)
    shutil.copyfile(str(distribution(name).locate_file(path)), draft)
    return {}, "pretrained"


class Flips:
    """Calibration data for ONNX Runtime's quantiser: an image and its mirror images."""

    def __init__(self, inputs: Arrays) -> None:
        ((name, pixels),) = inputs.items()
        flips: list[tuple[int, ...]] = [(), (2,), (3,), (2, 3)]
        self._feeds = ({name: np.flip(pixels, axes).copy()} for axes in flips)

    def get_next(self) -> Arrays | None:
        return next(self._feeds, None)


def quantize(name: str, draft: Path) -> tuple[Arrays, str]:
    """Quantises an image classifier to int8, in the QDQ format."""
    inputs, weights = trace(name, draft, dynamo=False)
    quantization.quantize_static(draft, draft, Flips(inputs), per_channel=True)
    return inputs, weights


# Each writes a model to the path, and returns its inputs and which weights it has.
EXPORTERS: Mapping[str, Callable[[str, Path], tuple[Arrays, str]]] = {
    "dynamo": partial(trace, dynamo=True),
    "torchscript": partial(trace, dynamo=False),
    "open": partial(trace, dynamo=False, is_open=True),
    "hub": download,
    "hub-int8": partial(download, file="model_quantized"),
    "file": fetch,
    "packaged": unpack,
    "qdq": quantize,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exporter", choices=EXPORTERS)
    parser.add_argument("source")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory(dir=options.output.parent) as folder:
        draft = Path(folder) / options.output.name
        publish(draft, *EXPORTERS[options.exporter](options.source, draft), options.output)


if __name__ == "__main__":
    main()
