"""Compiles kernels for AMD and NVIDIA GPUs, and shows their registers, memory and occupancy.

Fails if a kernel spills, has scratch memory, or is under a quarter of full occupancy.
"""

import argparse
import json
import sys
from collections.abc import Sequence

from benchmark.models import STANDARD_MODELS
from gpu_resources import measure, sources
from gpu_resources.chips import CHIPS
from gpu_resources.llvm import CompileError, MissingToolError
from gpu_resources.report import Report, format_report, to_json


def architectures(text: str) -> list[str]:
    if unknown := [arch for arch in text.split(",") if arch not in CHIPS]:
        raise argparse.ArgumentTypeError(f"'{unknown[0]}' is not one of {', '.join(CHIPS)}")
    return text.split(",")


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/checks/resources", description=__doc__)
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        default=list(STANDARD_MODELS),
        metavar="MODEL",
        help="a model that tools/bench takes, a .twp package, or a .cl file"
        f" (default: {' '.join(STANDARD_MODELS)})",
    )
    add("--arch", type=architectures, default=",".join(CHIPS), help="(default: %(default)s)")
    add("--target", metavar="PROFILE", help="(default: amd or nvidia, to suit each architecture)")
    add("--precision", metavar="P", help="compile models with this precision, such as f16")
    add("--json", action="store_true", help="print JSON instead of tables")
    return parser.parse_args(arguments)


def examine(model: str, arch: str, options: argparse.Namespace) -> Report:
    target, source = sources.load(model, CHIPS[arch].vendor, options.target, options.precision)
    try:
        return Report(model, arch, target, measure(source, arch))
    except MissingToolError as reason:
        print(f"warning: skipping {arch} for {model}, as {reason}", file=sys.stderr)
        return Report(model, arch, target, [], skipped=str(reason))
    except CompileError as error:
        sys.exit(f"error: {model} on {arch}: {error}")


def main(arguments: Sequence[str]) -> None:
    options = parse_arguments(arguments)
    for model in options.models:
        sources.locate(model)

    reports = []
    for model in options.models:
        for arch in options.arch:
            reports.append(examine(model, arch, options))
            if not options.json:
                print(format_report(reports[-1]), end="\n\n", flush=True)
    if options.json:
        print(json.dumps([to_json(report) for report in reports], indent=2))

    if all(report.skipped for report in reports):
        sys.exit("error: every architecture was skipped")
    if faulty := [f"{len(r.faulty())} of {r.model} on {r.arch}" for r in reports if r.faulty()]:
        sys.exit(f"error: kernels are at fault: {', '.join(faulty)}")


if __name__ == "__main__":
    main(sys.argv[1:])
