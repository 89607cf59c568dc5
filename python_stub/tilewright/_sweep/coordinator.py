"""Hands out jobs in slices of time, and files the records that come back.

A slice carries all that it needs, so Dask can give a lost worker's to another.
"""

import json
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Any

from tilewright import _installation
from tilewright._errors import Error
from tilewright._sweep.jobs import SHORTEST_SECONDS, Job, Survey, compile_kit, plan_jobs
from tilewright._sweep.ledger import Ledger
from tilewright._sweep.messages import clock, say
from tilewright._sweep.sites import PROCESSOR, Site, Station
from tilewright._sweep.worker import Identity, Order, Outcome, carry_out

# The most that a lost worker can take with it.
SLICE_SECONDS = 120
# How long a sweep that is stopping waits for its slices, some of which may have no worker.
STOP_SECONDS = 30


@dataclass
class Backlog:
    """The work of one device model, which all its stations share."""

    identity: Identity
    jobs: deque[Job]
    kits: dict[int, Path] = field(default_factory=dict)  # By the id of a survey.


class Coordinator:
    def __init__(
        self, site: Site, surveys: Sequence[Survey], ledger: Ledger, candidates: int, folder: Path
    ) -> None:
        self.site, self.surveys, self.ledger, self.folder = site, surveys, ledger, folder
        # Beside the compiler a tuner searches all schedules, and needs no candidates.
        searches = site.is_local and _installation.locate("bin/tilewright-compiler").exists()
        self.kit_flags = [] if searches else [f"--candidates={candidates}"]
        self.backlogs: dict[Identity, Backlog] = {}
        self.ready: list[tuple[Station, Backlog]] = []
        self.probes: dict[Future[Any], Station] = {s.profile: s for s in site.stations}
        self.flying: dict[Future[Any], tuple[Station, Backlog, Job, float]] = {}
        self.failures: list[str] = []
        self.deadline: float | None = None  # Once it is stopping.

    def run(self, is_interrupted: Callable[[], bool]) -> None:
        for station in self.site.stations:
            if station.count_workers() == 0:
                say(f"Waiting for a worker with the resource {station.label}")
        while (self.probes or self.flying) and time.monotonic() < (self.deadline or inf):
            if is_interrupted() and not self.deadline:
                say("Stopping, and collecting what has been measured; Ctrl-C again gives that up")
                self.deadline = time.monotonic() + STOP_SECONDS
                self.site.stop.set()
                self.probes.clear()
            done, _ = wait([*self.probes, *self.flying], 0.5, FIRST_COMPLETED)
            for future in [f for f in self.probes if f in done]:
                self.open(self.probes.pop(future), is_interrupted)
            for future in done & self.flying.keys():
                self.collect(future)
            if not is_interrupted():
                self.dispatch()

    def fail(self, message: str) -> None:
        self.failures.append(message)
        say(f"warning: {message}")

    def open(self, station: Station, is_interrupted: Callable[[], bool]) -> None:
        """Makes all of a new device's kits now, as compiling would disturb its timing later."""
        try:
            profile = station.profile.result()
        except Exception as error:  # A worker can raise anything.
            self.fail(f"{station.label}: {error}")
            return
        identity = Identity.of(profile)
        if identity not in self.backlogs:
            jobs = plan_jobs(self.surveys, self.ledger.spent(identity))
            say(f"{station.label} is {identity}: {clock(sum(j.seconds for j in jobs))} of work")
            backlog = self.backlogs[identity] = Backlog(identity, deque())
            target = self.folder / f"device-{len(self.backlogs)}.json"
            target.write_text(json.dumps(profile))
            for job in jobs:
                if not is_interrupted() and self.make_kit(backlog, job.survey, target):
                    backlog.jobs.append(job)
        self.ready.append((station, self.backlogs[identity]))

    def make_kit(self, backlog: Backlog, survey: Survey, target: Path) -> bool:
        if id(survey) not in backlog.kits:
            kit = backlog.kits[id(survey)] = target.with_suffix(f".{len(backlog.kits)}.twp")
            flags = [f"--target={target}", "--db=none", *self.kit_flags]
            try:
                compile_kit(survey.workload, kit, *flags)
            except Error as error:
                self.fail(f"{survey.workload.name} on {backlog.identity.name}: {error}")
        return backlog.kits[id(survey)].exists()

    def has_room(self, station: Station) -> bool:
        """Orders are made late, so that they carry the newest records."""
        queues = [other.queue for other, *_ in self.flying.values()]
        if self.site.is_local and PROCESSOR in [station.queue, *queues]:
            return not queues
        return queues.count(station.queue) < max(station.count_workers(), 1)

    def dispatch(self) -> None:
        for station, backlog in sorted(self.ready, key=lambda pair: pair[0].queue == PROCESSOR):
            while backlog.jobs and self.has_room(station):
                job = backlog.jobs.popleft()
                try:
                    self.send(station, backlog, job)
                except Error as error:
                    self.fail(f"{job.survey.workload.name} on {station.label}: {error}")

    def send(self, station: Station, backlog: Backlog, job: Job) -> None:
        seconds = max(job.seconds / max(round(job.seconds / SLICE_SECONDS), 1), SHORTEST_SECONDS)
        order = Order(
            job.survey.workload.name,
            backlog.kits[id(job.survey)].read_bytes(),
            job.kernels,
            seconds,
            self.ledger.extract(backlog.identity, job.survey.shares, job.kernels),
            station.selector,
            backlog.identity,
            self.site.stop,
        )
        self.flying[station.executor.submit(carry_out, order)] = station, backlog, job, seconds

    def collect(self, future: Future[Outcome]) -> None:
        station, backlog, job, seconds = self.flying.pop(future)
        title = f"{job.survey.workload.name} on {station.label}"
        try:
            outcome = future.result()
        except Exception as error:  # Also Dask's own, for an order that has killed several workers.
            self.fail(f"{title}: {str(error) or type(error).__name__}")
            return
        try:
            before = self.ledger.spent(backlog.identity)
            if outcome.records:
                self.ledger.add(outcome.records)
            timed = self.ledger.spent(backlog.identity)
        except Error as error:
            self.fail(f"{error}; then import {self.ledger.set_aside(outcome.records)}")
            return
        if self.deadline:
            return
        recorded = sum(timed.get(key, 0) - before.get(key, 0) for key in job.kernels)
        job.charge(seconds, outcome.seconds, recorded)
        if outcome.failure:
            self.fail(f"{title}: {outcome.failure}")
        if job.seconds >= SHORTEST_SECONDS and not outcome.failure:
            backlog.jobs.append(job)
        elif leftover := job.leftover(timed):
            backlog.jobs.append(leftover)
        elif timed.keys().isdisjoint(job.kernels) and not outcome.failure:
            self.fail(f"{title}: {len(job.kernels)} kernels got no turn on the device")
        waiting = [j for b in self.backlogs.values() for j in b.jobs]
        left = sum(j.seconds for j in [*waiting, *(entry[2] for entry in self.flying.values())])
        say(f"{title}: {len(job.kernels)} kernels in {clock(outcome.seconds)}; {clock(left)} to go")
