"""Measures files whose shapes or course depend on data, compiled with no flag, at three sizes."""

import json
import statistics
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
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
        cache = {
            f"past_key_values.{layer}.{side}.{part}": noise(1, 6, length, 64)
            for layer in range(4)
            for side, length in lengths.items()
            for part in ("key", "value")
        }
        yield {
            "input_ids": symbols(tokens, 0, 50000),
            "encoder_hidden_states": noise(1, 1500, 384),
            "use_cache_branch": np.array([past > 0]),
            **cache,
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


def load_both(path: Path, device: str) -> tuple[tilewright.Model, Baseline]:
    with TemporaryDirectory(prefix="tilewright-bench-") as scratch:
        out = Path(scratch, "model.twp")
        flags = [f"--target={device}", "--db=none", "--no-self-check", "-o", str(out)]
        packages.execute([packages.PROGRAM, "compile", path, *flags])
        return tilewright.load(out, device, database=False, fallback=False), Baseline(path, {})


def in_order(outputs: Arrays) -> Arrays:
    """Detections by label and place. Rounding decides the order of two that score alike."""
    if set(outputs) != {"boxes", "scores", "labels"}:
        return outputs
    order = np.lexsort([outputs["boxes"] @ [1, 3, 7, 17], outputs["labels"]])
    return {name: array[order] for name, array in outputs.items()}


def disagreement(ours: tilewright.Model, rival: Baseline, feeds: Sequence[Arrays]) -> float:
    errors = []
    for feed in feeds:
        outputs, expected = ours.run(feed), rival.run(feed)
        found = dict(zip(outputs.names, outputs, strict=True))
        are_alike = all(found[key].shape == expected[key].shape for key in expected)
        errors.append(relative_error(in_order(found), in_order(expected)) if are_alike else np.inf)
    return float(np.max(errors))


def compare(name: str, path: Path, feeds: Sequence[Arrays], device: str, rounds: int) -> Figures:
    ours, rival = load_both(path, device)
    print(f"Timing {name}", file=sys.stderr)
    speeds = []
    for feed in feeds:
        runs: Mapping[str, Callable[[], object]] = {
            "ours": partial(ours.run, feed),
            "rival": partial(rival.run, feed),
        }
        times = alternate({key: partial(take_turn, run, 1) for key, run in runs.items()}, rounds)
        speeds.append(Spread.of_ratios(times["rival"], times["ours"]))
    return Figures(name, disagreement(ours, rival, feeds), speeds)


def disagreement_in_parts(path: Path, feeds: Sequence[Arrays], device: str) -> float:
    """Kokoro takes the sine of angles past 10,000, and then the phase of bins that hold only
    rounding noise, so ONNX Runtime's own waveform changes with its level of optimisation. In this
    copy both engines go on from ONNX Runtime's angles and phases, and their own angles and
    magnitudes are compared too."""
    model = onnx.load(path)
    graph = model.graph
    (sine,) = (node for node in graph.node if node.name.endswith("l_sin_gen/Sin"))
    (join,) = (node for node in graph.node if node.name.endswith("generator/Concat_3"))
    angles, (magnitudes, phases) = sine.input[0], join.input
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in (angles, magnitudes, phases))
    with TemporaryDirectory(prefix="tilewright-bench-") as scratch:
        copy = Path(scratch, path.name)
        onnx.save(model, copy)
        found = map(Baseline(copy, {}).run, feeds)
        feeds = [
            {**feed, "angles": values[angles], "phases": values[phases]}
            for feed, values in zip(feeds, found, strict=True)
        ]
        del graph.output[-1]
        sine.input[0], join.input[1] = "angles", "phases"
        for name, shape in ("angles", [1, None, 9]), ("phases", [1, 11, None]):
            graph.input.append(
                onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            )
        onnx.save(model, copy)
        return disagreement(*load_both(copy, device), feeds)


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
    feeds = list(FEEDS[name](models.sample_inputs(path)))
    figures = compare(name, path, feeds, device, rounds)
    if name == "kokoro":
        return replace(figures, error=disagreement_in_parts(path, feeds, device))
    return figures


def report(names: Sequence[str], device: str, rounds: int, as_json: bool) -> None:
    conclude((measure(name, device, rounds) for name in names), as_json, TOLERANCE)
