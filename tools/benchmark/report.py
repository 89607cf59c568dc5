"""What the benchmark finds, and its table. The JSON output has the same fields."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from benchmark.footprint import Footprint
from benchmark.packages import CompileCost
from benchmark.turns import Spread

OVER_OTHER_BUILD = [("untuned", "other_untuned"), ("tuned", "other_tuned")]


@dataclass(frozen=True)
class Timing:
    """One way to run a model. Each spread is over the rounds."""

    seconds: list[float]  # For each round.
    milliseconds: Spread
    speed_ratio: Spread  # ONNX Runtime's time over this one's, in the same round.
    share_of_peak: float | None
    error: float  # Against ONNX Runtime, over the largest output.
    tuned_kernels: int | None


@dataclass(frozen=True)
class Report:
    model: str
    weights: str
    device: str
    cores: int
    versions: dict[str, str]  # Of the other engines.
    family: str | None  # Of schedules, if it is not left to the device.
    budget: str | None
    rounds: int
    flops: int | None
    peak_gflops: Spread
    compile: CompileCost
    weight_mib: float
    footprint: Footprint  # Of the tuned package, if there is one.
    launches: int
    kernels: int
    timings: dict[str, Timing]


def format_spread(spread: Spread, digits: int) -> str:
    return f"{spread.median:.{digits}f} ({spread.low:.{digits}f}-{spread.high:.{digits}f})"


def speed_over(report: Report, ours: str, theirs: str) -> Spread:
    return Spread.of_ratios(report.timings[theirs].seconds, report.timings[ours].seconds)


def format_report(report: Report) -> str:
    work = "" if report.flops is None else f", {report.flops / 1e9:.2f} GFLOP"
    family = "" if report.family is None else f" of the {report.family} family"
    tuning = "" if report.budget is None else f"; tuned for {report.budget}"
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    start = report.footprint
    row = "  {:<20}{:>24}{:>20}{:>9}{:>9}{:>15}".format
    lines = [
        f"{report.model} (weights {report.weights}{work}) on {report.device}",
        f"  Compiled in {report.compile.seconds:.1f} s and {report.compile.peak_mib:.0f} MiB"
        f" to {report.launches} launches of {report.kernels} kernels{family}{tuning}",
        f"  Loads in {start.load_seconds:.2f} s, first runs in {start.first_run_seconds:.2f} s, and"
        f" takes {start.resident_mib:.0f} MiB for {report.weight_mib:.0f} MiB of weights",
        f"  FMA peak of {report.cores} cores: {format_spread(report.peak_gflops, 0)} GFLOP/s",
        f"  Medians (quartiles) of {report.rounds} rounds; {versions}",
        "",
        row("", "ms", "speed ratio", "of peak", "error", "tuned kernels"),
    ]
    for name, timing in report.timings.items():
        cells = [
            format_spread(timing.milliseconds, 2),
            format_spread(timing.speed_ratio, 2),
            "-" if timing.share_of_peak is None else f"{timing.share_of_peak:.0%}",
            f"{timing.error:.0e}",
            "-" if timing.tuned_kernels is None else timing.tuned_kernels,
        ]
        lines.append(row(name.replace("_", " "), *cells))
    for ours, theirs in OVER_OTHER_BUILD:
        if theirs in report.timings:
            speed = format_spread(speed_over(report, ours, theirs), 3)
            lines.append(f"  Speed over the other build, {ours}: {speed}")
    return "\n".join(lines)


def format_summary(reports: Sequence[Report]) -> str:
    """Speed ratios over all the models."""
    best = "tuned" if "tuned" in reports[0].timings else "untuned"
    lines = [f"{f'Over these {len(reports)} models':<34}{'geometric mean':>16}{'worst':>8}"]
    pairs = [(best, "onnx_runtime"), (best, "openvino"), ("untuned", "tuned"), *OVER_OTHER_BUILD]
    for ours, theirs in pairs:
        if all(theirs in report.timings for report in reports):
            ratios = [speed_over(report, ours, theirs).median for report in reports]
            subject = f"{ours} over {theirs}".replace("_", " ")
            mean = statistics.geometric_mean(ratios)
            lines.append(f"  {subject:<32}{mean:>16.2f}{min(ratios):>8.2f}")
    return "\n".join(lines)
