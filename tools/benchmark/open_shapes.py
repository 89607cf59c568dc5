"""Measures packages with open dimensions: beside fixed ones, and beside ONNX Runtime."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw

import tilewright
from benchmark import models, packages, peers
from benchmark.baseline import TOLERANCE, Arrays, Baseline, relative_error
from benchmark.turns import Spread, alternate, take_turn
from bootstrap.folders import environment

SENTENCES = 200
PAGES = 20
OCR_FILES = {"ocr-detector": "ch_PP-OCRv4_det_infer", "ocr-recogniser": "ch_PP-OCRv4_rec_infer"}
OCR_SHAPES = {"ocr-detector": (1, 736, 960), "ocr-recogniser": (6, 48, 320)}
MODELS = [*models.STANDARD_MODELS, *OCR_FILES]


@dataclass(frozen=True)
class Figures:
    model: str
    error: float  # The largest, of the open package.
    over_fixed: Spread
    # For a model that has a workload of mixed sizes.
    over_onnx_runtime: Spread | None
    new_shape_milliseconds: float | None


def printed(count: int, height: int, width: int) -> Arrays:
    """Images of text. In noise the detector finds nothing, and its output is all but zero."""
    image = Image.new("RGB", (width, height), "white")
    text = "The lamp is lit at dusk, and the wind is from the west at 14 knots.\n" * (height // 40)
    ImageDraw.Draw(image).text((8, 4), text, "black", font_size=30, spacing=24)
    pixels = np.asarray(image, np.float32).transpose(2, 0, 1) / 127.5 - 1
    return {"x": np.ascontiguousarray([pixels] * count)}


def locate(name: str) -> tuple[Path, Arrays]:
    """The model as its makers publish it, or else an export with open dimensions."""
    if name not in OCR_FILES:
        path = models.locate(name if models.dims_of(name) else f"open-{name}")
        return path, models.sample_inputs(path)
    script = "import sysconfig; print(sysconfig.get_path('purelib'))"
    folder = subprocess.check_output([environment("ocr") / "bin/python", "-c", script], text=True)
    path = Path(folder.strip(), "rapidocr_onnxruntime/models", f"{OCR_FILES[name]}.onnx")
    return path, printed(*OCR_SHAPES[name])


def sentences(sample: Arrays) -> Iterator[Arrays]:
    """One at a time, of about 24 tokens, and from 4 to 128."""
    for length in np.random.default_rng(0).lognormal(np.log(24), 0.6, SENTENCES).clip(4, 128):
        yield {name: array[:, : int(length)].copy() for name, array in sample.items()}


def pages(sample: Arrays) -> Iterator[Arrays]:
    """As RapidOCR scales them: multiples of 32, from 736."""
    for height, width in 32 * np.random.default_rng(0).integers(23, 36, (PAGES, 2)):
        yield printed(1, height, width)


def lines(sample: Arrays) -> Iterator[Arrays]:
    """The text of those pages, in a batch for each."""
    for count, width in np.random.default_rng(0).integers((1, 320), (7, 800), (PAGES, 2)):
        yield printed(count, 48, width)


WORKLOADS: Mapping[str, Callable[[Arrays], Iterator[Arrays]]] = {
    "minilm": sentences,
    "ocr-detector": pages,
    "ocr-recogniser": lines,
}


def time_all(run: Callable[[Arrays], object], feeds: Sequence[Arrays]) -> float:
    start = time.perf_counter()
    for feed in feeds:
        run(feed)
    return time.perf_counter() - start


def time_new_shapes(model: tilewright.Model, feeds: Sequence[Arrays]) -> Iterator[float]:
    """How much longer the first run at each shape takes than the next."""
    for feed in {str([x.shape for x in feed.values()]): feed for feed in feeds}.values():
        yield time_all(model.run, [feed]) - time_all(model.run, [feed])


def error_of(model: tilewright.Model, path: Path, rival: Baseline, feed: Arrays) -> float:
    """On a large page ONNX Runtime is itself over TOLERANCE from a run in f64, so OpenVINO
    settles a disagreement."""
    outputs = model.run(feed)
    found = dict(zip(outputs.names, outputs, strict=True))
    error = relative_error(found, rival.run(feed))
    if error <= TOLERANCE:
        return error
    print(f"{error:.1e} from ONNX Runtime; asking OpenVINO", file=sys.stderr)
    second = peers.load("openvino", peers.Job(path, {}, feed, "host", "", None, 0))
    assert second
    return relative_error(found, second.run())


def measure(name: str, device: str, rounds: int) -> Figures:
    path, sample = locate(name)
    with TemporaryDirectory(prefix="tilewright-bench-") as scratch:
        shapes = [f"--shape={key}={'x'.join(map(str, x.shape))}" for key, x in sample.items()]
        loaded = {}
        for label, flags in {"open": [], "fixed": shapes}.items():
            out = Path(scratch, f"{label}.twp")
            flags = [*flags, f"--target={device}", "--db=none", "-o", str(out)]
            packages.execute([packages.PROGRAM, "compile", path, *flags])
            loaded[label] = tilewright.load(out, device, database=False, fallback=False)

        print(f"Timing {name}", file=sys.stderr)
        turns = {k: partial(take_turn, partial(model.run, sample)) for k, model in loaded.items()}
        times = alternate(turns, rounds)
        over_fixed = Spread.of_ratios(times["fixed"], times["open"])

        ours, rival = loaded["open"], Baseline(path, {})
        feeds = list(WORKLOADS[name](sample)) if name in WORKLOADS else []
        extra = list(time_new_shapes(ours, feeds))
        error = np.max([error_of(ours, path, rival, feed) for feed in (sample, *feeds)])
        if not feeds:
            return Figures(name, float(error), over_fixed, None, None)
        runs: dict[str, Callable[[Arrays], object]] = {"ours": ours.run, "rival": rival.run}
        times = alternate({k: partial(time_all, run, feeds) for k, run in runs.items()}, rounds)
        speed = Spread.of_ratios(times["rival"], times["ours"])
        return Figures(name, float(error), over_fixed, speed, 1e3 * statistics.median(extra))


def describe(figures: Figures) -> str:
    def spell(spread: Spread) -> str:
        return f"{spread.median:.2f} ({spread.low:.2f}-{spread.high:.2f})"

    text = f"{figures.model:16}error {figures.error:.0e}; over fixed {spell(figures.over_fixed)}"
    if figures.over_onnx_runtime:
        text += f"; mixed sizes over ONNX Runtime {spell(figures.over_onnx_runtime)}"
        text += f"; a new shape {figures.new_shape_milliseconds:.2f} ms"
    return text


def report(names: Sequence[str], device: str, rounds: int, as_json: bool) -> None:
    results = []
    for name in names:
        results.append(measure(name, device, rounds))
        if not as_json:
            print(describe(results[-1]), flush=True)
    mean = statistics.geometric_mean(figures.over_fixed.median for figures in results)
    summary = f"Open over fixed, geometric mean: {mean:.2f}"
    print(json.dumps([asdict(figures) for figures in results], indent=2) if as_json else summary)
    if wrong := [figures.model for figures in results if not figures.error <= TOLERANCE]:
        sys.exit(f"error: too far from the other engines' outputs: {', '.join(wrong)}")
