"""The packages behind an InferenceSession: one for all shapes, or failing that one for each."""

import hashlib
import re
import warnings
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

from tilewright import _cache
from tilewright._compiler import compile_for_here
from tilewright._devices import identify
from tilewright._dimensions import needs_fixed_shapes
from tilewright._errors import Error, InputError, TilewrightWarning
from tilewright._files import WatchedFile
from tilewright._model import Model, load
from tilewright._tensors import Array, as_array

# Each holds the weights on the device.
KEPT_MODELS = 8


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def asked_constants(error: InputError) -> set[str]:
    """The compiler says which inputs it must know, a node at a time."""
    return set(re.findall(r" --const (.+?)=FILE\.npy", str(error)))


class Packages:
    """Any number of threads may share it. `options` are those of compile()."""

    def __init__(self, path: Path, side_files: set[Path], options: Mapping[str, Any]) -> None:
        self._file, self._side_files = WatchedFile(path), sorted(side_files)
        self._options = dict(options)
        constants = self._options.pop("constants", None) or {}
        self._constants = {name: as_array(value) for name, value in constants.items()}
        self._general: Model | None = None
        self._is_by_shape = False
        self._frozen: set[str] = set()
        self._by_shape: OrderedDict[object, Model] = OrderedDict()
        self._lock = Lock()

    def find(self, arrays: Mapping[str, Array]) -> Model:
        with self._lock:
            if self._is_by_shape:
                return self._specialise(arrays)
            try:
                self._general = self._general or self._obtain_general()
                return self._general
            except InputError as error:
                refusal = error
            self._frozen |= asked_constants(refusal) & arrays.keys()
            model = self._specialise(arrays)
            self._is_by_shape = True
            if not (self._frozen or needs_fixed_shapes(refusal) or "--shape" in str(refusal)):
                message = f"each new shape compiles again, as open ones failed: {refusal}"
                warnings.warn(message, TilewrightWarning, stacklevel=3)
            return model

    def _entry(self) -> Path | None:
        # These may name other files, which could change unseen.
        if self._options.keys() & {"flags", "output", "targets"}:
            return None
        settings = {k: v for k, v in self._options.items() if k not in ("device", "progress")}
        constants = [
            (name, array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest())
            for name, array in sorted(self._constants.items())
        ]
        try:
            files = list(map(digest_of, [self._file.check(), *self._side_files]))
        except OSError:  # The compiler will name the file.
            return None
        device = identify(self._options.get("device"))
        return _cache.entry_for("models", files, constants, sorted(settings.items()), device)

    def _obtain_general(self) -> Model:
        options = self._options
        if entry := self._entry():
            with suppress(Error):
                _cache.mark_used(entry)
                return load(entry, options.get("device"), database=options.get("database"))
        model = compile_for_here(self._file.check(), constants=self._constants, **options)
        # A file that changed meanwhile would leave the wrong package under the key.
        if entry and entry == self._entry():
            _cache.store(entry, model)
        return model

    def _specialise(self, arrays: Mapping[str, Array]) -> Model:
        key = tuple(
            (array.shape, name in self._frozen and (array.dtype, array.tobytes()))
            for name, array in arrays.items()
        )
        if key not in self._by_shape:
            options = {k: v for k, v in self._options.items() if k not in ("dims", "typical")}
            options["constants"] = self._constants | {name: arrays[name] for name in self._frozen}
            try:
                self._by_shape[key] = compile_for_here(self._file.check(), arrays, **options)
            except InputError as error:
                if (asked := asked_constants(error) & arrays.keys()) <= self._frozen:
                    raise
                self._frozen |= asked
                return self._specialise(arrays)
        self._by_shape.move_to_end(key)
        if len(self._by_shape) > KEPT_MODELS:
            self._by_shape.popitem(last=False)
        return self._by_shape[key]
