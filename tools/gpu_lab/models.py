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


def compile_model(kit: Kit, device: Facts, model: str, precision: str, product: str) -> Facts:
    flags = ["--target", device["address"], "--precision", precision, *bare_flags(device)]
    kit.tilewright("compile", model, "-o", product, "--db=none", *flags)
    return {}
