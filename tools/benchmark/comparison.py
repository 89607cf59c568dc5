"""Compiles and tunes one model, checks its outputs, and times it against other engines."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmark import baseline, footprint, models, packages, peers
from benchmark.baseline import Arrays, Baseline, relative_error
from benchmark.flops import count_flops
from benchmark.library import Port, Session, api_of
from benchmark.peak import CORES, PeakMeter
from benchmark.report import Report, Timing
from benchmark.turns import Spread, alternate, take_turn


@dataclass(frozen=True)
class Settings:
    device: str  # An address.
    family: str | None  # Of schedules. None takes the device's own.
    dims: Mapping[str, int]
    budget: str | None  # None skips the search.
    database: Path | None  # None starts from an empty one.
    rounds: int
    peers: Sequence[str]
    beam_minutes: float
    against: Path | None  # Another build's folder.


def choose_inputs(ports: list[Port], samples: Arrays) -> Arrays:
    """Takes each port's sample if it has the right shape, and otherwise makes one up.

    Floats are normal, as normalised pixels roughly are. Integers are zero: a valid index.
    """
    random = np.random.default_rng(0)
    inputs = {port.name: port.allocate() for port in ports}
    for port in ports:
        if port.name in samples and samples[port.name].shape == tuple(port.shape):
            inputs[port.name][...] = samples[port.name]
        elif port.dtype.kind == "f":
            inputs[port.name][...] = random.standard_normal(port.shape)
        else:
            inputs[port.name][...] = 0
    return inputs


def race(
    rival: Baseline,
    inputs: Arrays,
    others: Mapping[str, peers.Peer],
    sessions: Mapping[str, Session],
    meter: PeakMeter,
    flops: int | None,
    rounds: int,
) -> tuple[dict[str, Timing], Spread]:
    """Returns each contender's timing, and the FMA peak."""
    runs: dict[str, peers.Run] = {"onnx_runtime": partial(rival.run, inputs)}
    runs |= {label: peer.run for label, peer in others.items()}
    runs |= {label: partial(session.run, inputs) for label, session in sessions.items()}
    turns = {label: partial(take_turn, run) for label, run in runs.items()}
    samples = alternate({**turns, "peak": meter.gflops}, rounds)
    peaks = samples.pop("peak")

    expected = rival.run(inputs)
    timings = {}
    for label, seconds in samples.items():
        gflops = [(flops or 0) / time / 1e9 for time in seconds]
        timings[label] = Timing(
            seconds=seconds,
            milliseconds=Spread.of([1e3 * time for time in seconds]),
            speed_ratio=Spread.of_ratios(samples["onnx_runtime"], seconds),
            share_of_peak=Spread.of_ratios(gflops, peaks).median if flops else None,
            # After many runs, so that one which corrupts the next is caught too.
            error=relative_error(runs[label](), expected),
            tuned_kernels=sessions[label].tuned_kernels if label in sessions else None,
        )
    return timings, Spread.of(peaks)


def other_builds_sessions(
    lifetime: ExitStack, model: Path, dims: Mapping[str, int], settings: Settings, scratch: Path
) -> dict[str, Session]:
    """The other build compiles, tunes and runs the model by itself."""
    if not settings.against:
        return {}
    device, options = settings.device, (settings.family, settings.against / "bin/tilewright")
    made = {"other_untuned": scratch / "other.twp"}
    packages.compile_untuned(model, dims, device, made["other_untuned"], *options)
    if settings.budget:
        made["other_tuned"] = tuned = scratch / "other-tuned.twp"
        packages.tune(model, dims, device, scratch / "other.db", settings.budget, tuned, *options)
    return {
        label: Session(lifetime, device, package, build=settings.against)
        for label, package in made.items()
    }


def compare(name: str, settings: Settings) -> Report:
    model, device = models.locate(name), settings.device
    dims = {**models.dims_of(name), **settings.dims}
    with ExitStack() as lifetime:
        scratch = Path(lifetime.enter_context(TemporaryDirectory(prefix="tilewright-bench-")))
        untuned, tuned = scratch / "untuned.twp", scratch / "tuned.twp"
        database = settings.database or scratch / "tuning.db"

        cost = packages.compile_untuned(model, dims, device, untuned, settings.family)
        if settings.budget:
            packages.tune(model, dims, device, database, settings.budget, tuned, settings.family)

        rivals = other_builds_sessions(lifetime, model, dims, settings, scratch)

        print(f"Timing {name}", file=sys.stderr)
        sessions = {"untuned": Session(lifetime, device, untuned)}
        if settings.budget:
            sessions["tuned"] = Session(lifetime, device, tuned)
        if database.exists():
            sessions["untuned_with_db"] = Session(lifetime, device, untuned, database)
        sessions |= rivals
        flops = count_flops(model, dims)
        rival, meter = Baseline(model, dims), PeakMeter(scratch)
        inputs = choose_inputs(sessions["untuned"].inputs, models.sample_inputs(model))
        job = peers.Job(
            model,
            dims,
            inputs,
            api_of(device),
            sessions["untuned"].device_name,
            settings.budget,
            settings.beam_minutes,
        )
        others = {name: peer for name in settings.peers if (peer := peers.load(name, job))}
        timings, peak = race(rival, inputs, others, sessions, meter, flops, settings.rounds)
        facts = packages.inspect(untuned)

        return Report(
            model=name,
            weights=models.weights_of(model),
            device=sessions["untuned"].device,
            cores=CORES,
            versions={"onnx_runtime": baseline.VERSION}
            | {label: peer.version for label, peer in others.items()},
            family=settings.family,
            budget=settings.budget,
            rounds=settings.rounds,
            flops=flops,
            peak_gflops=peak,
            compile=cost,
            weight_mib=facts["weight_bytes"] / 2**20,
            footprint=footprint.measure(device, tuned if settings.budget else untuned),
            launches=facts["launches"],
            kernels=sessions["untuned"].kernels,
            timings=timings,
        )
