"""What a plan asks for. docs/sweeps.md defines its keys."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from tilewright._errors import InputError
from tilewright._export import side_files
from tilewright._sweep import layers
from tilewright._sweep.document import Table, read_document

T = TypeVar("T")
UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
# What each table takes from the top of the plan, unless it has its own.
INHERITED = ("budget", "precisions")


@dataclass(frozen=True)
class Workload:
    """One model or shape, in one precision."""

    name: str
    model: Callable[[Path], Path]  # Gives the model's file, which it may write in that folder.
    flags: tuple[str, ...]
    seconds: float  # On each device.


@dataclass(frozen=True)
class Plan:
    database: Path | None
    devices: list[str]
    candidates: int
    workloads: list[Workload]
    sources: list[Path]  # The plan's own file, its models and their side files.


def duration(value: Any) -> float:
    match = re.fullmatch(r"(\d{1,9}\.?\d*)\s*([smhd])", value) if isinstance(value, str) else None
    if not match or float(match[1]) == 0:
        raise ValueError('a time such as "90s", "10m" or "2h"')
    return float(match[1]) * UNITS[match[2]]


def count(value: Any, most: int = 2**31 - 1) -> int:
    if type(value) is not int or not 0 < value <= most:
        raise ValueError(f"a whole number from 1 to {most}")
    return value


def text(value: Any) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError("text in quotes")
    return value


def location(value: Any) -> str:
    try:
        return str(Path(text(value)).expanduser())
    except RuntimeError:
        raise ValueError("a path whose ~ names a known user") from None


def device(value: Any) -> str:
    return str(value) if type(value) is int else text(value)


def precision(value: Any) -> str:
    if value not in ("f32", "f16"):
        raise ValueError('"f32" or "f16"')
    return str(value)


def some(convert: Callable[[Any], T]) -> Callable[[Any], list[T]]:
    """Takes a list, or one value alone."""

    def convert_each(value: Any) -> list[T]:
        if value == []:
            raise ValueError("at least one value")
        return [convert(item) for item in (value if isinstance(value, list) else [value])]

    return convert_each


def extents_by_name(value: Any) -> dict[str, list[int]]:
    if not isinstance(value, dict):
        raise ValueError("a table of names and extents")
    return {text(name): some(count)(extents) for name, extents in value.items()}


def dims_by_name(value: Any) -> dict[str, str]:
    """As --dim spells them."""

    def spell(sizes: Any) -> str:
        if not isinstance(sizes, str):
            return ",".join(map(str, some(count)(sizes)))
        match = re.fullmatch(r"([0-9]{1,10})\.\.([0-9]{1,10})", sizes)
        if not match or not int(match[1]) <= int(match[2]) < 2**31:
            raise ValueError('extents, or rising bounds such as "1..512"')
        return sizes

    if not isinstance(value, dict):
        raise ValueError("a table of names and extents")
    return {text(name): spell(sizes) for name, sizes in value.items()}


Model = tuple[str, Callable[[Path], Path], list[str]]


def model_path(table: Table) -> Path:
    path = (table.path.parent / table.get("path", location)).absolute()
    if not path.is_file():
        raise table.error("path", f"there is no file {path}; a path starts from the plan's folder")
    return path


def read_model(table: Table) -> Iterator[Model]:
    table.allow("path", "name", "dims", "shapes", "typical", *INHERITED)
    path = model_path(table)
    dims = table.get("dims", dims_by_name, dict[str, str]())
    flags = [f"--dim={name}={sizes}" for name, sizes in dims.items()]
    for key, flag, joint in [("shapes", "shape", "x"), ("typical", "typical", ",")]:
        for name, extents in table.get(key, extents_by_name, dict[str, list[int]]()).items():
            flags += [f"--{flag}={name}={joint.join(map(str, extents))}"]
    yield table.get("name", text, path.stem), lambda _: path, flags


def read_grid(kind: type[layers.Layer], table: Table) -> Iterator[Model]:
    defaults = kind.defaults()
    table.allow(*defaults, *INHERITED)
    axes = [table.get(key, some(count), [d] if d else None) for key, d in defaults.items()]
    for point in product(*axes):
        layer = kind(*point)
        if flaw := layer.flaw():
            raise table.error(*flaw)
        yield layer.name(), layer.write, []


READERS: dict[str, Callable[[Table], Iterator[Model]]] = {
    "model": read_model,
    "matmul": partial(read_grid, layers.MatMul),
    "conv": partial(read_grid, layers.Conv),
}


def read_plan(path: Path) -> Plan:
    top = read_document(path)
    top.allow("database", "devices", "candidates", *INHERITED, *READERS)
    budget = top.get("budget", duration, 120.0)
    precisions = top.get("precisions", some(precision), ["f32"])
    workloads = [
        Workload(
            name if kind == "f32" else f"{name}-{kind}",
            model,
            (*flags, f"--precision={kind}"),
            table.get("budget", duration, budget),
        )
        for key, read in READERS.items()
        for table in top.tables(key)
        for name, model, flags in read(table)
        for kind in table.get("precisions", some(precision), precisions)
    ]
    if not workloads:
        raise InputError(f"{path}: nothing to tune; add a [[model]], a [[matmul]] or a [[conv]]")
    database = top.get("database", location, "")
    models = {model_path(table) for table in top.tables("model")}
    return Plan(
        (path.parent / database).absolute() if database else None,
        list(dict.fromkeys(top.get("devices", some(device), list[str]()))),
        top.get("candidates", partial(count, most=256), 32),
        workloads,
        [path, *models, *(file for model in models for file in side_files(model))],
    )
