"""What runs beside a device. It needs no compiler, and shares no file with the coordinator."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Protocol

from tilewright._errors import DeviceError, Error
from tilewright._sweep import programs


class Identity(NamedTuple):
    """A device model under one driver, as the database tells them apart."""

    name: str
    api: str
    driver: str
    vendor: str
    hardware_id: str
    compute_units: int

    @staticmethod
    def of(description: Mapping[str, Any]) -> "Identity":
        return Identity(*(description[field] for field in Identity._fields))

    def __str__(self) -> str:
        return f"{self.name} ({self.api}, {self.compute_units} units, driver {self.driver})"


class Flag(Protocol):
    """An event of threading's or of Dask's."""

    def is_set(self) -> bool: ...
    def set(self) -> Any: ...


@dataclass(frozen=True)
class Order:
    name: str  # Of the workload.
    kit: bytes
    kernels: list[str]
    seconds: float
    records: list[bytes]  # What is known of the kit's kernels, as JSON Lines.
    selector: str | None  # None is the worker's own device.
    identity: Identity
    stop: Flag


@dataclass(frozen=True)
class Outcome:
    records: bytes
    seconds: float
    failure: str | None


def device_flags(selector: str | None) -> list[str]:
    return [] if selector is None else [f"--device={selector}"]


def describe_device(selector: str | None) -> dict[str, Any]:
    """The profile that `compile --target` takes."""
    with TemporaryDirectory(prefix="tilewright-") as folder:
        path = Path(folder) / "profile.json"
        programs.run("devices", f"--save-profile={path}", *device_flags(selector))
        return dict(json.loads(path.read_bytes()))


def carry_out(order: Order) -> Outcome:
    if order.stop.is_set():
        return Outcome(b"", 0, None)
    if (found := Identity.of(describe_device(order.selector))) != order.identity:
        raise DeviceError(f"a worker has {found} instead; give each kind a resource of its own")
    with TemporaryDirectory(prefix="tilewright-") as name:
        folder = Path(name)
        database, records = folder / "tuning.db", folder / "records.jsonl"
        # The database knows a model by the name of its file.
        kit = folder / (re.sub(r"[^\w .+-]", "_", order.name)[:60] + ".twp")
        kit.write_bytes(order.kit)
        for known in order.records:
            records.write_bytes(known)
            programs.run("db", "import", records, f"--db={database}")
        flags = [f"--db={database}", f"--budget={order.seconds}s", *device_flags(order.selector)]
        flags += [f"--kernel={key}" for key in order.kernels]
        start, failure = time.monotonic(), None
        try:
            programs.run("tune", kit, *flags, should_stop=order.stop.is_set)
        except Error as error:
            failure = str(error).removeprefix(f"{kit}: ")
        seconds = time.monotonic() - start
        if not database.exists():
            return Outcome(b"", seconds, failure)
        programs.run("db", "export", f"--db={database}", f"--output={records}")
        return Outcome(records.read_bytes(), seconds, failure)
