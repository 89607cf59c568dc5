"""One of the runtime's sessions, and the buffers that may stand in for its tensors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from ctypes import byref, c_size_t, c_uint64, c_void_p, sizeof
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from typing import Any

from tilewright import _library, _tensors
from tilewright._errors import InputError
from tilewright._library import Handle, Memory, SessionOptions, ShouldStop, check, library, text
from tilewright._tensors import Array, TensorInfo, allocate, as_array, convert

Shapes = tuple[tuple[int, ...], ...]
# Describing a session's tensors takes as long as planning for them does.
REMEMBERED_SHAPES = 128


@dataclass(frozen=True)
class Signature:
    """The model for one set of input shapes, or for a class of them."""

    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.inputs))}) -> ({', '.join(map(str, self.outputs))})"

    def in_order(self, by_position: Sequence[Any], by_name: Mapping[str, Any]) -> Sequence[Any]:
        names = [tensor.name for tensor in self.inputs]
        rest = names[len(by_position) :]
        if len(by_position) > len(names) or by_name.keys() != set(rest):
            raise InputError(
                f"expected the inputs {names}, but found {len(by_position)} by "
                f"position and {list(by_name)} by name"
            )
        return [*by_position, *(by_name[name] for name in rest)]

    def prepare(self, values: Sequence[Any]) -> tuple[list["Array | Buffer"], Shapes]:
        """The values as the model takes them, and their shapes."""
        inputs = [
            value if isinstance(value, Buffer) else convert(as_array(value), tensor)
            for value, tensor in zip(values, self.inputs, strict=True)
        ]
        return inputs, tuple([value.shape for value in inputs])

    def named(self, values: Sequence["Array | Buffer"]) -> "Outputs":
        outputs = Outputs(values)
        outputs.names = tuple([tensor.name for tensor in self.outputs])
        return outputs


def describe(program: _library.ProgramInfo) -> Signature:
    inputs, outputs = program.inputs[: program.input_count], program.outputs[: program.output_count]
    return Signature(
        tuple(_tensors.describe(port.contents) for port in inputs),
        tuple(_tensors.describe(port.contents) for port in outputs),
    )


class Outputs(tuple[Any, ...]):
    """A model's outputs, by position or by name."""

    names: tuple[str, ...] = ()

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return dict(zip(self.names, self, strict=True))[key]
        return super().__getitem__(key)

    def __contains__(self, name: object) -> bool:
        return name in self.names


@dataclass(frozen=True)
class Step:
    """One use of a kernel in a run."""

    kernel: str
    nodes: tuple[str, ...]  # The model's, which it computes.
    seconds: float  # By the device's clock.


class Buffer:
    """A tensor that stays on the device, made only by Model.buffer(). It starts as zeros."""

    def __init__(self, model: Handle, tensor: TensorInfo) -> None:
        self._tensor = tensor
        self._handle = Handle("buffer", "create", model, c_size_t(tensor.nbytes))
        self.shape, self.dtype = tensor.shape, tensor.dtype

    def write(self, value: Any) -> None:
        array = convert(as_array(value), self._tensor)
        if array.shape != self.shape:
            raise InputError(f"expected the shape {self.shape}, but found {array.shape}")
        self._copy(library().tw_buffer_write, array)

    def read(self) -> Array:
        array = allocate(self._tensor)
        self._copy(library().tw_buffer_read, array)
        return array

    def _copy(self, function: Any, array: Array) -> None:
        address = c_void_p(array.ctypes.data)
        check(function(self._handle, c_size_t(0), address, c_size_t(array.nbytes)))


class Ports:
    """The inputs or the outputs of a session, as tw_session_run takes them."""

    def __init__(self, session: Handle, role: str, tensors: Sequence[TensorInfo]) -> None:
        self._session, self._role, self._tensors = session, role, tensors
        self._bound: list[Buffer | None] = [None] * len(tensors)
        memory = (Memory * len(tensors))()
        self._entries = list(memory)
        self.arguments = (memory, c_size_t(len(tensors)))

    def point_at(self, values: Sequence[Array | Buffer | None]) -> None:
        for index, (entry, value) in enumerate(zip(self._entries, values, strict=True)):
            if value is None or isinstance(value, Buffer):
                self._bind(index, value)
                entry.data, entry.bytes = None, 0
            else:
                self._bind(index, None)
                entry.data, entry.bytes = value.ctypes.data, value.nbytes

    def release(self) -> None:
        for index in range(len(self._bound)):
            self._bind(index, None)

    def _bind(self, index: int, buffer: Buffer | None) -> None:
        if buffer is self._bound[index]:
            return
        wanted = self._tensors[index]
        if buffer and (buffer._tensor.type, buffer.shape) != (wanted.type, wanted.shape):
            raise InputError(f"expected a buffer for {wanted}, but found one for {buffer._tensor}")
        bind = getattr(library(), f"tw_session_bind_{self._role}")
        check(bind(self._session, c_size_t(index), buffer and buffer._handle))
        self._bound[index] = buffer


class Layout:
    """A session's tensors at the shapes that it has now."""

    def __init__(self, session: Handle) -> None:
        self.signature = describe(library().tw_session_get_info(session).contents)
        self.shapes = tuple(tensor.shape for tensor in self.signature.inputs)
        self.inputs = Ports(session, "input", self.signature.inputs)
        self.outputs = Ports(session, "output", self.signature.outputs)
        self.arguments = (session, *self.inputs.arguments, *self.outputs.arguments)

    @cached_property
    def packed_shapes(self) -> tuple[Any, c_size_t]:
        return _library.pack_shapes(self.shapes)


class Watch:
    """Tells the runtime when to leave a loop: at an interrupt, or when `cancel` says so."""

    def __init__(self) -> None:
        self.cancel: Callable[[], bool] | None = None
        self.raised: BaseException | None = None
        answers = self._answer()
        next(answers)
        self.callback = ShouldStop(partial(next, answers))

    def _answer(self) -> Iterator[bool]:
        # A signal's handler runs as Python resumes, which in a generator is within the `try`.
        try:
            while True:
                yield bool(self.cancel and self.cancel())
        except GeneratorExit:
            raise
        except BaseException as error:
            self.raised = error
        while True:
            yield True


class Session:
    """For one thread at a time."""

    def __init__(self, model: Handle, program: int, flags: int = 0) -> None:
        self.watch = Watch()
        options = SessionOptions(sizeof(SessionOptions), flags, program, self.watch.callback)
        self._handle = Handle("session", "create", model, byref(options))
        self._is_stream = bool(flags & _library.SESSION_STREAM)
        self._layout = Layout(self._handle)
        self._earlier: dict[Shapes, Layout] = {}  # The latest last.

    @property
    def signature(self) -> Signature:
        return self._layout.signature

    def set_shapes(self, shapes: Shapes) -> None:
        if shapes == self._layout.shapes and not self._is_stream:
            return
        self._layout.inputs.release()
        self._layout.outputs.release()
        known = self._earlier.pop(shapes, None)
        self.call("set_shapes", *(known.packed_shapes if known else _library.pack_shapes(shapes)))
        self._layout = known or Layout(self._handle)
        # A stream's outputs also depend on its state.
        if not self._is_stream:
            self._earlier[shapes] = self._layout
            if len(self._earlier) > REMEMBERED_SHAPES:
                del self._earlier[next(iter(self._earlier))]

    def call(self, verb: str, *arguments: object) -> None:
        """Calls tw_session_<verb>. Another session stands for its handle."""
        given = [other._handle if isinstance(other, Session) else other for other in arguments]
        check(getattr(library(), f"tw_session_{verb}")(self._handle, *given))

    def seed(self, seed: int) -> None:
        self.call("set_seed", c_uint64(seed))

    def run(
        self, inputs: Sequence[Array | Buffer], kept: Mapping[str, Buffer]
    ) -> list[Array | Buffer]:
        """Gives the outputs: those in `kept` as they are, and new arrays for the rest."""
        outputs = [
            kept.get(tensor.name) or (None if tensor.dimensions else allocate(tensor))
            for tensor in self.signature.outputs
        ]
        self._layout.inputs.point_at(inputs)
        self._layout.outputs.point_at(outputs)
        status = library().tw_session_run(*self._layout.arguments)
        if self.watch.raised:
            raise self.watch.raised
        check(status)
        return [self._read(n) if output is None else output for n, output in enumerate(outputs)]

    def _read(self, index: int) -> Array:
        """An output whose shape the data has decided."""
        number = c_size_t(index)
        found = library().tw_session_get_output(self._handle, number).contents
        shape = tuple(found.shape[: found.rank])
        declared = self.signature.outputs[index]
        array = allocate(TensorInfo("", declared.type, declared.dtype, shape, found.bytes))
        address, size = c_void_p(array.ctypes.data), c_size_t(array.nbytes)
        check(library().tw_session_read_output(self._handle, number, address, size))
        return array

    def steps(self) -> list[Step]:
        steps = []
        for index in count():
            if not (found := library().tw_session_get_step(self._handle, c_size_t(index))):
                break
            info = found.contents
            nodes = tuple(map(text, info.nodes[: info.node_count]))
            steps.append(Step(text(info.kernel), nodes, info.seconds))
        return steps
