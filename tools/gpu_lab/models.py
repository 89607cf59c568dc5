"""Makes a network's files: ONNX, and a package for a device."""

from pathlib import Path
from tempfile import TemporaryDirectory

from gpu_lab.kit import Facts, Kit, bare_flags


def export(kit: Kit, name: str, batch: int, product: str) -> Facts:
    # Compiling does without PyTorch, which takes seconds to import.
    from gpu_lab import networks

    model = Path(product)
    with TemporaryDirectory(dir=kit.work) as scratch:
        draft = Path(scratch, "model")
        draft.mkdir()
        networks.create(name, batch).export(draft / model.name)
        # The weights are in a side file, and both appear at once.
        draft.rename(model.parent)
    return {}


def quantize(kit: Kit, name: str, batch: int, model: str, product: str) -> Facts:
    """As each kind is published: a network of images calibrated, and one of text dynamically."""
    from onnxruntime import quantization

    from benchmark.export import Flips, as_arrays
    from gpu_lab import networks

    inputs = as_arrays(networks.create(name, batch).inputs)
    with TemporaryDirectory(dir=kit.work) as scratch:
        draft = Path(scratch, "model.onnx")
        if "pixels" in inputs:
            quantization.quantize_static(model, draft, Flips(inputs), per_channel=True)
        else:
            quantization.quantize_dynamic(model, draft)
        draft.rename(product)
    return {}


def compile_model(kit: Kit, device: Facts, model: str, flags: list[str], product: str) -> Facts:
    flags = ["--target", device["address"], *flags, *bare_flags(device)]
    kit.tilewright("compile", model, "-o", product, "--db=none", *flags)
    return {}
