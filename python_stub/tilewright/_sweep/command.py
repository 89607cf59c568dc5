"""Tunes the models and shapes of a plan on many devices, into one database."""

import argparse
import signal
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import NoReturn

from tilewright._errors import DeviceError, Error, UsageError
from tilewright._sweep.coordinator import Coordinator
from tilewright._sweep.jobs import Survey, plan_jobs, survey
from tilewright._sweep.ledger import Ledger, check_apart, check_writable, default_database
from tilewright._sweep.messages import clock, printable, say
from tilewright._sweep.plan import read_plan
from tilewright._sweep.sites import PROCESSOR, Site, dask_site, local_site, scheduler_address
from tilewright._sweep.worker import Identity

# How long a dry run waits for busy workers to say what their devices are.
PROBE_SECONDS = 15


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see 'tilewright sweep --help'")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = Parser(prog="tilewright sweep", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("plan", type=Path, metavar="PLAN.toml")
    add("--db", type=Path, metavar="FILE", help="the tuning database, in place of the plan's")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")
    add("--insecure", action="store_true", help="allow a remote scheduler without TLS")
    add("--dry-run", action="store_true", help="print the work and its expected time")
    return parser.parse_args(arguments)


def print_work(site: Site, surveys: Sequence[Survey], ledger: Ledger) -> None:
    wait([station.profile for station in site.stations if station.count_workers()], PROBE_SECONDS)
    groups: dict[Identity | str, dict[str, int]] = {}
    for station in site.stations:
        known = Identity.of(station.profile.result()) if station.profile.done() else station.label
        groups.setdefault(known, {})[station.queue] = max(station.count_workers(), 1)
    load: Counter[str] = Counter()
    for device, queues in groups.items():
        jobs = plan_jobs(surveys, {} if isinstance(device, str) else ledger.spent(device))
        total = sum(job.seconds for job in jobs)
        title = f"{device} (no worker has answered)" if isinstance(device, str) else device
        kernels = sum(len(job.kernels) for job in jobs)
        print(printable(f"{title}: {kernels} kernels, {clock(total)}"))
        for found in surveys:
            own = [job for job in jobs if job.survey is found]
            share = f"{sum(len(job.kernels) for job in own)} of {len(found.shares)} kernels"
            seconds = sum(job.seconds for job in own)
            print(printable(f"  {found.workload.name}: {share}, {clock(seconds)}"))
        # A job has one worker at a time.
        span = max([total / sum(queues.values()), *(job.seconds for job in jobs)])
        load.update(dict.fromkeys(queues, round(span)))
    expected = load.pop(PROCESSOR, 0) + max(load.values(), default=0)
    print(f"Expected time: {clock(expected)}, besides compiling")


@contextmanager
def catching_interrupt() -> Iterator[Event]:
    """The first Ctrl-C or request to end sets the event, and a second has its usual effect."""
    caught = Event()
    previous = {n: signal.getsignal(n) for n in [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]}
    if previous[signal.SIGHUP] == signal.SIG_IGN:  # As under nohup.
        del previous[signal.SIGHUP]

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def catch(*_: object) -> None:
        caught.set()
        restore()

    for number in previous:
        signal.signal(number, catch)
    try:
        yield caught
    finally:
        restore()


def sweep(options: argparse.Namespace) -> None:
    plan = read_plan(options.plan)
    if str(options.db) == "none":
        raise UsageError("a sweep needs a database to keep its results in; name one with --db FILE")
    address = options.scheduler
    if address is not None:
        address = scheduler_address(address, insecure=options.insecure)
    with ExitStack() as lifetime:
        folder = Path(lifetime.enter_context(TemporaryDirectory(prefix="tilewright-")))
        named = options.db or plan.database
        database = named or default_database(folder, dry_run=options.dry_run)
        check_apart(database, plan.sources)
        if named and not options.dry_run:
            check_writable(database, folder)
        if address:
            site = dask_site(address, plan.devices, lifetime)
        else:
            site = local_site(plan.devices, lifetime)
        say(f"Finding the kernels of {len(plan.workloads)} models and shapes")
        surveys = [survey(workload, folder) for workload in plan.workloads]
        ledger = Ledger(database, folder, max(found.generator for found in surveys))
        if options.dry_run:
            print_work(site, surveys, ledger)
            return
        coordinator = Coordinator(site, surveys, ledger, plan.candidates, folder)
        try:
            with catching_interrupt() as interrupted:
                coordinator.run(interrupted.is_set)
        except Exception as error:  # Dask has many kinds for a scheduler that is gone.
            if site.is_local:
                raise
            raise Error(
                f"the sweep on {address} broke off ({error}); run it again to go on"
            ) from None
    if failures := coordinator.failures:
        raise DeviceError(
            f"{failures[0]}"
            + (f" (and {len(failures) - 1} more failures)" if failures[1:] else "")
            + f"; the other results are in {ledger.path}"
        )
    ending = "Interrupted" if interrupted.is_set() else "Complete"
    print(printable(f"{ending}: the results are in {ledger.path}"))


def main(arguments: Sequence[str]) -> int:
    """Returns the exit status."""
    try:
        sweep(parse(arguments))
    except (Error, OSError, MemoryError) as error:
        say(f"error: {error}")
        return 2 if isinstance(error, UsageError) else 3 if isinstance(error, DeviceError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
