"""Turns a model's name into an ONNX file, exporting it on first use."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import onnx

from bootstrap.environment import CACHE, environment


@dataclass(frozen=True)
class Recipe:
    architecture: str
    exporter: str = "dynamo"


# The dynamo exporter puts weights in a side file, and TorchScript puts them in the model.
STANDARD_MODELS = {
    "resnet50": Recipe("resnet50.a1_in1k"),
    "xception": Recipe("legacy_xception", "torchscript"),
    "mobilenetv2": Recipe("mobilenetv2_100"),
}


def locate(name: str) -> Path:
    """`name` is one of the standard models, a timm architecture, or the path of an .onnx file."""
    if name.endswith(".onnx"):
        if not Path(name).is_file():
            sys.exit(f"error: {name}: no such file")
        return Path(name)
    path = CACHE / "models" / f"{name}.onnx"
    if not path.exists():
        recipe = STANDARD_MODELS.get(name, Recipe(name))
        print(f"Exporting {recipe.architecture} to {path}", file=sys.stderr)
        command = [
            str(environment("export") / "bin/python"),
            str(Path(__file__).with_name("export.py")),
            recipe.architecture,
            str(path),
            f"--exporter={recipe.exporter}",
        ]
        if subprocess.run(command, stdout=sys.stderr).returncode != 0:
            sys.exit(f"error: could not export {name}")
    return path


def weights_of(path: Path) -> str:
    """Says whether an exported model is pretrained or seeded."""
    notes = onnx.load(path, load_external_data=False).metadata_props
    return next((str(note.value) for note in notes if note.key == "weights"), "as given")
