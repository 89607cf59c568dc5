"""Checks a network's packages against PyTorch, and times them all in alternating turns."""

import json
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmark.baseline import TOLERANCE, relative_error
from benchmark.comparison import choose_inputs
from benchmark.library import Session
from benchmark.peers import Run
from benchmark.turns import Spread, alternate, take_turn
from gpu_lab import networks, pytorch, roofline, trials
from gpu_lab.kit import Facts, Kit

# Of the largest output. An f16 has 11 bits, and each layer rounds again.
TOLERANCES = {"f32": TOLERANCE, "f16": 5e-2}
PROFILED_RUNS = {"gpu": 10, "cpu": 1}


def race(
    kit: Kit, device: Facts, name: str, batch: int, packages: Facts, roofs: str, rounds: int
) -> Facts:
    """`packages` are by precision. A tuned one is the same file, loaded with the database."""
    network = networks.create(name, batch)
    arrays = {port: x.numpy() for port, x in network.inputs.items()}
    entrants = {
        f"{precision} {state}": (precision, Path(package), database)
        for precision, package in packages.items()
        for state, database in [("untuned", None), ("tuned", trials.database(kit))]
    }
    theirs = {label: pytorch.prepare(network, mode) for label, mode in pytorch.MODES.items()}
    expected = {port: y.copy() for port, y in theirs["eager f32"]().items()}

    with ExitStack() as lifetime:
        runs: dict[str, Run] = dict(theirs)
        for label, (_, package, database) in entrants.items():
            session = Session(lifetime, device["address"], package, database, kit.tree)
            runs[label] = partial(session.run, choose_inputs(session.inputs, arrays))
        # On a CPU that plays a GPU, one run can take many seconds.
        turns = {label: partial(take_turn, run, fewest=1) for label, run in runs.items()}
        seconds = alternate(turns, rounds)
        # After many runs, so that one which corrupts the next is caught too.
        errors = {label: relative_error(run(), expected) for label, run in runs.items()}

    def figures(label: str) -> Facts:
        times = Spread.of([1e3 * time for time in seconds[label]])
        return {"ms": asdict(times), "error": errors[label] if np.isfinite(errors[label]) else None}

    ours, faults = {}, []
    with TemporaryDirectory(dir=kit.work) as scratch:
        np.savez(inputs := Path(scratch, "inputs.npz"), **arrays)
        for label, (precision, package, database) in entrants.items():
            flags = ["--device", device["address"], "--db", database or "none", "--inputs", inputs]
            count = PROFILED_RUNS.get(device["kind"], PROFILED_RUNS["gpu"])
            steps = kit.query("bench", package, *flags, "--profile", "--runs", count)["profile"]
            ours[label] = figures(label) | {
                "speed_over": {
                    rival: asdict(Spread.of_ratios(seconds[rival], seconds[label]))
                    for rival in theirs
                },
                "kernel_ms": sum(step["ms"] for step in steps),
                "kernels": roofline.shares(steps, json.loads(Path(roofs).read_text()), precision),
            }
            if not errors[label] <= TOLERANCES[precision]:
                faults.append(f"{label} is {errors[label]:.1e} from PyTorch's answer in f32")
    return {
        "pytorch_device": pytorch.describe_place(),
        "pytorch": {label: figures(label) for label in theirs},
        "tilewright": ours,
        "faults": faults,
    }
