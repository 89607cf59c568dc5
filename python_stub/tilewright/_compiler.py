"""compile() and tune(), which spell their arguments as the command's flags."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from tilewright import _command
from tilewright._devices import Selector, address_of, spell
from tilewright._dimensions import dimension_flags, needs_fixed_shapes
from tilewright._errors import InputError, UsageError
from tilewright._export import Exported, export
from tilewright._files import StrPath, copy_whole
from tilewright._model import Database, Model, check_database
from tilewright._tensors import as_array


class Options(TypedDict, total=False):
    shapes: Mapping[str, Sequence[int]]  # Of inputs, by name.
    # For open dimensions: a size, a list that gives a program each, or (lowest, highest).
    dims: Mapping[str, int | Sequence[int]]
    typical: Mapping[str, int | Sequence[int]]  # The sizes of open dimensions to choose code for.
    dynamic_shapes: Any  # For a torch.nn.Module, as torch.export.export takes it.
    constants: Mapping[str, Any]  # Inputs to freeze.
    state: Mapping[str, str]  # Outputs that a stream hands on, and the inputs that take them.
    precision: Literal["f32", "f16"]
    database: Database
    output: StrPath  # Where to save the package.
    flags: Sequence[str]  # Any others of the command's.
    progress: bool  # Shown on standard error unless this is False.


def as_list(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) or not isinstance(value, Sequence) else list(value)


def model_flags(exported: Exported, options: Options, folder: Path) -> list[str]:
    flags = [str(exported.path), *as_list(options.get("flags") or ())]
    for name, shape in {**exported.shapes, **(options.get("shapes") or {})}.items():
        flags += [f"--shape={name}={'x'.join(map(str, shape)) or 'scalar'}"]
    found = () if options.get("shapes") else exported.dimensions
    flags += dimension_flags(found, options.get("dims") or {}, options.get("typical") or {})
    for number, (name, value) in enumerate((options.get("constants") or {}).items()):
        array, file = as_array(value), folder / f"{number}.npy"
        np.save(file, array.view(np.uint16) if array.dtype.name == "bfloat16" else array)
        flags += [f"--const={name}={file}"]
    flags += [f"--state={given}={taken}" for given, taken in (options.get("state") or {}).items()]
    if options.get("precision"):
        flags += [f"--precision={options['precision']}"]
    if (database := options.get("database")) is not None:
        flags += [f"--db={Path(database).absolute() if database else 'none'}"]
    return flags


def check_options(function: str, options: Mapping[str, object]) -> None:
    if unknown := options.keys() - Options.__optional_keys__:
        raise UsageError(f"{function}() has no option '{min(unknown)}'")
    check_database(options.get("database"))


def build(
    command: list[str], model: Any, examples: Any, device: Selector, options: Options
) -> Model:
    check_options(command[0], options)
    folder = TemporaryDirectory(prefix="tilewright-")
    package = Path(folder.name) / "model.twp"
    try:
        with TemporaryDirectory(prefix="tilewright-") as scratch:
            exported = export(model, examples, Path(scratch), options.get("dynamic_shapes"))
            # The command knows which files the model is made of, and will not replace one.
            output = options.get("output")
            start = [*command, f"--output={os.fspath(output or package)}"]
            progress = options.get("progress", True)
            for form in exported.forms():
                try:
                    flags = model_flags(form, options, Path(scratch))
                    _command.execute([*start, *flags], progress=progress)
                    break
                except InputError as error:
                    if not (form.spare_shapes and needs_fixed_shapes(error)):
                        raise
        if output:
            copy_whole(Path(output), package)
    except BaseException:
        folder.cleanup()
        raise
    return Model(package, device, options.get("database"), _folder=folder)


def compile(
    model: Any,
    example_inputs: Any = None,
    *,
    device: Selector = None,
    targets: Sequence[Selector | StrPath] = (),
    emit: Sequence[str] = (),
    **options: Unpack[Options],
) -> Model:
    """Compiles a path, an onnx.ModelProto, a torch.nn.Module or a Keras model.

    `example_inputs` settle the shapes: one tensor, a tuple of them, or a dict. Without them, the
    dimensions that the model leaves open stay so. The result runs on `device`, which is also its
    target unless `targets` names some.
    """
    chosen = as_list(targets) or ([] if device is None else [device])
    names = [os.fspath(t) if isinstance(t, os.PathLike) else spell(t) for t in chosen]
    flags = [*(f"--target={name}" for name in names), *(f"--emit={e}" for e in as_list(emit))]
    return build(["compile", *flags], model, example_inputs, device, options)


def compile_for_here(
    model: Any, example_inputs: Any = None, *, device: Selector = None, **options: Any
) -> Model:
    """As compile(), for a package that will never leave this machine, and so is made sooner."""
    if not options.keys() & {"targets", "emit", "flags", "output"}:
        address = address_of(device)
        options["targets"] = list(dict.fromkeys([address, "host"]))
        options["flags"] = ["--no-self-check"] if address == "host" else []
    return compile(model, example_inputs, device=device, **options)


def tune(
    model: Any,
    example_inputs: Any = None,
    *,
    budget: float | str = "2m",
    device: Selector = None,
    **options: Unpack[Options],
) -> Model:
    """Tunes what compile() takes, or a package, for `budget`: seconds, or a time such as "10m".

    Results go into the tuning database as they come, so Ctrl-C loses nothing.
    """
    flags = [f"--budget={budget if isinstance(budget, str) else f'{budget}s'}"]
    flags += [] if device is None else [f"--device={spell(device)}"]
    return build(["tune", *flags], model, example_inputs, device, options)
