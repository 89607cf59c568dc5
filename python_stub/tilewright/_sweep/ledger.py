"""The sweep's database, which only the coordinator opens."""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from tilewright._errors import UsageError
from tilewright._sweep import programs
from tilewright._sweep.messages import say
from tilewright._sweep.worker import Identity

LESSONS = 8
# SQLite writes and removes files that have a database's name with these endings.
SQLITE_ENDINGS = ("", "-journal", "-shm", "-wal")
NO_RECORDS = b'{"record": "tilewright", "version": 1}\n{"record": "end"}\n'

# What `db list` says of each device's kernels, by key.
Listing = dict[Identity, dict[str, dict[str, Any]]]


def _import_nothing(scratch: Path, *flags: str) -> None:
    empty = scratch / "empty.jsonl"
    empty.write_bytes(NO_RECORDS)
    programs.run("db", "import", empty, *flags, on_message=say)


def default_database(scratch: Path, *, dry_run: bool) -> Path:
    """On a network, a first write moves the default to a file of this machine's own."""
    if not dry_run:
        _import_nothing(scratch)
    return Path(programs.query("db", "list")["path"])


def check_apart(database: Path, sources: Iterable[Path]) -> None:
    """Refuses a database that would replace one of `sources`, by whatever path or link."""
    written = [Path(f"{os.path.realpath(database)}{ending}") for ending in SQLITE_ENDINGS]
    for source in sources:
        if any(path.exists() and path.samefile(source) for path in written):
            raise UsageError(
                f"the database {database} would replace {source}, which the sweep reads; "
                "name another with --db FILE"
            )


def check_writable(database: Path, scratch: Path) -> None:
    """Hours of tuning must not end at a file that cannot be written."""
    _import_nothing(scratch, f"--db={database}")


class Ledger:
    def __init__(self, path: Path, scratch: Path, generator: int) -> None:
        self.path, self.generator = path, generator
        self.flag = f"--db={self.path}"
        self._file = scratch / "records.jsonl"
        self._listing: Listing | None = None

    def listing(self) -> Listing:
        if self._listing is None:
            found = programs.query("db", "list", self.flag) if self.path.exists() else {}
            self._listing = {
                Identity.of(d): {kernel["key"]: kernel for kernel in d["kernels"]}
                for d in found.get("devices", [])
            }
        return self._listing

    def spent(self, device: Identity) -> dict[str, float]:
        """The recorded seconds of tuning of each kernel that the device has tried. Those of an
        older generator do not count, as the runtime passes over its code."""
        return {
            key: kernel["generator_tuning_s"]
            for key, kernel in self.listing().get(device, {}).items()
            if kernel["generator"] >= self.generator
        }

    def add(self, records: bytes) -> None:
        self._file.write_bytes(records)
        programs.run("db", "import", self._file, self.flag)
        self._listing = None

    def set_aside(self, records: bytes) -> Path:
        """Saves records that could not be added, beside the database."""
        with NamedTemporaryFile(
            dir=self.path.parent, prefix="sweep-", suffix=".jsonl", delete=False
        ) as file:
            file.write(records)
        return Path(file.name)

    def extract(self, device: Identity, model: Iterable[str], tuned: Iterable[str]) -> list[bytes]:
        """The device's records of a model's kernels, and of a few others for the cost model to
        learn from. For the `tuned` kernels that are new to it, other devices' to borrow from."""
        own = self.listing().get(device, {})
        lessons = sorted(own, key=lambda key: own[key]["tuning_s"], reverse=True)[:LESSONS]
        anywhere = {key for kernels in self.listing().values() for key in kernels}
        selections = [
            (own.keys() & {*model, *lessons}, [f"--device={device.name}"]),
            (anywhere.intersection(tuned) - own.keys(), []),
        ]
        return [self._export(keys, flags) for keys, flags in selections if keys]

    def _export(self, keys: Iterable[str], flags: list[str]) -> bytes:
        kernels = [f"--kernel={key}" for key in keys]
        programs.run("db", "export", self.flag, *kernels, *flags, f"--output={self._file}")
        return self._file.read_bytes()
