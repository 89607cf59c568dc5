"""Cuts workloads into jobs, so that a device model tunes each distinct kernel once."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tilewright._sweep import programs
from tilewright._sweep.plan import Workload

# Kernels with smaller shares are tuned together, as starting a tuner takes a while.
BUNDLE_SECONDS = 60
# This much of a budget is shared out equally, since operations alone miss what moves data.
EQUAL_SHARE = 0.3
# Trials do not record all of a job's time, so it counts as done this near to its end.
UNRECORDED_SHARE, UNRECORDED_SECONDS = 0.1, 3
EXHAUSTED_SHARE = 0.9
SHORTEST_SECONDS = 1  # Of a slice.


@dataclass(frozen=True)
class Survey:
    workload: Workload
    shares: dict[str, float]  # The seconds of each kernel, by key.
    generator: int = 0  # The version of the compiler's code.


@dataclass
class Job:
    survey: Survey
    kernels: list[str]
    seconds: float  # Still to spend.

    def charge(self, allowed: float, taken: float, recorded: float) -> None:
        """For one slice. A tuner that ends early has nothing left to try, and one that records
        little has waited for its device."""
        if taken < EXHAUSTED_SHARE * allowed:
            self.seconds = 0
        else:
            self.seconds -= min(allowed, recorded * (1 + UNRECORDED_SHARE) + UNRECORDED_SECONDS)

    def leftover(self, timed: Container[str]) -> "Job | None":
        """However small its share, each kernel is checked and timed. This is a job for those that
        were not, unless it would only repeat this one."""
        untimed = [key for key in self.kernels if key not in timed]
        if 0 < len(untimed) < len(self.kernels):
            return Job(self.survey, untimed, SHORTEST_SECONDS * len(untimed))
        return None


def compile_kit(workload: Workload, out: Path, *flags: str) -> None:
    with TemporaryDirectory(prefix="tilewright-") as folder:
        model = workload.model(Path(folder))
        programs.run("compile", model, *workload.flags, *flags, "--no-weights", f"--output={out}")


def survey(workload: Workload, folder: Path) -> Survey:
    """A model has the same kernels on every target."""
    kit = folder / "survey.twp"
    compile_kit(workload, kit, "--target=generic-cpu", "--emit=opencl-c", "--db=none")
    found = programs.query("inspect", kit)
    work = {kernel["key"]: kernel["uses"] * kernel["flops"] + 1 for kernel in found["kernels"]}
    total = sum(work.values())
    return Survey(
        workload,
        {
            key: workload.seconds * (EQUAL_SHARE / len(work) + (1 - EQUAL_SHARE) * amount / total)
            for key, amount in work.items()
        },
        max((kernel["generator"] for kernel in found["targets"][0]["kernels"]), default=0),
    )


def bundles(shares: Mapping[str, float]) -> Iterator[list[str]]:
    bundle: list[str] = []
    for key in sorted(shares, key=shares.__getitem__, reverse=True):
        bundle.append(key)
        if sum(shares[k] for k in bundle) >= BUNDLE_SECONDS:
            yield bundle
            bundle = []
    if bundle:
        yield bundle


def plan_jobs(surveys: Sequence[Survey], spent: Mapping[str, float]) -> list[Job]:
    """`spent` has the recorded seconds of each kernel that the device has timed.

    A kernel of several workloads goes to the one that gives it the most time.
    """
    owners: dict[str, Survey] = {}
    for found in surveys:
        for key, seconds in found.shares.items():
            if key not in owners or seconds > owners[key].shares[key]:
                owners[key] = found
    jobs = []
    for found in surveys:
        for keys in bundles({k: s for k, s in found.shares.items() if owners[k] is found}):
            budget = sum(found.shares[key] for key in keys)
            left = budget - sum(spent.get(key, 0) for key in keys)
            untimed = [key for key in keys if key not in spent]
            if left > UNRECORDED_SHARE * budget + UNRECORDED_SECONDS:
                jobs.append(Job(found, keys, left))
            elif untimed:
                jobs.append(Job(found, untimed, sum(found.shares[key] for key in untimed)))
    return jobs
