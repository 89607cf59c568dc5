"""Calls of a model that hand state on to each other."""

from ctypes import byref, c_size_t
from typing import Any

from tilewright import _library
from tilewright._errors import UsageError
from tilewright._library import Handle
from tilewright._session import Session, Signature, Step


class Stream:
    """Made only by Model.stream(), and for one thread at a time.

    It is called as its model is, but without the inputs and outputs that are state. A call that
    fails leaves the state as it was.
    """

    def __init__(self, model: Handle, whole: Signature, flags: int = 0) -> None:
        self._settings = (model, whole, flags)
        self._session = Session(model, 0, flags | _library.SESSION_STREAM)
        self.signature = Signature(
            tuple(tensor for tensor in whole.inputs if not tensor.is_state),
            tuple(tensor for tensor in whole.outputs if not tensor.is_state),
        )

    def __call__(self, /, *by_position: Any, **by_name: Any) -> Any:
        inputs, shapes = self.signature.prepare(self.signature.in_order(by_position, by_name))
        self._session.set_shapes(shapes)
        outputs = self._session.run(inputs, {})
        return outputs[0] if len(outputs) == 1 else self.signature.named(outputs)

    @property
    def length(self) -> int:
        """How many positions its caches hold."""
        length = c_size_t()
        self._session.call("get_length", byref(length))
        return length.value

    def reset(self) -> None:
        """Empties the state."""
        self._session.call("reset")

    def rewind(self, length: int) -> None:
        """Forgets all but the first `length` positions of its caches."""
        if length < 0:
            raise UsageError(f"expected a length from 0 to {self.length}, but found {length}")
        self._session.call("rewind", c_size_t(length))

    def copy(self) -> "Stream":
        """Another stream, which goes on from the same state."""
        return self._copy(self._settings[2])

    __copy__ = copy

    def profile(self, /, *by_position: Any, **by_name: Any) -> list[Step]:
        """Times each step of this call, on a copy of the state."""
        timed = self._copy(_library.SESSION_PROFILE)
        for _ in range(2):
            timed._session.call("copy_state", self._session)
            timed(*by_position, **by_name)
        return timed._session.steps()

    def _copy(self, flags: int) -> "Stream":
        other = Stream(*self._settings[:2], flags)
        other._session.call("copy_state", self._session)
        return other
