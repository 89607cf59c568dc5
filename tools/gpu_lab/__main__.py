"""Proves a device: checks its answers, and times whole models against PyTorch.

Each run is one part, which goes on where the last one ended. The exit status is 75 while parts
remain, and then 0, or 1 if a job failed.
"""

import argparse
import fcntl
import os
import signal
import sys
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path

from gpu_lab import plan, trials
from gpu_lab.kit import Facts, JobError, Kit
from gpu_lab.part import Part, TimeIsUpError
from gpu_lab.report import SOFTWARE, Report

# Kept from each part, to write the trials out.
CLOSING_SECONDS = 20
DRIVER_VARIABLES = {
    "vulkan": "VK_DRIVER_FILES, and NVIDIA's also with __EGL_VENDOR_LIBRARY_FILENAMES",
    "opencl": "OCL_ICD_VENDORS or OCL_ICD_FILENAMES",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/lab",
        description=__doc__,
        epilog="First make the kit with 'tools/lab pack'. 'tools/lab rehearse' packs it, and runs"
        " every part on PoCL and lavapipe.",
    )
    add = parser.add_argument
    add("--kit", type=Path, required=True, help=argparse.SUPPRESS)
    add("--results", type=Path, default=Path("lab-results"), metavar="DIR", help="for the report")
    add("--work", type=Path, default=Path("lab-work"), metavar="DIR", help="for several GB more")
    add("--minutes", type=float, default=8, help="the length of a part, or inf (default: 8)")
    add(
        "--device",
        action="append",
        metavar="D",
        help="an address such as vulkan:0; may be repeated (default: each API's first GPU)",
    )
    add("--models", nargs="+", help=f"timm architectures, or of {' '.join(plan.MODELS)} (default)")
    add("--batches", nargs="+", type=int, metavar="N", help="(default: 1 32, and on a CPU 1)")
    add("--precisions", nargs="+", choices=plan.PRECISIONS, help="of the networks (default: all)")
    add("--budget", type=float, metavar="SECONDS", help="to tune each package (default: 30)")
    add("--rounds", type=int, metavar="N", help="turns of each contender (default: 3)")
    add("--small", action="store_true", help="a sample of the cases, and two tiny models")
    add("--only", nargs="+", default=["*"], metavar="GLOB", help="jobs' names, such as '*/race/*'")
    add("--retry", action="store_true", help="run again the jobs that have failed")
    options = parser.parse_args()
    if options.rounds is not None and options.rounds < 2:
        parser.error("--rounds must be at least 2, to give a spread")
    if not all(x > 0 for x in [options.minutes, options.budget or 1, *(options.batches or [])]):
        parser.error("--minutes, --budget and --batches must be above 0")
    if not (options.kit / "lab").exists():
        parser.error(f"{options.kit} holds no kit; make it with 'tools/lab pack', and bring it")
    if missing := [package for package in SOFTWARE if not find_spec(package)]:
        parser.error(f"{sys.executable} lacks {', '.join(missing)}")
    return options


def choose_devices(kit: Kit, addresses: list[str] | None) -> list[Facts]:
    devices = {device["address"]: device for device in kit.query("devices")}
    offered = "; ".join(f"{address}, {device['name']}" for address, device in devices.items())
    if unknown := [address for address in addresses or [] if address not in devices]:
        raise JobError(f"there is no device {unknown[0]}; there are: {offered}")
    gpus = [device for device in devices.values() if device["kind"] == "gpu"]
    if addresses:
        return [devices[address] for address in dict.fromkeys(addresses)]
    chosen = []
    for api, variables in DRIVER_VARIABLES.items():
        chosen += (first := [device for device in gpus if device["api"] == api][:1])
        if not first:
            print(f"warning: {api} offers no GPU; name its driver with {variables}", flush=True)
    if not chosen:
        raise JobError(f"no GPU was found; choose another --device from: {offered}")
    return chosen


def matching(jobs: Sequence[plan.Job], globs: list[str]) -> list[plan.Job]:
    """Those whose names match; and in the place of any other, those of its needs that do."""
    found = []
    for job in jobs:
        is_wanted = any(fnmatchcase(job.name, glob) for glob in globs)
        found += [job] if is_wanted else matching(job.needs, globs)
    return list({job.name: job for job in found}.values())


def run_part(kit: Kit, options: argparse.Namespace, deadline: float) -> int:
    kit.unpack()
    kit.lend_loaders()
    devices = choose_devices(kit, options.device)
    settings = plan.Settings(
        is_small=options.small,
        models=options.models or (plan.SMALL_MODELS if options.small else plan.MODELS),
        batches=options.batches,
        precisions=options.precisions or plan.PRECISIONS,
        tuning_seconds=options.budget or (1 if options.small else 30),
        rounds=options.rounds or (2 if options.small else 3),
    )
    stages = [matching(stage, options.only) for stage in plan.stages(kit, devices, settings)]
    if not any(stages):
        raise JobError(f"no job's name matches {' or '.join(options.only)}")
    file, export = options.results / "report.json", options.results / "trials.jsonl.xz"
    report = Report(file, devices)
    chosen = {each.name for stage in stages for job in stage for each in job.with_needs()}
    for name in chosen.intersection(report.failures() if options.retry else []):
        del report.results[name]
    report.expect([job.name for stage in stages for job in stage])
    trials.restore(kit, export)
    try:
        part = Part(kit, report, deadline)
        for stage in stages:
            part.run(stage)
    except TimeIsUpError:
        pass
    finally:
        trials.save(kit, export)
    print(*report.summary(), f"\nThe report and the trials are in {options.results}.", sep="\n")
    if report.remaining:
        print(f"{len(report.remaining)} jobs remain. Run this again for the next part.")
        return os.EX_TEMPFAIL
    print(f"The lab has ended, and {len(report.failures()) or 'no'} jobs failed.")
    return 1 if report.failures() else 0


def main() -> None:
    start, options = time.monotonic(), parse_arguments()
    seconds = 60 * options.minutes
    os.environ |= {"HF_HUB_OFFLINE": "1", "ORT_DISABLE_TELEMETRY": "1"}
    # As with Ctrl-C, the jobs are then killed and the trials saved.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    kit = Kit(options.kit.resolve(), options.work.resolve())
    try:
        options.results.mkdir(parents=True, exist_ok=True)
        kit.work.mkdir(parents=True, exist_ok=True)
        with (kit.work / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            sys.exit(run_part(kit, options, start + seconds - min(CLOSING_SECONDS, seconds / 8)))
    except BlockingIOError:
        sys.exit(f"error: another part is still running in {kit.work}")
    except (JobError, OSError) as error:
        sys.exit(f"error: {str(error).removeprefix('error: ')}")
    except KeyboardInterrupt:
        sys.exit("error: interrupted; run this again to go on")


if __name__ == "__main__":
    main()
