"""Runs Dynamo's graphs through Tilewright.

A graph is compiled for the weights that it meets, until it shows that it is being trained: by a
gradient that is asked for, or by having gradients and also changing a buffer or drawing random
numbers. From then on `gradients` compiles it, with its weights as inputs.
"""

import warnings
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import torch

from tilewright import _cache
from tilewright._compiler import compile_for_here, tune
from tilewright._devices import address_of
from tilewright._errors import Error, InputError, TilewrightWarning, UsageError, exporting
from tilewright._model import Model, load
from tilewright._tensors import Array, TensorInfo
from tilewright._torch import graphs
from tilewright._torch.gradients import Differentiable, Trainer, has_tangent, needs_gradient
from tilewright._torch.openings import Guards, Openings, find_openings, order_of
from tilewright._torch.weights import fingerprint

OPTIONS = ("budget", "database", "device", "precision", "progress")
# Of one graph. Each holds the weights on the device.
KEPT_MODELS = 8


def as_result(array: Array, entry: Mapping[str, Any]) -> Any:
    """`entry` is the output's, in a Layout."""
    if "is_size" in entry:
        return int(array)
    if array.dtype.name == "bfloat16":
        tensor = torch.from_numpy(array.view("uint16")).view(torch.bfloat16)
    else:
        tensor = torch.from_numpy(array)
    if not (strides := entry["strides"]):
        return tensor
    if list(tensor.shape) == entry["shape"]:
        return torch.empty_strided(tensor.shape, strides, dtype=tensor.dtype).copy_(tensor)
    return torch.empty_permuted(tensor.shape, order_of(strides), dtype=tensor.dtype).copy_(tensor)


class Specialisation:
    """A graph for one set of numbers and weights, and for the shapes that its guards allow."""

    def __init__(
        self, model: Model, layout: graphs.Layout, guards: str, live: Sequence[int]
    ) -> None:
        self._model, self._layout, self._guards, self._live = model, layout, Guards(guards), live

    def takes(self, arguments: Sequence[Any]) -> bool:
        return self._guards.hold_for([arguments[position] for position in self._live])

    def check_signature(self, arguments: Sequence[Any]) -> None:
        """The exporter makes a complex number two real ones, for one."""

        def spell(tensors: Sequence[TensorInfo]) -> list[object]:
            return [(f"torch.{tensor.dtype.name}", typical_shape(tensor)) for tensor in tensors]

        inputs = [(str(arguments[i].dtype), list(arguments[i].shape)) for i in self._live]
        outputs = [(entry["dtype"], entry["shape"]) for entry in self._layout if "dtype" in entry]
        signature = self._model.signature
        if (spell(signature.inputs), spell(signature.outputs)) != (inputs, outputs):
            raise InputError(f"it maps {inputs} to {outputs}, but was exported as {signature}")

    def __call__(self, *arguments: Any) -> tuple[Any, ...]:
        arrays = iter(self._model.run([arguments[position] for position in self._live]))
        return tuple(
            entry["value"] if "value" in entry else as_result(next(arrays), entry)
            for entry in self._layout
        )


def typical_shape(tensor: TensorInfo) -> list[int]:
    return [d.typical if d else size for size, d in zip_longest(tensor.shape, tensor.dimensions)]


def as_number(value: Any) -> Any:
    number = value.item() if torch.is_tensor(value) else value
    if not isinstance(number, int | float | None):
        raise InputError(f"it takes a {type(number).__name__}")
    return number


class CompiledGraph:
    def __init__(self, graph: Any, examples: Sequence[Any], options: Mapping[str, Any]) -> None:
        self._graph, self._options = graph, dict(options)
        self._weights, self._numbers, self._live = list[int](), list[int](), list[int]()
        ports = [node for node in graph.graph.nodes if node.op == "placeholder"]
        for position, (port, example) in enumerate(zip(ports, examples, strict=True)):
            if not torch.is_tensor(example) or {user.target for user in port.users} == {"item"}:
                self._numbers.append(position)
            elif isinstance(example, torch.nn.Parameter) or "_buffers_" in port.name:
                self._weights.append(position)
            else:
                self._live.append(position)
        self._openings = find_openings(ports, self._live)
        self._differentiable = list(map(needs_gradient, graphs.results_of(graph)))
        self._compiled: OrderedDict[object, Specialisation] = OrderedDict()
        self._closed = Openings({position: [] for position in self._live}, {})
        self._lock = Lock()
        self._is_eager = False
        # Without loss scaling, small gradients would vanish in f16.
        self._trainer = Trainer(graph, self._numbers, {**options, "precision": "f32"})
        self._can_repeat: bool | None = None

    def __call__(self, *arguments: Any) -> Any:
        if any(map(has_tangent, arguments)):
            return self._graph(*arguments)
        learns = any(self._differentiable) and find_obstacle(arguments) is None
        if learns and self._can_repeat is None:
            self._can_repeat = self._trainer.can_repeat(arguments)
        if learns and not self._can_repeat:
            return self._trainer(arguments)
        if learns and self._trainer.is_used:
            return Differentiable.apply(self._trainer, None, self._differentiable, *arguments)
        compiled = None if self._is_eager else self._attempt(arguments, warns=not learns)
        if compiled is None and learns:
            return Differentiable.apply(self._trainer, None, self._differentiable, *arguments)
        if compiled is None:
            return self._graph(*arguments)
        try:
            if learns:
                return Differentiable.apply(
                    self._trainer, compiled, self._differentiable, *arguments
                )
            return compiled(*arguments)
        except InputError as error:
            fault = str(error)
        # For a bad index or divisor, this raises what eager code does.
        results = self._graph(*arguments)
        warnings.warn(f"a call ran eagerly: {fault}", TilewrightWarning, stacklevel=2)
        return results

    def _attempt(self, arguments: Sequence[Any], *, warns: bool) -> Specialisation | None:
        try:
            with self._lock, exporting():
                return self._specialise(arguments)
        except Error as error:
            self._is_eager = True
            if warns:
                warnings.warn(f"a graph runs eagerly: {error}", TilewrightWarning, stacklevel=2)
            return None

    def _specialise(self, arguments: Sequence[Any]) -> Specialisation:
        if not self._compiled:
            if obstacle := find_obstacle(arguments):
                raise InputError(obstacle)
            graphs.check_effects(self._graph)
        weights = [
            *(arguments[i] for i in self._weights),
            *self._graph.parameters(),
            *self._graph.buffers(),
        ]
        contents = tuple([fingerprint(weight) for weight in weights])
        if self._openings:
            try:
                with exporting():
                    general = self._find(arguments, contents, self._openings)
                if general.takes(arguments):
                    return general
            except InputError:
                # If more than the open sizes is at fault, it shows again with fixed ones.
                self._openings = self._closed
        return self._find(arguments, contents, self._closed)

    def _find(
        self, arguments: Sequence[Any], weights: object, openings: Openings
    ) -> Specialisation:
        key = (
            weights,
            tuple([openings.key_of(i, arguments[i]) for i in self._live]),
            repr([as_number(arguments[i]) for i in self._numbers if i not in openings.sizes]),
        )
        if key not in self._compiled:
            self._compiled[key] = self._obtain(arguments, key, openings)
        self._compiled.move_to_end(key)
        if len(self._compiled) > KEPT_MODELS:
            self._compiled.popitem(last=False)
        return self._compiled[key]

    def _obtain(self, arguments: Sequence[Any], key: object, openings: Openings) -> Specialisation:
        options, code = self._options, graphs.code_of(self._graph)
        makers = (torch.__version__, version("onnxscript"), torch.get_default_dtype())
        device = address_of(options.get("device"))
        entry = _cache.entry_for(
            "graphs", makers, code, openings, key, sorted(options.items()), device
        )
        with suppress(Error, OSError, ValueError, SyntaxError):
            model = load(entry, options.get("device"), database=options.get("database"))
            layout, guards = _cache.read_notes(entry)
            return Specialisation(model, layout, guards, self._live)
        values = [
            graphs.Number(value.item()) if i in self._numbers and torch.is_tensor(value) else value
            for i, value in enumerate(arguments)
        ]
        with TemporaryDirectory(prefix="tilewright-") as folder:
            path = Path(folder) / "graph.onnx"
            layout, dimensions, guards = graphs.export_graph(self._graph, values, openings, path)
            options = options | {"typical": {d.name: d.typical for d in dimensions}}
            model = (
                tune(path, **options) if "budget" in options else compile_for_here(path, **options)
            )
        compiled = Specialisation(model, layout, guards, self._live)
        compiled.check_signature(arguments)
        if code is not None:
            _cache.store(entry, model, [layout, guards])
        return compiled


def find_obstacle(arguments: Sequence[Any]) -> str | None:
    if torch.is_autocast_enabled("cpu"):
        return "it is under autocast; use the option precision='f16' instead"
    for value in arguments:
        if torch.is_tensor(value) and value.device.type != "cpu":
            return f"it has a tensor on {value.device}; keep the model on the CPU"
    return None


def compile_graph(
    graph: Any,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: object = None,
) -> CompiledGraph:
    """What torch.compile calls. `mode` concerns only PyTorch's own back end."""
    if unknown := set(options or ()) - set(OPTIONS):
        raise UsageError(f"expected options among {', '.join(OPTIONS)}, but found '{min(unknown)}'")
    return CompiledGraph(graph, example_inputs, options or {})
