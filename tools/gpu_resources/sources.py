"""Gets the OpenCL C of all the kernels of a model, a package or a source file."""

import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmark import models, packages


def locate(name: str) -> Path:
    if not name.endswith((".cl", ".twp")):
        return models.locate(name)
    if not Path(name).is_file():
        sys.exit(f"error: {name}: no such file")
    return Path(name)


def extract(package: Path, target: str, is_required: bool, folder: Path) -> tuple[str, str]:
    """Unless `target` is required, generic-gpu or a package's only target may stand in for it."""
    names = [entry["name"] for entry in packages.inspect(package, folder)["targets"]]
    stand_ins = [] if is_required else names if len(names) == 1 else ["generic-gpu"]
    if not (chosen := next((name for name in [target, *stand_ins] if name in names), None)):
        sys.exit(f"error: {package} has no target '{target}', only {', '.join(names)}")
    if not (files := sorted(folder.glob(f"{names.index(chosen)}-*/*.cl"))):
        sys.exit(f"error: {package} has no OpenCL C for the target '{chosen}'")
    return chosen, "\n".join(file.read_text() for file in files)


@cache
def load(
    name: str, profile: str, target: str | None, precision: str | None
) -> tuple[str | None, str]:
    """Returns the target, which is `profile` by default, and its source."""
    path = locate(name)
    if path.suffix == ".cl":
        return None, path.read_text()
    with TemporaryDirectory(prefix="tilewright-resources-") as scratch:
        package = path
        if path.suffix != ".twp":
            package = Path(scratch, "model.twp")
            flags = ["--db", "none", "--emit", "opencl-c", "--target", target or profile]
            flags += ["--no-host", "--no-self-check"]
            flags += ["--precision", precision] if precision else []
            flags += packages.dim_flags(models.dims_of(name))
            packages.execute([packages.PROGRAM, "compile", path, *flags, "-o", package])
        return extract(package, target or profile, target is not None, Path(scratch))
