"""Measures what the Python package adds to a call, and its torch.compile back end.

As a program, it runs in the `export` environment, which has PyTorch.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmark.footprint import memory_mib
from benchmark.packages import PROGRAM
from benchmark.turns import Spread, alternate, repeat, take_turn
from bootstrap.folders import ROOT, environment

CALLS = 10_000


def report_calls(device: str, rounds: int) -> None:
    import tilewright

    model = tilewright.compile(ROOT / "docs/examples/digits.onnx", device=device, database=False)
    call = partial(model, np.load(ROOT / "docs/examples/seven.npy"))

    def from_python() -> float:
        return statistics.median(repeat(call, 0, CALLS // 4))

    def from_c() -> float:
        flags = ["--device", device, "--db=none", f"--runs={CALLS // 4}", "--json"]
        printed = subprocess.check_output([PROGRAM, "bench", model, *flags])
        return float(json.loads(printed)["median_ms"]) / 1e3

    seconds = alternate({"python": from_python, "c": from_c}, rounds)
    added = Spread.of([1e6 * (a - b) for a, b in zip(seconds["python"], seconds["c"], strict=True)])
    before = memory_mib("VmRSS")
    for _ in range(CALLS):
        call()
    print(f"The example model on {device}")
    print(f"  The runtime alone takes {1e6 * statistics.median(seconds['c']):.0f} us")
    print(f"  Python adds {added.median:.0f} ({added.low:.0f} to {added.high:.0f}) us")
    print(f"  {CALLS} calls add {memory_mib('VmRSS') - before:.2f} MiB", flush=True)


def report_torch(name: str, device: str, rounds: int) -> None:
    import torch

    from benchmark import networks
    from tilewright._torch.backend import compile_graph

    network = networks.create(name)
    ours = {"backend": compile_graph, "options": {"device": device, "progress": False}}
    engines: dict[str, Callable[..., Any]] = {
        "eager": network.module,
        "torch.compile": torch.compile(network.module),
        "with tilewright": torch.compile(network.module, **ours),
    }
    runs = {label: partial(engine, *network.inputs.values()) for label, engine in engines.items()}
    with torch.no_grad():
        first = {}
        for label, run in runs.items():
            start = time.perf_counter()
            run()
            first[label] = time.perf_counter() - start
        seconds = alternate({label: partial(take_turn, run) for label, run in runs.items()}, rounds)
    print(f"{name} in PyTorch {torch.__version__}: ms, speed over eager, first call")
    for label, times in seconds.items():
        speed = Spread.of_ratios(seconds["eager"], times)
        print(
            f"  {label:16} {1e3 * statistics.median(times):7.1f}  {speed.median:.2f}"
            f" ({speed.low:.2f}-{speed.high:.2f})  {first[label]:.1f} s",
            flush=True,
        )


def launch(sources: list[str], device: str, rounds: int) -> None:
    """`sources` are names that benchmark.networks knows."""
    paths = os.pathsep.join(str(ROOT / folder) for folder in ("tools", "python_stub"))
    variables = os.environ | {"PYTHONPATH": paths, "TILEWRIGHT_ROOT": str(ROOT / "build")}
    command = [str(environment("export") / "bin/python"), "-m", __name__, device, str(rounds)]
    sys.exit(subprocess.run([*command, *sources], env=variables).returncode)


if __name__ == "__main__":
    for address in dict.fromkeys([sys.argv[1], "host"]):
        report_calls(address, int(sys.argv[2]))
    for source in sys.argv[3:]:
        report_torch(source, sys.argv[1], int(sys.argv[2]))
