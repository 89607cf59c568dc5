"""Times contenders in short alternating turns, so that a drifting machine affects them alike."""

import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

WARM_UP_SECONDS = 0.05
TURN_SECONDS = 0.3
FEWEST_RUNS = 3


@dataclass(frozen=True)
class Spread:
    """A median with its lower and upper quartiles."""

    median: float
    low: float
    high: float

    @staticmethod
    def of(samples: Sequence[float]) -> "Spread":
        low, median, high = statistics.quantiles(samples, method="inclusive")
        return Spread(median, low, high)

    @staticmethod
    def of_ratios(tops: Sequence[float], bottoms: Sequence[float]) -> "Spread":
        """Each ratio is of two samples from one round, so that drift cancels."""
        return Spread.of([top / bottom for top, bottom in zip(tops, bottoms, strict=True)])


def wait_until_idle() -> None:
    """Returns once this process's thread pools have stopped spinning for more work."""
    nap = 0.02
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 20:
            return
    sys.exit("error: a thread keeps spinning between turns, which would make the times unfair")


def repeat(run: Callable[[], object], seconds: float, fewest: int) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or len(times) < fewest:
        run()
        times.append(time.perf_counter() - start)
    return times


def take_turn(run: Callable[[], object], fewest: int = FEWEST_RUNS) -> float:
    """Returns the median seconds of a run, once caches are warm and threads awake."""
    repeat(run, WARM_UP_SECONDS, 1)
    return statistics.median(repeat(run, TURN_SECONDS, fewest))


def alternate(turns: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Takes each measurement once a round. Every other round is reversed, to cancel a trend."""
    results: dict[str, list[float]] = {name: [] for name in turns}
    order = list(turns)
    for _ in range(rounds):
        for name in order:
            wait_until_idle()
            results[name].append(turns[name]())
        order.reverse()
    return results
