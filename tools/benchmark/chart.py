"""Draws each engine's speed over ONNX Runtime's, model by model."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmark.report import Report

# Each contender's legend and colour.
BARS = {
    "openvino": ("OpenVINO, f32", "#b0b0b0"),
    "untuned": ("Tilewright, untuned", "#86b6e0"),
    "tuned": ("Tilewright, tuned", "#1f5fa8"),
}


def draw(reports: Sequence[Report], path: Path) -> None:
    labels = [label for label in BARS if all(label in report.timings for report in reports)]
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axes = figure.subplots()
    width = 0.8 / len(labels)
    for number, label in enumerate(labels):
        ratios = [report.timings[label].speed_ratio for report in reports]
        legend, colour = BARS[label]
        bars = axes.bar(
            [place + (number - (len(labels) - 1) / 2) * width for place in range(len(reports))],
            [ratio.median for ratio in ratios],
            width,
            yerr=[[r.median - r.low for r in ratios], [r.high - r.median for r in ratios]],
            error_kw={"linewidth": 0.8},
            label=legend,
            color=colour,
        )
        axes.bar_label(bars, fmt="%.2f", fontsize=8, padding=2)
    baseline = f"ONNX Runtime {reports[0].versions['onnx_runtime']}"
    axes.axhline(1, color="black", linewidth=0.8, linestyle="--", label=baseline)
    names = [report.model for report in reports]
    axes.set_xticks(range(len(reports)), names, parse_math=False)
    axes.set_ylabel("speed over ONNX Runtime")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(labels) + 1, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tilewright"}):
        figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})
