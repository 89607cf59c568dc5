"""Keeps compiled packages on disk. Whatever is wrong with an entry only costs compiling again."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from tilewright import _installation
from tilewright._errors import Error
from tilewright._model import Model

CAPACITY_BYTES = 4 << 30


def folder(kind: str) -> Path:
    chosen = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (chosen if chosen.is_absolute() else Path.home() / ".cache") / "tilewright" / kind


def entry_for(kind: str, *identity: object) -> Path:
    """The package's path, for this build of Tilewright. Its notes lie beside it."""
    makers = [_installation.locate("bin/tilewright-compiler"), *Path(__file__).parent.rglob("*.py")]
    builds = sorted(path.stat().st_mtime_ns for path in makers if path.exists())
    text = repr((builds, os.environ.get("TILEWRIGHT_DEVICE"), identity))
    return folder(kind) / f"{hashlib.sha256(text.encode()).hexdigest()}.twp"


def mark_used(entry: Path) -> None:
    with suppress(OSError):
        os.utime(entry)


def read_notes(entry: Path) -> Any:
    """Raises OSError or ValueError if there are none."""
    mark_used(entry)
    return json.loads(entry.with_suffix(".json").read_text())


def store(entry: Path, model: Model, notes: Any = None) -> None:
    """Drops the entries of its kind that were used longest ago, beyond the capacity."""
    with suppress(OSError, Error):
        entry.parent.mkdir(parents=True, exist_ok=True)
        if notes is not None:
            entry.with_suffix(".json").write_text(json.dumps(notes))
        model.save(entry)
        total = 0
        for path in sorted(entry.parent.glob("*.twp"), key=lambda p: -p.stat().st_mtime):
            total += path.stat().st_size
            if total > CAPACITY_BYTES:
                path.unlink()
                path.with_suffix(".json").unlink(missing_ok=True)
