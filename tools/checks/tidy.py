"""Runs clang-tidy on every compiled source file, skipping those that have passed as they are.

Nearly all of its time goes on headers, so a folder's files are checked as one text. Two of them
therefore cannot give the same name to something private, and a using-declaration that one of them
needs counts as used in all. Tests, and files of C, are checked alone.

A pass is remembered under a hash of all that decides it: the files, the project's headers that they
include (generated ones too), their flags, the configuration, and clang-tidy's version. The
checkout's own path is left out, so that checkouts share results.
"""

import argparse
import hashlib
import json
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from bootstrap.folders import BUILD, CACHE, ROOT, WINDOWS_BUILD

PASSES = CACHE / "clang-tidy"
COMMAND = ["clang-tidy-22", "--quiet"]
FOR_WINDOWS = ["--target=x86_64-w64-mingw32", "-Wno-ignored-gch"]
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
# After a macro changes, a header may be included again.
SEPARATOR = "#define END_OF_SOURCE"


@dataclass(frozen=True)
class Unit:
    """Sources of one folder that are compiled with the same arguments."""

    sources: list[Path]
    arguments: tuple[str, ...]
    build: Path

    def paths_after(self, flag: str) -> list[Path]:
        arguments = [argument for argument in self.arguments if argument != "-Xclang"]
        return [self.build / value for before, value in pairwise(arguments) if before == flag]

    def project_files(self) -> set[Path]:
        """The sources and what they include from the checkout, whatever the preprocessor skips."""
        folders = [self.build / flag[2:] for flag in self.arguments if flag.startswith("-I")]
        folders += self.paths_after("-isystem")
        found: set[Path] = set()
        pending = [*self.sources, *self.paths_after("-include")]
        while pending:
            path = pending.pop().resolve()
            if path in found or not path.is_relative_to(ROOT) or not path.is_file():
                continue
            found.add(path)
            for name in INCLUDE.findall(path.read_text()):
                pending += [folder / name for folder in (path.parent, *folders)]
        return found

    def settings(self) -> set[Path]:
        paths = {folder / ".clang-tidy" for folder in self.sources[0].parents}
        return {path for path in paths if path.is_relative_to(ROOT) and path.exists()}

    def fingerprint(self, version: str) -> str:
        parts = [version, *COMMAND, str(self.build), *self.arguments]
        for path in sorted(self.project_files() | self.settings()):
            parts += [str(path), path.read_text()]
        return hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def units() -> list[Unit]:
    """Of the build for Windows, only the files that the other build lacks."""
    seen: set[Path] = set()
    found: dict[object, Unit] = {}
    for build in (BUILD, WINDOWS_BUILD):
        for entry in json.loads((build / "compile_commands.json").read_text()):
            source = Path(entry["file"])
            if source in seen or source.suffix == ".rc" or source.is_relative_to(build):
                continue
            seen.add(source)
            words = shlex.split(entry["command"])
            arguments = tuple(words[: words.index("-o")])
            stands_alone = source.suffix == ".c" or source.is_relative_to(ROOT / "test")
            key = (source if stands_alone else source.parent, arguments)
            found.setdefault(key, Unit([], arguments, build)).sources.append(source)
    return list(found.values())


def join(sources: list[Path]) -> tuple[str, list[str]]:
    """One text, and where each of its lines is from. Some checks would pass over included files."""
    lines, places = [], []
    for source in sources:
        for number, line in enumerate([*source.read_text().splitlines(), SEPARATOR], 1):
            lines.append(f"{line}\n")
            places.append(f"{source.relative_to(ROOT)}:{number}")
    return "".join(lines), places


def check(unit: Unit, record: Path) -> bool:
    text, places = join(unit.sources)
    target = FOR_WINDOWS if unit.build == WINDOWS_BUILD else []
    with TemporaryDirectory(prefix="tilewright-tidy-") as scratch:
        for path in [unit.sources[0], *unit.settings()]:
            copy = scratch / path.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        joined = scratch / unit.sources[0].relative_to(ROOT)
        joined.write_text(text)
        arguments = [*unit.arguments, *target, f"-iquote{unit.sources[0].parent}", str(joined)]
        entry = {"directory": str(unit.build), "file": str(joined), "arguments": arguments}
        Path(scratch, "compile_commands.json").write_text(json.dumps([entry]))
        result = subprocess.run([*COMMAND, "-p", scratch, joined], capture_output=True, text=True)
    if result.returncode != 0:
        place = rf"{re.escape(str(joined))}:(\d+)"
        output = result.stdout + result.stderr
        print(re.sub(place, lambda match: places[int(match[1]) - 1], output), flush=True)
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
    print(f"Checking {len(stale)} of {len(records)} units; the rest have passed", flush=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        failures = list(pool.map(lambda pair: check(*pair), stale)).count(False)
    if failures:
        sys.exit(f"error: clang-tidy found faults in {failures} of {len(records)} units")


if __name__ == "__main__":
    main()
