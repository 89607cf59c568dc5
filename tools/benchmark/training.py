"""Times training steps beside PyTorch's own. It runs in the environment that has PyTorch."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from typing import Any

import torch

import tilewright
from benchmark import learners
from benchmark.footprint import memory_mib
from benchmark.turns import Spread, alternate, take_turn

OURS = ("whole", "compiled")


def prepare(lifetime: ExitStack, name: str, engine: str, device: str) -> Callable[[], Any]:
    """Gives a function that takes one step, and returns the loss."""
    learner = learners.make(name)
    net, (x, y) = learner.net, learner.draw_batch()
    optimizer = learner.make_optimizer(net.parameters())
    options: dict[str, Any] = {"device": device, "database": False, "progress": False}
    if engine == "whole":
        steps = tilewright.training(net, learners.loss, optimizer, **options)
        return partial(lifetime.enter_context(steps), x, y)
    if engine == "compiled":
        net = torch.compile(net, backend="tilewright", options=options)
    elif engine == "inductor":
        net = torch.compile(net)

    def step() -> Any:
        optimizer.zero_grad()
        (value := learners.loss(net(x), y)).backward()
        optimizer.step()
        return value.detach()

    return step


def start(name: str, engine: str, device: str) -> tuple[float, float]:
    """For a new process: the first step's seconds, and the most memory that four steps add."""
    before = memory_mib("VmRSS")
    with ExitStack() as lifetime:
        step, began = prepare(lifetime, name, engine, device), time.perf_counter()
        step()
        seconds = time.perf_counter() - began
        for _ in range(3):
            step()
        return seconds, memory_mib("VmHWM") - before


def measure(name: str, engines: Sequence[str], device: str, rounds: int) -> dict[str, float]:
    """Prints a line for each engine, and returns its speed over eager PyTorch."""
    starts = {}
    for engine in engines:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            starts[engine] = process.submit(start, name, engine, device).result()
    torch.compiler.reset()
    with ExitStack() as lifetime:
        steps = {engine: prepare(lifetime, name, engine, device) for engine in engines}
        losses = {engine: [float(step()) for _ in range(2)] for engine, step in steps.items()}
        times = alternate({k: partial(take_turn, step, 2) for k, step in steps.items()}, rounds)
    speeds = {engine: Spread.of_ratios(times["eager"], times[engine]) for engine in engines}
    for engine, speed in speeds.items():
        torch.testing.assert_close(losses[engine], losses["eager"], rtol=1e-3, atol=0)
        print(
            f"{name:12}{engine:9}{1e3 * statistics.median(times[engine]):6.0f} ms;"
            f" speed {speed.median:.2f} ({speed.low:.2f}-{speed.high:.2f});"
            f" first step {starts[engine][0]:.1f} s; {starts[engine][1]:.0f} MiB",
            flush=True,
        )
    return {engine: speed.median for engine, speed in speeds.items()}


def main(device: str, rounds: str, peers: str, *names: str) -> None:
    if unknown := set(names) - set(learners.MODELS):
        sys.exit(f"error: no network '{min(unknown)}'; choose from {', '.join(learners.MODELS)}")
    engines = ["eager", *OURS, *filter(None, peers.split(","))]
    with TemporaryDirectory(prefix="tilewright-bench-") as cache:
        # So that each first step compiles.
        os.environ |= {"XDG_CACHE_HOME": cache, "TORCHINDUCTOR_CACHE_DIR": cache}
        found = [measure(name, engines, device, int(rounds)) for name in names or learners.MODELS]
    for engine in engines[1:]:
        mean = statistics.geometric_mean(speeds[engine] for speeds in found)
        print(f"{engine}, over eager PyTorch, geometric mean: {mean:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
