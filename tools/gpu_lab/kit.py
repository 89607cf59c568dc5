"""A packed kit, and the folder that it is unpacked into. All in that folder can be made again."""

import ctypes
import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import ZipFile

Facts = dict[str, Any]


class JobError(Exception):
    """A job has found a fault, or cannot go on."""


@contextmanager
def noting(faults: list[str], subject: str) -> Iterator[None]:
    """Lets a job go on with its other work. The benchmark's modules fail by exiting."""
    try:
        yield
    except (Exception, SystemExit) as error:
        faults.append(f"{subject}: {error}")


@dataclass(frozen=True)
class Kit:
    folder: Path
    work: Path
    warnings: list[str] = field(default_factory=list)  # The command's, so far.

    @property
    def wheel(self) -> Path:
        return next(self.folder.glob("*.whl"))

    @cached_property
    def build(self) -> str:
        """Tells one kit's programs and cases from another's."""
        contents = self.wheel.read_bytes() + (self.folder / "cases.zip").read_bytes()
        return hashlib.sha256(contents).hexdigest()[:12]

    @property
    def own(self) -> Path:
        """For what depends on the build."""
        return self.work / self.build

    @property
    def tree(self) -> Path:
        return self.own / "tilewright/_tree"

    @property
    def cases(self) -> Path:
        return self.own / "cases"

    @cached_property
    def _machine_lock(self) -> int:
        """Never closed, so that it is held for as long as the process takes to end."""
        return os.open(self.work / "machine", os.O_CREAT | os.O_RDWR)

    def use_machine(self, *, alone: bool) -> None:
        """Waits until no other job is alone on the machine or, to be so, until none is at work."""
        fcntl.flock(self._machine_lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)

    def unpack(self) -> None:
        if self.own.exists():
            return
        draft = self.work / "unpacking"
        shutil.rmtree(draft, ignore_errors=True)
        with ZipFile(self.wheel) as wheel, ZipFile(self.folder / "cases.zip") as cases:
            wheel.extractall(draft)
            cases.extractall(draft / "cases")
        for program in draft.glob("tilewright/_tree/bin/*"):
            program.chmod(0o755)
        draft.rename(self.own)

    def lend_loaders(self) -> None:
        """Gives child processes those of the drivers' loaders that the system lacks."""
        lent = self.work / "loaders"
        shutil.rmtree(lent, ignore_errors=True)
        lent.mkdir()
        for library in (self.folder / "loaders").iterdir():
            try:
                ctypes.CDLL(library.name)
            except OSError:
                (lent / library.name).symlink_to(library)
        paths = [os.environ.get("LD_LIBRARY_PATH"), str(lent)]
        os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, paths))

    def tilewright(self, *arguments: object, folder: Path | None = None) -> str:
        """Returns the command's output. Its failure is a JobError."""
        command = [str(word) for word in (self.tree / "bin/tilewright", *arguments)]
        done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
        if done.returncode != 0:
            raise JobError(done.stderr.strip() or f"{arguments[0]} ended with {done.returncode}")
        self.warnings.extend(re.findall("^warning: (.*)", done.stderr, re.MULTILINE))
        return done.stdout

    def query(self, *arguments: object) -> Any:
        return json.loads(self.tilewright(*arguments, "--json"))


def precision_flag(model: str) -> str:
    """For a model whose name may end in its precision."""
    return f"--precision={'f16' if model.endswith('f16') else 'f32'}"


def bare_flags(device: Facts) -> list[str]:
    """The flags that leave a package nothing to fall back on, or to check itself with."""
    return ["--no-self-check", *([] if device["api"] == "host" else ["--no-host"])]
