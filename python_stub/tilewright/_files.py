"""Files that an object goes back to later, and that others may replace meanwhile."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from tilewright._errors import InputError

StrPath = str | os.PathLike[str]


class WatchedFile:
    def __init__(self, path: StrPath) -> None:
        self._path = Path(path).absolute()
        self._first = self._identify()

    def _identify(self) -> tuple[int, int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def check(self) -> Path:
        """Returns the path, unless it now holds something else."""
        if self._identify() != self._first:
            raise InputError(
                f"{self._path}: the file has changed since it was opened; open it again"
            )
        return self._path


def copy_whole(source: Path, destination: StrPath) -> None:
    # Not in a temporary folder, whose private permissions the copy would keep on Windows.
    partial = Path(destination).absolute().parent / f".tilewright-{uuid4().hex}"
    try:
        shutil.copyfile(source, partial).replace(destination)
    except OSError as error:
        reason = f"cannot write the file ({error.strerror})"
        raise InputError(f"{os.fspath(destination)}: {reason}") from None
    finally:
        with suppress(OSError):
            partial.unlink()
