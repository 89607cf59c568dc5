"""Converts an ONNX model to ncnn's files with pnnx, and keeps them beside the cached models."""

import hashlib
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from benchmark.baseline import Arrays
from bootstrap.folders import CACHE, environment

# The script is pnnx's example of use, and its only record of each port's batch axis.
LAYERS, WEIGHTS, SCRIPT = "model.ncnn.param", "model.ncnn.bin", "model_ncnn.py"
NO_BATCH = 233


@dataclass(frozen=True)
class Blob:
    name: str
    batch: int  # The axis that ncnn treats as the batch.


@dataclass(frozen=True)
class Converted:
    layers: Path
    weights: Path
    inputs: dict[str, Blob]  # By their names in the ONNX model.
    outputs: dict[str, Blob]


def find_pnnx() -> Path:
    """The program itself, as its launcher would import PyTorch."""
    return next(environment("pnnx").glob("lib/*/site-packages/pnnx/pnnx"))


def run_pnnx(model: Path, shapes: str, folder: Path) -> bool:
    print(f"Converting {model} for ncnn", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        # pnnx cannot read weights from a side file, and writes much beside the model.
        onnx.save(onnx.load(model), Path(scratch, "model.onnx"))
        command = [str(find_pnnx()), "model.onnx", f"inputshape={shapes}", "fp16=0"]
        log = subprocess.run(command, cwd=scratch, capture_output=True, errors="replace")
        if log.returncode != 0 or not Path(scratch, SCRIPT).exists():
            print(*log.stderr.splitlines()[-5:], sep="\n", file=sys.stderr)
            return False
        (kept := Path(scratch, "kept")).mkdir()
        for name in (LAYERS, WEIGHTS, SCRIPT):
            Path(scratch, name).replace(kept / name)
        kept.replace(folder)
    return True


def find_blobs(script: str, prefix: str, names: list[str]) -> dict[str, Blob]:
    blobs = {}
    for index, name in enumerate(names):
        batch = re.search(rf"\b{prefix}{index}\.numpy\(.*batch_index=(\d+)", script)
        blobs[name] = Blob(f"{prefix}{index}", int(batch[1]) if batch else NO_BATCH)
    return blobs


def convert(model: Path, inputs: Arrays) -> Converted | None:
    """`inputs` are in the model's order."""
    shapes = ",".join(f"{list(a.shape)}{a.dtype.kind}{8 * a.itemsize}" for a in inputs.values())
    shapes = shapes.replace(" ", "")
    identity = (
        f"{find_pnnx().stat().st_mtime_ns} {model.resolve()} {model.stat().st_mtime_ns} {shapes}"
    )
    key = hashlib.sha256(identity.encode()).hexdigest()[:12]
    folder = CACHE / "models" / f"{model.stem}.ncnn-{key}"
    if not folder.exists() and not run_pnnx(model, shapes, folder):
        return None
    script = (folder / SCRIPT).read_text()
    outputs = [port.name for port in onnx.load(model, load_external_data=False).graph.output]
    ports = find_blobs(script, "in", list(inputs)), find_blobs(script, "out", outputs)
    return Converted(folder / LAYERS, folder / WEIGHTS, *ports)
