"""A package that can be called."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from ctypes import byref, c_size_t, sizeof
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from tilewright import _devices, _library
from tilewright._devices import Device, Selector
from tilewright._errors import Error, InputError, TilewrightWarning, UsageError
from tilewright._files import StrPath, WatchedFile, copy_whole
from tilewright._library import Handle, check, library, text
from tilewright._session import Buffer, Outputs, Session, Shapes, Signature, Step, describe
from tilewright._stream import Stream
from tilewright._tensors import Array, with_shape

# A tuning database. None means the user's own, and False none.
Database = StrPath | Literal[False] | None
Inputs = Mapping[str, Any] | Sequence[Any]


def check_database(database: object) -> None:
    if not (database is None or database is False or isinstance(database, str | os.PathLike)):
        raise UsageError(f"expected a path, None or False as the database, but found {database!r}")


class Loaded:
    """A package on a device. Each thread that calls it at once gets a session of its own."""

    def __init__(self, path: Path, selector: Selector, database: Database, flags: int) -> None:
        flags |= _library.MODEL_DEFAULT_DATABASE if database is None else 0
        named = os.fsencode(database) if database else None
        options = _library.ModelOptions(sizeof(_library.ModelOptions), named, flags)
        self._device = _devices.open_device(selector)
        self.handle = Handle("model", "load", self._device, os.fsencode(path), byref(options))
        self.info = info = library().tw_model_get_info(self.handle).contents
        self.signatures = tuple(describe(p.contents) for p in info.programs[: info.program_count])
        self.ports = self.signatures[0]  # All have the same names and types.
        self.output_names = tuple(tensor.name for tensor in self.signatures[0].outputs)
        self.idle: list[list[Session]] = [[] for _ in self.signatures]
        shapes = [tuple(tensor.shape for tensor in s.inputs) for s in self.signatures]
        is_open = [any(tensor.dimensions for tensor in s.inputs) for s in self.signatures]
        self._fixed = {s: shapes.index(s) for n, s in enumerate(shapes) if not is_open[n]}
        # Its sessions serve all the open programs, which then share their memory.
        self._first_open = is_open.index(True) if any(is_open) else None

    def program_for(self, shapes: Shapes) -> int:
        """The number of the program whose sessions can be given these shapes."""
        if (known := self._fixed.get(shapes, self._first_open)) is not None:
            return known
        found, find = c_size_t(), library().tw_model_find_program
        check(find(self.handle, *_library.pack_shapes(shapes), byref(found)))
        return found.value

    def run(
        self,
        values: Sequence[Any],
        kept: Mapping[str, Buffer],
        seed: int | None = None,
        cancel: Callable[[], bool] | None = None,
    ) -> list[Array | Buffer]:
        inputs, shapes = self.ports.prepare(values)
        idle = self.idle[program := self.program_for(shapes)]
        try:
            session = idle.pop()
        except IndexError:
            session = Session(self.handle, program)
        session.set_shapes(shapes)
        if seed is not None:
            session.seed(seed)
        session.watch.cancel = cancel
        outputs = session.run(inputs, kept)
        idle.append(session)
        return outputs


class Model:
    """A package, made only by compile(), tune() and load(). Any number of threads may call it.

    One that was just compiled is loaded at its first use, so it may be for another machine.
    """

    def __init__(
        self,
        path: StrPath,
        device: Selector = None,
        database: Database = None,
        *,
        _flags: int = 0,
        _folder: TemporaryDirectory[str] | None = None,
    ) -> None:
        self._file = WatchedFile(path)
        self._settings = (device, database, _flags)
        self._folder = _folder  # The package's, if it is to go when this does.

    @cached_property
    def _loaded(self) -> Loaded:
        loaded = Loaded(self._file.check(), *self._settings)
        for line in text(loaded.info.warnings).splitlines():
            warnings.warn(line, TilewrightWarning, stacklevel=4)
        return loaded

    def __call__(self, /, *by_position: Any, **by_name: Any) -> Any:
        """Takes NumPy arrays or DLPack tensors. Returns an array, or several as Outputs."""
        loaded = self._loaded
        outputs = loaded.run(loaded.ports.in_order(by_position, by_name), {})
        return outputs[0] if len(outputs) == 1 else loaded.ports.named(outputs)

    def _in_order(self, inputs: Inputs) -> Sequence[Any]:
        if isinstance(inputs, Mapping):
            return self._loaded.ports.in_order((), inputs)
        return self._loaded.ports.in_order(inputs if isinstance(inputs, Sequence) else [inputs], {})

    def run(
        self,
        inputs: Inputs,
        *,
        into: Mapping[str, Buffer] | None = None,
        seed: int | None = None,
        cancel: Callable[[], bool] | None = None,
    ) -> Outputs:
        """The outputs that `into` names stay on the device, in those buffers.

        `seed` makes random operators repeatable. While a loop runs, `cancel` is asked now and then
        whether to give up with an Error.
        """
        loaded, into = self._loaded, into or {}
        for name, buffer in into.items():
            if name not in loaded.output_names or not isinstance(buffer, Buffer):
                raise InputError(f"expected buffers for some of {list(loaded.output_names)}")
        return loaded.ports.named(loaded.run(self._in_order(inputs), into, seed, cancel))

    def stream(self) -> Stream:
        """A sequence of calls that starts with empty state, and keeps it on the device."""
        return Stream(self._loaded.handle, self.signature)

    def profile(self, /, *by_position: Any, **by_name: Any) -> list[Step]:
        """Times each step of a run on these inputs, after one run to warm up."""
        loaded = self._loaded
        inputs, shapes = loaded.ports.prepare(loaded.ports.in_order(by_position, by_name))
        session = Session(loaded.handle, loaded.program_for(shapes), _library.SESSION_PROFILE)
        session.set_shapes(shapes)
        for _ in range(2):
            session.run(inputs, {})
        return session.steps()

    def buffer(
        self, name: str, signature: int = 0, *, shape: Sequence[int] | None = None
    ) -> Buffer:
        """Memory on the device for that input or output of `signatures[signature]`.

        One with open dimensions needs a `shape`.
        """
        chosen = self.signatures[signature]
        for tensor in (*chosen.inputs, *chosen.outputs):
            if tensor.name != name:
                continue
            if shape is None and tensor.dimensions:
                raise UsageError(f"{tensor} has open dimensions; give the buffer a shape")
            sized = tensor if shape is None else with_shape(tensor, tuple(shape))
            return Buffer(self._loaded.handle, sized)
        raise InputError(f"the model has no tensor '{name}'; it is {chosen}")

    def save(self, path: StrPath) -> None:
        """Copies the package, whole or not at all."""
        copy_whole(self._file.check(), path)

    @property
    def signatures(self) -> tuple[Signature, ...]:
        """One for each set or class of input shapes that it was compiled for."""
        return self._loaded.signatures

    @property
    def signature(self) -> Signature:
        return self.signatures[0]

    @property
    def device(self) -> Device:
        return _devices.describe(self._loaded.info.device.contents)

    @property
    def target(self) -> str:
        """The name of the package's code that the device runs."""
        return text(self._loaded.info.target)

    @property
    def tuned_kernels(self) -> int:
        return int(self._loaded.info.tuned_kernel_count)

    def __fspath__(self) -> str:
        return str(self._file.check())

    def __repr__(self) -> str:
        try:
            shapes = " or ".join(map(str, self.signatures))
        except Error:
            return "<tilewright.Model that this machine cannot run>"
        return f"<tilewright.Model {shapes} on {self.device.name}>"


def load(
    path: StrPath,
    device: Selector = None,
    *,
    database: Database = None,
    fallback: bool = True,
    check: bool = True,
) -> Model:
    """Loads a package. `fallback` and `check` undo the command's --no-fallback and --no-check."""
    check_database(database)
    flags = 0 if fallback else _library.MODEL_NO_FALLBACK
    flags |= 0 if check else _library.MODEL_NO_CHECK
    folder = path._folder if isinstance(path, Model) else None
    model = Model(path, device, database, _flags=flags, _folder=folder)
    _ = model._loaded
    return model
