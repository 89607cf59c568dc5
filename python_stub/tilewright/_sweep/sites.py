"""Where orders run: on this machine's devices, or on the workers of a Dask scheduler."""

import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_address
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


def is_loopback(host: str) -> bool:
    """No name is looked up, as Dask's own look-up might get another answer."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def scheduler_address(given: str, *, insecure: bool) -> str:
    """Spells out the scheme that Dask would use, and refuses to cross a network without TLS."""
    try:
        from distributed.comm import parse_address, parse_host_port
    except ImportError:
        raise Error("--scheduler needs Dask; run: pip install distributed") from None
    scheme, place = parse_address(given)
    try:
        host, _ = parse_host_port(place)
    except ValueError:
        raise UsageError(
            f"--scheduler: expected an address such as tls://head:8786 or [::1]:8786, "
            f"but found '{given}'"
        ) from None
    if not (scheme == "tls" or is_loopback(host) or insecure):
        raise UsageError(
            f"a sweep sends and receives code, but {scheme}://{place} is neither a tls:// nor a "
            f"loopback address; set up Dask's TLS and name tls://{place}, or pass --insecure if "
            "you trust everyone on that network"
        )
    return f"{scheme}://{place}"


def dask_site(address: str, resources: list[str], lifetime: ExitStack) -> Site:
    """`address` is from scheduler_address()."""
    import distributed

    if not resources:
        raise UsageError("with --scheduler, the plan's 'devices' must name the workers' resources")
    try:
        # Only the scheduler's address has been checked, so results come through it too.
        client = distributed.Client(address, timeout=CONNECT_SECONDS, direct_to_workers=False)
        lifetime.enter_context(client)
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
