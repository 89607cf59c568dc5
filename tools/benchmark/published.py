"""Measures files whose shapes or course depend on data, compiled with no flag, at three sizes."""

import json
import statistics
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

import tilewright
from benchmark import models, packages
from benchmark.baseline import Arrays, Baseline, relative_error
from benchmark.turns import Spread, alternate, take_turn

MODELS = list(models.PUBLISHED_MODELS)
# Of an output's largest value. A waveform has been through a hundred layers.
TOLERANCE = 1e-3


def noise(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def symbols(count: int, low: int, high: int) -> NDArray[np.int64]:
    return np.random.default_rng(count).integers(low, high, (1, count))


def phrases(_: Arrays) -> Iterator[Arrays]:
    """Two of the scales are those of the noise, which no two engines draw alike."""
    for count in (23, 61, 149):
        lengths, scales = np.array([count]), np.array([0, 1, 0], np.float32)
        yield {"input": symbols(count, 14, 39), "input_lengths": lengths, "scales": scales}


def styled_phrases(_: Arrays) -> Iterator[Arrays]:
    for count in (11, 23, 47):
        tokens = np.pad(symbols(count, 43, 69), ((0, 0), (1, 1)))
        yield {"input_ids": tokens, "style": noise(1, 256) / 8, "speed": np.ones(1, np.float32)}


def chunks(_: Arrays) -> Iterator[Arrays]:
    for batch, samples, rate in ((1, 576, 16000), (1, 288, 8000), (7, 576, 16000)):
        state = noise(2, batch, 128) / 8
        yield {"input": noise(batch, samples) / 8, "state": state, "sr": np.array(rate)}


def decoding_steps(_: Arrays) -> Iterator[Arrays]:
    """A prompt, and then single tokens after two lengths of cache."""
    for tokens, past in ((4, 0), (1, 7), (1, 61)):
        lengths = {"decoder": past, "encoder": 1500 if past else 0}
        yield {
            "input_ids": symbols(tokens, 0, 50000),
            "encoder_hidden_states": noise(1, 1500, 384),
            "use_cache_branch": np.array([past > 0]),
        } | {
            f"past_key_values.{layer}.{side}.{part}": noise(1, 6, length, 64)
            for layer in range(4)
            for side, length in lengths.items()
            for part in ("key", "value")
        }


def crops(sample: Arrays) -> Iterator[Arrays]:
    for height, width in ((320, 480), (251, 331), (307, 211)):
        yield {"pixels": sample["pixels"][..., :height, :width].copy()}


def texts(_: Arrays) -> Iterator[Arrays]:
    for count in (17, 64, 251):
        yield {"tokens": symbols(count, 32, 127)}


FEEDS: Mapping[str, Callable[[Arrays], Iterator[Arrays]]] = {
    "piper": phrases,
    "kokoro": styled_phrases,
    "silero-vad": chunks,
    "whisper-decoder": decoding_steps,
    "ssdlite": crops,
    "faster-rcnn": crops,
    "open-lstm": texts,
}


@dataclass(frozen=True)
class Figures:
    model: str
    error: float  # The largest.
    over_onnx_runtime: list[Spread]  # At each size.

    @property
    def speed(self) -> float:
        return statistics.geometric_mean(spread.median for spread in self.over_onnx_runtime)


def compare(name: str, path: Path, feeds: Sequence[Arrays], device: str, rounds: int) -> Figures:
    with TemporaryDirectory(prefix="tilewright-bench-") as scratch:
        out = Path(scratch, "model.twp")
        flags = [f"--target={device}", "--db=none", "--no-self-check", "-o", str(out)]
        packages.execute([packages.PROGRAM, "compile", path, *flags])
        ours = tilewright.load(out, device, database=False, fallback=False)
    rival = Baseline(path, {})
    print(f"Timing {name}", file=sys.stderr)
    errors, speeds = [], []
    for feed in feeds:
        outputs, expected = ours.run(feed), rival.run(feed)
        found = dict(zip(outputs.names, outputs, strict=True))
        are_alike = all(found[key].shape == expected[key].shape for key in expected)
        errors.append(relative_error(found, expected) if are_alike else np.inf)
        runs = {"ours": partial(ours.run, feed), "rival": partial(rival.run, feed)}
        times = alternate({key: partial(take_turn, run, 1) for key, run in runs.items()}, rounds)
        speeds.append(Spread.of_ratios(times["rival"], times["ours"]))
    return Figures(name, float(np.max(errors)), speeds)


def conclude(results: Iterator[Figures], as_json: bool, tolerance: float) -> None:
    """Prints each as it comes."""
    seen = []
    for figures in results:
        seen.append(figures)
        if not as_json:
            sizes = ", ".join(f"{spread.median:.2f}" for spread in figures.over_onnx_runtime)
            speed = f"over ONNX Runtime {figures.speed:.2f} ({sizes})"
            print(f"{figures.model:28}error {figures.error:.0e}; {speed}", flush=True)
    mean = statistics.geometric_mean(figures.speed for figures in seen)
    summary = f"Over ONNX Runtime, geometric mean: {mean:.2f}"
    print(json.dumps([asdict(figures) for figures in seen], indent=2) if as_json else summary)
    if wrong := [figures.model for figures in seen if not figures.error <= tolerance]:
        sys.exit(f"error: too far from ONNX Runtime's outputs: {', '.join(wrong)}")


def measure(name: str, device: str, rounds: int) -> Figures:
    if name not in FEEDS:
        sys.exit(f"error: no published model '{name}'; choose from {', '.join(MODELS)}")
    path = models.locate(name)
    return compare(name, path, list(FEEDS[name](models.sample_inputs(path))), device, rounds)


def report(names: Sequence[str], device: str, rounds: int, as_json: bool) -> None:
    conclude((measure(name, device, rounds) for name in names), as_json, TOLERANCE)
