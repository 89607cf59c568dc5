"""Turns a model's name into an ONNX file and sample inputs, exporting it on first use."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

from benchmark.baseline import TOLERANCE, Arrays
from benchmark.products import write_product
from benchmark.scatters import write_scatter
from bootstrap.folders import CACHE, ROOT, environment

QUANTIZED_TOLERANCE = 0.05


@dataclass(frozen=True)
class Recipe:
    source: str  # A name that `exporter` knows.
    exporter: str = "dynamo"
    dims: Mapping[str, int] = field(default_factory=dict)  # Those that the file leaves open.


# The dynamo exporter puts weights in a side file, and TorchScript puts them in the model.
CLASSIFIERS = {
    "resnet50": Recipe("resnet50.a1_in1k"),
    "xception": Recipe("legacy_xception", "torchscript"),
    "mobilenetv2": Recipe("mobilenetv2_100"),
}
STANDARD_MODELS = CLASSIFIERS | {
    "minilm": Recipe("Xenova/all-MiniLM-L6-v2", "hub", {"batch_size": 1, "sequence_length": 128}),
    "vit": Recipe("vit"),
    "distilgpt2": Recipe("distilgpt2"),
}
KNOWN_MODELS = STANDARD_MODELS | {
    "resnet50-batch16": Recipe("resnet50_batch16"),
    "resnet101-192": Recipe("resnet101_192"),
    "distilgpt2-token": Recipe("distilgpt2_token"),
    "whisper-encoder": Recipe("whisper_encoder"),
    "detr": Recipe("detr"),
    "keras-xception": Recipe("Xception", "keras", {"batch": 1}),
    "unet": Recipe("unet"),
    "lstm": Recipe("lstm", "torchscript"),
    "resnet18-int8": Recipe("resnet18.a1_in1k", "qdq"),
    "resnet50-int8": Recipe("resnet50.a1_in1k", "qdq"),
    "mobilenetv2-int8": Recipe("mobilenetv2_100", "qdq"),
    "minilm-int8": replace(STANDARD_MODELS["minilm"], exporter="hub-int8"),
}
KNOWN_MODELS |= {
    f"open-{name}": Recipe(recipe.source, "open")
    for name, recipe in STANDARD_MODELS.items()
    if not recipe.dims
}


# Their shapes or their course depend on data.
PUBLISHED_MODELS = {
    "piper": Recipe(
        "rhasspy/piper-voices/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", "file"
    ),
    "kokoro": Recipe("onnx-community/Kokoro-82M-v1.0-ONNX/onnx/model.onnx", "file"),
    "silero-vad": Recipe("silero-vad/silero_vad/data/silero_vad.onnx", "packaged"),
    "whisper-decoder": Recipe("Xenova/whisper-tiny/onnx/decoder_model_merged.onnx", "file"),
    "ssdlite": Recipe("ssdlite", "open"),
    "faster-rcnn": Recipe("faster_rcnn", "open"),
    "open-lstm": Recipe("lstm", "open"),
}


LANGUAGE_MODELS = {
    f"smollm2-{maker}": Recipe("HuggingFaceTB/SmolLM2-135M-Instruct", maker)
    for maker in ("optimum", "optimum-4bit", "builder", "builder-4bit")
}


def export(recipe: Recipe, path: Path) -> bool:
    """Runs the exporter in its own environment. Returns whether it succeeded."""
    print(f"Exporting {recipe.source} to {path}", file=sys.stderr)
    if recipe.exporter == "keras":
        program = [str(environment("keras") / "bin/python"), "-m", "benchmark.export_keras"]
    elif recipe.exporter.startswith(("optimum", "builder", "gguf")):
        python = str(environment("language") / "bin/python")
        program = [python, "-m", "benchmark.export_language", recipe.exporter]
    else:
        python = str(environment("export") / "bin/python")
        program = [python, "-m", "benchmark.export", recipe.exporter]
    variables = os.environ | {"PYTHONPATH": str(ROOT / "tools")}
    command = [*program, recipe.source, str(path)]
    return subprocess.run(command, stdout=sys.stderr, env=variables).returncode == 0


def locate(name: str) -> Path:
    """`name` is a known model, a product, a scatter, a timm architecture, or an .onnx file."""
    if name.endswith(".onnx"):
        if not Path(name).is_file():
            sys.exit(f"error: {name}: no such file")
        return Path(name)
    path = CACHE / "models" / f"{name}.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        return path
    recipes = KNOWN_MODELS | PUBLISHED_MODELS | LANGUAGE_MODELS
    if product := re.fullmatch(r"matmul-(\d+)(-inputs)?", name):
        write_product(int(product[1]), not product[2], path)
    elif scatter := re.fullmatch(r"scatter-(\d+)-into-(\d+)", name):
        with TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder) / path.name
            publish(draft, write_scatter(int(scatter[2]), int(scatter[1]), draft), "none", path)
    elif not export(recipes.get(name, Recipe(name)), path):
        sys.exit(f"error: could not export {name}")
    return path


def dims_of(name: str) -> Mapping[str, int]:
    return KNOWN_MODELS[name].dims if name in KNOWN_MODELS else {}


def is_quantized(name: str) -> bool:
    return name in KNOWN_MODELS and KNOWN_MODELS[name].exporter in ("qdq", "hub-int8")


def tolerance_of(name: str) -> float:
    """Of the largest output. A quantised value on a rounding edge moves by a whole step."""
    return QUANTIZED_TOLERANCE if is_quantized(name) else TOLERANCE


def inputs_file(model: Path) -> Path:
    return model.with_suffix(".inputs.npz")


def sample_inputs(model: Path) -> Arrays:
    """The arrays that are stored beside a model, if any."""
    if not inputs_file(model).exists():
        return {}
    with np.load(inputs_file(model)) as archive:
        return dict(archive)


def publish(draft: Path, inputs: Arrays, weights: str, path: Path) -> None:
    """Moves an exported model, and all else in its folder, to `path`."""
    model = onnx.load(draft, load_external_data=False)
    model.metadata_props.add(key="weights", value=weights)
    draft.write_bytes(model.SerializeToString())
    np.savez(inputs_file(draft), allow_pickle=False, **inputs)
    # The model moves last: once it exists, so do its side files.
    for side_file in set(draft.parent.iterdir()) - {draft}:
        side_file.replace(path.parent / side_file.name)
    draft.replace(path)


def weights_of(path: Path) -> str:
    """Says whether an exported model is pretrained or seeded."""
    notes = onnx.load(path, load_external_data=False).metadata_props
    return next((str(note.value) for note in notes if note.key == "weights"), "as given")
