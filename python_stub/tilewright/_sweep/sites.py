"""Where orders run: on this machine's devices, or on the workers of a Dask scheduler."""

import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from tilewright._errors import DeviceError, Error, UsageError
from tilewright._sweep import programs
from tilewright._sweep.worker import Flag, describe_device

CONNECT_SECONDS = 20
# The queue of the drivers that run on this machine's cores, which other tuners use too.
PROCESSOR = "processor"


@dataclass(frozen=True)
class Station:
    """A device here, or all the workers that have one resource."""

    label: str
    selector: str | None
    executor: Executor
    profile: Future[dict[str, Any]]
    queue: str  # Stations that cannot work at the same time share one.
    count_workers: Callable[[], int]


@dataclass(frozen=True)
class Site:
    stations: list[Station]
    stop: Flag
    is_local: bool


def usual_devices() -> list[str]:
    """Every GPU, or else the default device."""
    found = programs.query("devices")
    chosen = [d for d in found if d["kind"] == "gpu"] or [d for d in found if d["default"]]
    if not chosen:
        raise DeviceError("there is no default device; name some in the plan's 'devices'")
    return [device["address"] for device in chosen]


def local_site(selectors: list[str], lifetime: ExitStack) -> Site:
    profiles = {selector: describe_device(selector) for selector in selectors or usual_devices()}
    # One GPU may appear under two APIs, with nothing to show that it is the same.
    gpus_differ = len({p["api"] for p in profiles.values() if p["kind"] != "cpu"}) == 1
    executor = lifetime.enter_context(ThreadPoolExecutor(len(profiles)))
    stations = []
    for selector, found in profiles.items():
        queue = PROCESSOR if found["kind"] == "cpu" else selector if gpus_differ else "GPUs"
        profile: Future[dict[str, Any]] = Future()
        profile.set_result(found)
        stations.append(Station(selector, selector, executor, profile, queue, lambda: 1))
    stop = threading.Event()
    lifetime.callback(stop.set)
    return Site(stations, stop, is_local=True)


def dask_site(address: str, resources: list[str], lifetime: ExitStack) -> Site:
    try:
        import distributed
    except ImportError:
        raise Error("--scheduler needs Dask; run: pip install distributed") from None
    if not resources:
        raise UsageError("with --scheduler, the plan's 'devices' must name the workers' resources")
    try:
        client = lifetime.enter_context(distributed.Client(address, timeout=CONNECT_SECONDS))
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise Error(f"cannot reach a Dask scheduler at {address} ({error})") from None

    def count_workers(resource: str) -> int:
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        return sum(resource in worker["resources"] for worker in workers)

    def probe() -> dict[str, Any]:
        """A local function travels whole. One that is sent by name would kill a worker that
        cannot import it, and the sweep would wait for another."""
        try:
            from tilewright._sweep import worker
        except ImportError as error:
            raise OSError(f"a worker lacks tilewright's Python package ({error})") from None
        return worker.describe_device(None)

    stations = []
    for name in resources:
        executor = client.get_executor(resources={name: 1}, pure=False)
        profile = executor.submit(probe)
        stations.append(Station(name, None, executor, profile, name, partial(count_workers, name)))
    stop = distributed.Event(f"tilewright-stop-{uuid.uuid4()}", client)
    return Site(stations, stop, is_local=False)
