"""Compiles and tunes models, then times them against other engines in alternating turns."""

import argparse
import json
import os
import sys
from dataclasses import asdict
from importlib import import_module
from math import inf
from pathlib import Path

from benchmark import lab, peers, python_calls, scaling, shipping
from benchmark.comparison import Settings, compare
from benchmark.library import address_of, find_cpu
from benchmark.models import KNOWN_MODELS, STANDARD_MODELS, Recipe, locate, tolerance_of
from benchmark.report import Report, format_report, format_summary
from bootstrap.folders import environment

# By their flags. Each has models of its own.
UNTUNED_SUITES = {"open": "open_shapes"} | {
    name: name for name in ("published", "operators", "language", "windows")
}


def binding(text: str) -> tuple[str, int]:
    name, extent = text.rsplit("=", 1)
    return name, int(extent)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/bench",
        description=__doc__,
        epilog="To compare with PyTorch on an NVIDIA GPU, see tools/lab --help.",
    )
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        metavar="MODEL",
        help="an .onnx file; a timm architecture; matmul-N, or matmul-N-inputs for one with no"
        " weights; scatter-N-into-M, for N rows added into M;"
        f" or one of {', '.join(KNOWN_MODELS)} (default: {' '.join(STANDARD_MODELS)})",
    )
    add("--budget", default="10m", help="how long to tune each model (default: %(default)s)")
    add("--db", type=Path, metavar="FILE", help="the tuning database (default: a fresh one)")
    add("--no-tune", action="store_true", help="skip the search; what --db holds is still timed")
    add("--rounds", type=int, default=15, metavar="N", help="turns each (default: %(default)s)")
    add("--device", metavar="D", help="Tilewright's device (default: the first OpenCL CPU)")
    add(
        "--family",
        choices=["gpu", "gpu-local"],
        help="use this family of schedules, whatever the device",
    )
    add("--dim", type=binding, action="append", metavar="NAME=N", help="bind an open dimension")
    add(
        "--peers",
        nargs="*",
        choices=[*peers.NAMES, "inductor"],
        default=["openvino", "clblast"],
        help="engines to time beside ONNX Runtime (default: openvino clblast); clblast is tuned"
        " for --budget too, ncnn needs a Vulkan --device, and inductor is for --training",
    )
    add("--against", type=Path, metavar="BUILD", help="also time another checkout's build folder")
    add("--beam-minutes", type=float, default=inf, metavar="N", help="limit tinygrad's search")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the speed ratios")
    add("--scaling", action="store_true", help="measure compile time and memory on large graphs")
    add("--shipping", action="store_true", help="measure size, first start, host and short tunes")
    add("--open", action="store_true", help="measure open dimensions; also RapidOCR's models")
    add("--published", action="store_true", help="measure speech, detection and recurrent models")
    add("--language", action="store_true", help="measure a language model, in f32 and at 4 bits")
    add("--operators", action="store_true", help="time single operators; MODEL names some")
    add("--windows", action="store_true", help="measure the build for Windows, under Wine")
    add("--python", action="store_true", help="measure calls from Python, and torch.compile")
    add("--training", action="store_true", help="measure training steps beside PyTorch's")
    add("--lab", choices=lab.MEASURES, help="measure the tuner, on models of its own choice")
    add("--json", action="store_true", help="print JSON instead of tables")
    options = parser.parse_args()

    if options.rounds < 2:
        parser.error("--rounds must be at least 2, to give a spread")
    if "inductor" in options.peers and not options.training:
        parser.error("the peer inductor is for --training")
    if options.no_tune and options.db and not options.db.exists():
        parser.error(f"{options.db}: no such tuning database")
    if options.against and not (options.against / "bin/tilewright").exists():
        parser.error(f"{options.against}: no bin/tilewright is there; name a build folder")
    return options


def check_outputs(reports: list[Report]) -> None:
    """Wrong outputs are an error from Tilewright, and a warning from another engine."""
    ours: list[str] = []
    theirs: list[str] = []
    for report in reports:
        for label, timing in report.timings.items():
            if not timing.error <= tolerance_of(report.model):
                (theirs if label in report.versions else ours).append(f"{report.model} ({label})")
    if theirs:
        print(f"warning: too far from ONNX Runtime's outputs: {', '.join(theirs)}", file=sys.stderr)
    if ours:
        sys.exit(f"error: too far from ONNX Runtime's outputs: {', '.join(ours)}")


def main() -> None:
    options = parse_arguments()
    if options.scaling:
        scaling.report(as_json=options.json)
        return
    settings = Settings(
        device=address_of(options.device) if options.device else find_cpu(),
        family=options.family,
        dims=dict(options.dim or []),
        budget=None if options.no_tune else options.budget,
        database=options.db,
        rounds=options.rounds,
        peers=options.peers,
        beam_minutes=options.beam_minutes,
        against=options.against and options.against.resolve(),
    )
    if options.lab:
        lab.report(options.lab, settings.device, settings.rounds, options.db, as_json=options.json)
        return
    for flag, module in UNTUNED_SUITES.items():
        if getattr(options, flag):
            suite = import_module(f"benchmark.{module}")
            suite.report(
                options.models or suite.MODELS, settings.device, settings.rounds, options.json
            )
            return
    if options.training:
        engines = ["inductor"] if "inductor" in options.peers else []
        arguments = [settings.device, str(settings.rounds), ",".join(engines), *options.models]
        python = environment("export") / "bin/python"
        os.execv(python, [str(python), "-m", "benchmark.training", *arguments])
    options.models = options.models or list(STANDARD_MODELS)
    if options.python:
        recipes = [KNOWN_MODELS.get(name, Recipe(name)) for name in options.models]
        sources = [r.source for r in recipes if r.exporter in ("dynamo", "torchscript")]
        python_calls.launch(sources, settings.device, settings.rounds)
    # A misspelt name should fail now, not after the models before it have been tuned.
    for name in options.models:
        locate(name)

    if options.shipping:
        for name in options.models:
            figures = shipping.measure(name, settings.dims, settings.device, settings.rounds)
            shipping.report(figures, as_json=options.json)
        return

    reports = []
    for name in options.models:
        reports.append(compare(name, settings))
        if not options.json:
            print(format_report(reports[-1]), end="\n\n", flush=True)
    if options.json:
        print(json.dumps([asdict(report) for report in reports], indent=2))
    elif len(reports) > 1:
        print(format_summary(reports))
    if options.chart:
        from benchmark import chart

        chart.draw(reports, options.chart)

    check_outputs(reports)


if __name__ == "__main__":
    main()
