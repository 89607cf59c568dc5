"""Checks a network's packages against PyTorch, and times them all in alternating turns.

A contender that fails is a fault, and the others go on without it. Several races may get ready at
once, but only one is timed, and none gets ready meanwhile.
"""

import json
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmark.baseline import TOLERANCE, Arrays, Baseline, relative_error
from benchmark.comparison import choose_inputs
from benchmark.library import Session
from benchmark.peers import Run
from benchmark.turns import alternate, take_turn
from gpu_lab import networks, pytorch, roofline, trials
from gpu_lab.kit import Facts, Kit, noting
from gpu_lab.standings import standings

# Of the largest output. An f16 has 11 bits, and each layer rounds again.
TOLERANCES = {"f32": TOLERANCE, "f16": 5e-2}
# In int8, over the error that ONNX Runtime has with the same file.
QUANTIZED_ERROR = 2


@dataclass(frozen=True)
class Entrant:
    precision: str
    package: Path
    database: Path | None  # A tuned package is the same file, loaded with this.

    def load(self, lifetime: ExitStack, kit: Kit, device: Facts, arrays: Arrays) -> Run:
        """It has run once, to show that it can."""
        session = Session(lifetime, device["address"], self.package, self.database, kit.tree)
        run = partial(session.run, choose_inputs(session.inputs, arrays))
        run()
        return run

    def profile(self, kit: Kit, device: Facts, arrays: Arrays, roofs: Path) -> Facts:
        with TemporaryDirectory(dir=kit.work) as scratch:
            np.savez(inputs := Path(scratch, "inputs.npz"), allow_pickle=False, **arrays)
            flags = ["--device", device["address"], "--db", self.database or "none"]
            flags += ["--inputs", inputs, "--runs", 1 if device["kind"] == "cpu" else 5]
            steps = kit.query("bench", self.package, *flags, "--profile")["profile"]
        has_roofs = roofs.exists() and self.precision in TOLERANCES
        limits = json.loads(roofs.read_text()) if has_roofs else None
        return {
            "kernel_ms": sum(step["ms"] for step in steps),
            "kernels": roofline.shares(steps, limits, self.precision),
        }


def race(
    kit: Kit,
    device: Facts,
    name: str,
    batch: int,
    packages: Facts,
    quantized: str,
    roofs: str,
    rounds: int,
) -> Facts:
    """`packages` are by precision, and that of int8 is made of the model in `quantized`."""
    entrants = {
        f"{precision} {state}": Entrant(precision, Path(package), database)
        for precision, package in packages.items()
        for state, database in [("untuned", None), ("tuned", trials.database(kit))]
        if not database or database.exists()
    }
    runs: dict[str, Run] = {}
    faults: list[str] = []
    profiles: dict[str, Facts] = {}
    network = networks.create(name, batch)
    arrays = {port: x.numpy() for port, x in network.inputs.items()}
    expected = pytorch.answer(network)
    tolerances = dict(TOLERANCES)
    if "int8" in packages and Path(quantized).exists():
        theirs = relative_error(Baseline(Path(quantized), {}).run(arrays), expected)
        tolerances["int8"] = QUANTIZED_ERROR * theirs
    with ExitStack() as lifetime:
        for label, entrant in entrants.items():
            with noting(faults, label):
                runs[label] = entrant.load(lifetime, kit, device, arrays)
        kit.use_machine(alone=True)
        for label, mode in pytorch.rivals_of(packages).items():
            with noting(faults, f"PyTorch, {label}"):
                runs[label] = pytorch.prepare(network, mode)
        # On a CPU that plays a GPU, one run can take many seconds.
        turns = {label: partial(take_turn, run, fewest=1) for label, run in runs.items()}
        seconds = alternate(turns, rounds)
        # After many runs, so that one which corrupts the next is caught too.
        errors = {label: relative_error(run(), expected) for label, run in runs.items()}
    for label in entrants.keys() & runs.keys():
        with noting(faults, f"the profile of {label}"):
            profiles[label] = entrants[label].profile(kit, device, arrays, Path(roofs))
    result = standings(seconds, errors, [label for label in runs if label not in entrants])
    for label, found in result["tilewright"].items():
        found |= profiles.get(label, {})
        if not errors[label] <= tolerances[entrants[label].precision]:
            faults.append(f"{label} is {errors[label]:.1e} from PyTorch's answer in f32")
    return {"rounds": rounds, "tolerances": tolerances, **result, "faults": faults}
