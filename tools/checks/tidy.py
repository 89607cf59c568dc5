"""Runs clang-tidy on every compiled source file, skipping those that have passed as they are.

A pass is remembered under a hash of all that decides it: the file, the project's headers that it
includes (generated ones too), its flags, the configuration, and clang-tidy's version. The
checkout's own path is left out, so that checkouts share results.
"""

import argparse
import hashlib
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from bootstrap.folders import BUILD, CACHE, ROOT, WINDOWS_BUILD

PASSES = CACHE / "clang-tidy"
COMMAND = ["clang-tidy-22", "--quiet"]
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    """A source file and the command that compiles it."""

    source: Path
    arguments: list[str]
    build: Path

    def paths_after(self, flag: str) -> list[Path]:
        arguments = [argument for argument in self.arguments if argument != "-Xclang"]
        return [self.build / value for before, value in pairwise(arguments) if before == flag]

    def project_files(self) -> set[Path]:
        """The source and what it includes from the checkout, whatever the preprocessor skips."""
        folders = [self.build / flag[2:] for flag in self.arguments if flag.startswith("-I")]
        folders += self.paths_after("-isystem")
        found: set[Path] = set()
        pending = [self.source, *self.paths_after("-include")]
        while pending:
            path = pending.pop().resolve()
            if path in found or not path.is_relative_to(ROOT) or not path.is_file():
                continue
            found.add(path)
            for name in INCLUDE.findall(path.read_text()):
                pending += [folder / name for folder in (path.parent, *folders)]
        return found

    def fingerprint(self, version: str) -> str:
        settings = {folder / ".clang-tidy" for folder in self.source.parents}
        files = self.project_files() | {
            path for path in settings if path.is_relative_to(ROOT) and path.exists()
        }
        parts = [version, *COMMAND, "-p", str(self.build), *self.arguments]
        for path in sorted(files):
            parts += [str(path), path.read_text()]
        return hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def units() -> Iterator[Unit]:
    """Of the build for Windows, only the files that the other build lacks."""
    seen: set[Path] = set()
    for build in (BUILD, WINDOWS_BUILD):
        for entry in json.loads((build / "compile_commands.json").read_text()):
            source = Path(entry["file"])
            if source not in seen and source.suffix != ".rc" and not source.is_relative_to(build):
                seen.add(source)
                yield Unit(source, shlex.split(entry["command"]), build)


def check(unit: Unit, record: Path) -> bool:
    source = unit.source
    target = ["--extra-arg=--target=x86_64-w64-mingw32"] if unit.build == WINDOWS_BUILD else []
    command = [*COMMAND, *target, "-p", str(unit.build), str(source)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(f"{source.relative_to(ROOT)}:\n{result.stdout}{result.stderr}", flush=True)
        return False
    record.touch()
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    PASSES.mkdir(parents=True, exist_ok=True)
    about = subprocess.check_output([COMMAND[0], "--version"], text=True)
    version = "".join(line for line in about.splitlines() if "version" in line)
    records = [(unit, PASSES / unit.fingerprint(version)) for unit in units()]
    stale = [(unit, record) for unit, record in records if not record.exists()]
    print(f"Checking {len(stale)} of {len(records)} files; the rest have passed", flush=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        failures = list(pool.map(lambda pair: check(*pair), stale)).count(False)
    if failures:
        sys.exit(f"error: clang-tidy found faults in {failures} of {len(records)} files")


if __name__ == "__main__":
    main()
