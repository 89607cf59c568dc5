"""Compiles and tunes models on an NVIDIA GPU, and times them against PyTorch on cuDNN.

It runs in any Python that has the packages of the `export` group, in any recent versions.
"""

import argparse
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmark import networks, torch_cuda
from benchmark.baseline import TOLERANCE, Arrays, Baseline, relative_error
from benchmark.library import Session
from benchmark.models import weights_of
from benchmark.packages import PROGRAM, execute
from benchmark.peers import Run
from benchmark.turns import Spread, alternate, take_turn
from bootstrap.environment import CACHE

SOURCES = {
    "resnet50": "resnet50.a1_in1k",
    "xception": "legacy_xception",
    "mobilenetv2": "mobilenetv2_100",
    "minilm": "minilm_seeded",
    "vit": "vit_seeded",
    "distilgpt2": "distilgpt2_seeded",
    "resnet50-batch16": "resnet50_batch16",
}
# Of the largest output. An f16 has 11 bits, and each layer rounds again.
TOLERANCES = {"f32": TOLERANCE, "f16": 5e-2}


def export(name: str) -> Path:
    # Seeded weights follow the libraries' versions.
    versions = "-".join(version(library) for library in ("torch", "timm", "transformers"))
    path = CACHE / f"models/cudnn-{versions}" / f"{name}.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        execute([sys.executable, "-m", "benchmark.export", "dynamo", SOURCES.get(name, name), path])
    return path


def make_packages(name: str, options: argparse.Namespace, folder: Path) -> dict[str, Path]:
    """By label, which starts with the precision."""
    packages = {}
    for precision in options.precision:
        flags = [export(name), "--precision", precision, "-o"]
        packages[f"{precision} untuned"] = untuned = folder / f"{precision}.twp"
        execute([PROGRAM, "compile", *flags, untuned, "--target", options.device, "--db=none"])
        if options.budget:
            packages[f"{precision} tuned"] = tuned = folder / f"{precision}-tuned.twp"
            tuning = ["--budget", options.budget, "--db", options.db or folder / "tuning.db"]
            execute([PROGRAM, "tune", *flags, tuned, "--device", options.device, *tuning])
    return packages


def race(
    ours: Mapping[str, Run], theirs: Mapping[str, Run], expected: Arrays, rounds: int
) -> list[str]:
    """Prints a line for each contender. Returns those of ours whose outputs are wrong."""
    runs = {**theirs, **ours}
    seconds = alternate({label: partial(take_turn, run) for label, run in runs.items()}, rounds)
    errors = {label: relative_error(run(), expected) for label, run in runs.items()}
    for label, times in seconds.items():
        line = f"  {label:12} {1e3 * Spread.of(times).median:7.3f} ms  error {errors[label]:.0e}"
        if label in ours:
            speed = Spread.of_ratios(seconds[f"graph {label.split()[0]}"], times)
            line += f"  speed over the graph {speed.median:.2f} ({speed.low:.2f}-{speed.high:.2f})"
        print(line, flush=True)
    return [label for label in ours if not errors[label] <= TOLERANCES[label.split()[0]]]


def compare(name: str, options: argparse.Namespace) -> list[str]:
    network = networks.create(SOURCES.get(name, name))
    if weights_of(export(name)) != network.weights:
        export(name).unlink()
    inputs = {port: x.numpy() for port, x in network.inputs.items()}
    expected = Baseline(export(name), {}).run(inputs)
    with ExitStack() as lifetime:
        folder = Path(lifetime.enter_context(TemporaryDirectory(prefix="tilewright-bench-")))
        ours: dict[str, Run] = {}
        for label, package in make_packages(name, options, folder).items():
            session = Session(lifetime, options.device, package)
            ours[label] = partial(session.run, inputs)
        theirs = {k: torch_cuda.prepare(network, mode) for k, mode in torch_cuda.MODES.items()}
        print(f"{name}, {network.weights}, on {session.device}")
        return [f"{name} ({label})" for label in race(ours, theirs, expected, options.rounds)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench --cudnn", description=__doc__)
    add = parser.add_argument
    known = f"a timm architecture, or one of {', '.join(SOURCES)} (default: all of those)"
    add("models", nargs="*", default=list(SOURCES), metavar="MODEL", help=known)
    add("--device", default="vulkan:0", help="the same GPU as CUDA's (default: %(default)s)")
    add("--precision", nargs="+", choices=TOLERANCES, default=list(TOLERANCES))
    add("--budget", help="how long to tune each model in each precision (default: not at all)")
    add("--db", type=Path, help="the tuning database (default: a fresh one for each model)")
    add("--rounds", type=int, default=5, help="turns each (default: %(default)s)")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be at least 2, to give a spread")
    if not torch.cuda.is_available():
        sys.exit("error: PyTorch finds no CUDA device; run this on a machine with an NVIDIA GPU")
    with ThreadPoolExecutor() as pool:
        list(pool.map(export, options.models))
    print(f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
    if wrong := [label for name in options.models for label in compare(name, options)]:
        sys.exit(f"error: too far from ONNX Runtime's outputs: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
