"""What the benchmark finds, and its table. The JSON output has the same fields."""

from dataclasses import dataclass

from benchmark.packages import CompileCost
from benchmark.turns import Spread


@dataclass(frozen=True)
class Timing:
    """One way to run a model. Each spread is over the rounds."""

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
    onnx_runtime: str
    budget: str | None
    rounds: int
    flops: int | None
    peak_gflops: Spread
    compile: CompileCost
    launches: int
    kernels: int
    timings: dict[str, Timing]


def format_spread(spread: Spread, digits: int) -> str:
    return f"{spread.median:.{digits}f} ({spread.low:.{digits}f}-{spread.high:.{digits}f})"


def format_report(report: Report) -> str:
    work = "" if report.flops is None else f", {report.flops / 1e9:.2f} GFLOP"
    tuning = "" if report.budget is None else f"; tuned for {report.budget}"
    row = "  {:<20}{:>24}{:>20}{:>9}{:>9}{:>15}".format
    lines = [
        f"{report.model} (weights {report.weights}{work}) on {report.device}",
        f"  Compiled in {report.compile.seconds:.1f} s and {report.compile.peak_mib:.0f} MiB"
        f" to {report.launches} launches of {report.kernels} kernels{tuning}",
        f"  FMA peak of {report.cores} cores: {format_spread(report.peak_gflops, 0)} GFLOP/s",
        f"  Medians (quartiles) of {report.rounds} rounds; ONNX Runtime {report.onnx_runtime}",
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
    return "\n".join(lines)
