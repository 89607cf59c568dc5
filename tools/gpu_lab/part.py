"""Runs jobs until they are done or the time of one part is up."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from gpu_lab.kit import Facts, Kit
from gpu_lab.plan import Job
from gpu_lab.report import Report

# A job that is not timed may use a few cores, and a few GB of memory.
WIDTH = max(2, min(12, len(os.sched_getaffinity(0)) * 3 // 4))
LOG_CHARACTERS = 1500
DRIVER_CACHES = ["POCL_CACHE_DIR", "MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH"]


class TimeIsUpError(Exception):
    pass


class Attempt:
    """A job in a process group of its own."""

    def __init__(self, kit: Kit, job: Job) -> None:
        self.job, self.start = job, time.monotonic()
        self._scratch = TemporaryDirectory(dir=kit.work)
        self._result, self._log = (Path(self._scratch.name, name) for name in ("result", "log"))
        order = {
            "function": job.function,
            "arguments": job.arguments | ({"product": str(job.product)} if job.product else {}),
            "kit": str(kit.folder),
            "work": str(kit.work),
            "result": str(self._result),
        }
        # A job that is killed would leave a marker in the user's cache, as if a driver had crashed.
        folders = {"TMPDIR": self._scratch.name, "XDG_CACHE_HOME": self._scratch.name}
        caches = dict.fromkeys(DRIVER_CACHES, str(kit.work / "drivers"))
        (kit.work / "drivers").mkdir(exist_ok=True)
        # Tuners take turns by the files in this folder.
        (kit.work / "locks").mkdir(exist_ok=True)
        Path(self._scratch.name, "tilewright").mkdir()
        Path(self._scratch.name, "tilewright/locks").symlink_to(kit.work / "locks")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "gpu_lab.job", json.dumps(order)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=caches | os.environ | folders,
                start_new_session=True,
            )

    def find_overrun(self, last_end: float | None, is_late: bool) -> str | None:
        """`last_end` is when a job of this part last ended. A timed one may have waited for it."""
        since = max(self.start, last_end or 0) if self.job.is_timed else self.start
        if time.monotonic() - since > self.job.seconds_allowed:
            return f"it gave no result in {self.job.seconds_allowed:.0f} s"
        # One that has had a whole part would do no better in the next.
        if is_late and last_end is None:
            return "it outlasted a part; give more --minutes, and --retry"
        return None

    def end(self) -> Facts:
        """Kills what is left of it, and returns its result."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        status = self.process.wait()
        with self._scratch:
            if status == 0:
                result: Facts = json.loads(self._result.read_text())
            else:
                log = self._log.read_text(errors="replace")[-LOG_CHARACTERS:]
                result = {"faults": [f"the job ended with status {status}: {log.strip()}"]}
        return {"seconds": round(time.monotonic() - self.start, 1), "faults": []} | result


class Part:
    def __init__(self, kit: Kit, report: Report, deadline: float) -> None:
        self._kit, self._report, self._deadline = kit, report, deadline
        self._last_end: float | None = None

    def is_done(self, job: Job) -> bool:
        if job.name not in self._report.results:
            return False
        return self._report.has_failed(job.name) or not job.product or job.product.exists()

    def run(self, jobs: Sequence[Job]) -> None:
        """Raises TimeIsUpError if some are left for the next part."""
        waiting = list({job.name: job for job in jobs if not self.is_done(job)}.values())
        if needs := [need for job in waiting for need in job.needs]:
            self.run(sorted(needs, key=lambda need: need.is_timed))
        # Some were the needs of others.
        waiting = [job for job in waiting if not self.is_done(job)]
        for company, group in groupby(waiting, lambda job: job.company):
            self._run_at_once(list(group), WIDTH if company else 1)

    def _record(self, job: Job, result: Facts) -> None:
        self._report.add(job.name, result | {"build": self._kit.build})
        self._last_end = time.monotonic()

    def _start(self, job: Job) -> list[Attempt]:
        failed = [need.name for need in job.needs if self._report.has_failed(need.name)]
        if failed and not job.is_tolerant:
            self._record(job, {"seconds": 0, "faults": [f"not run, as {failed[0]} failed"]})
        elif job.product and job.product.exists() and not job.is_timed:
            self._record(job, {"seconds": 0, "faults": []})
        else:
            return [Attempt(self._kit, job)]
        return []

    def _run_at_once(self, waiting: list[Job], width: int) -> None:
        running: list[Attempt] = []
        try:
            while waiting or running:
                while waiting and len(running) < width:
                    running += self._start(waiting.pop(0))
                time.sleep(0.05)
                is_late = time.monotonic() > self._deadline
                for attempt in list(running):
                    has_ended = attempt.process.poll() is not None
                    overrun = None if has_ended else attempt.find_overrun(self._last_end, is_late)
                    if has_ended or overrun:
                        running.remove(attempt)
                        verdict = {"faults": [overrun]} if overrun else {}
                        self._record(attempt.job, attempt.end() | verdict)
                if is_late and (waiting or running):
                    raise TimeIsUpError
        finally:
            for attempt in running:
                attempt.end()
