"""ONNX Runtime's way of running a model, in which shapes are known only at the call."""

import os
import re
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

from tilewright._compiler import check_options, compile_for_here
from tilewright._devices import Selector
from tilewright._errors import InputError, UsageError
from tilewright._export import is_instance, read_onnx, real_inputs
from tilewright._files import WatchedFile
from tilewright._model import Model
from tilewright._tensors import Array, as_array

# Each holds the weights on the device.
KEPT_MODELS = 8


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str  # Such as "tensor(float)".
    shape: list[int | str | None]  # An open dimension is its name, or None.


def describe(port: Any) -> NodeArg:
    import onnx

    tensor = port.type.tensor_type
    shape = [
        d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in tensor.shape.dim
    ]
    element = onnx.TensorProto.DataType.Name(tensor.elem_type).lower()
    return NodeArg(port.name, f"tensor({element})", shape)


class InferenceSession:
    """Compiles the model for each set of input shapes that it meets, and for the values of the
    inputs that decide a shape.

    It takes a path, the bytes of a file, or an onnx.ModelProto. `sess_options`, `providers` and
    `provider_options` are ignored. Other options are those of compile().
    """

    def __init__(
        self,
        path_or_bytes: Any,
        sess_options: object = None,
        providers: object = None,
        provider_options: object = None,
        *,
        device: Selector = None,
        **options: Any,
    ) -> None:
        if isinstance(path_or_bytes, str | os.PathLike):
            self._path = Path(path_or_bytes).absolute()
        elif not isinstance(path_or_bytes, bytes) and not is_instance(
            path_or_bytes, "onnx", "ModelProto"
        ):
            raise UsageError(f"expected an ONNX model, but found {type(path_or_bytes).__name__}")
        else:
            self._folder = TemporaryDirectory(prefix="tilewright-")
            self._path = Path(self._folder.name) / "model.onnx"
            is_raw = isinstance(path_or_bytes, bytes)
            self._path.write_bytes(path_or_bytes if is_raw else path_or_bytes.SerializeToString())
        graph = read_onnx(self._path).graph
        self._file = WatchedFile(self._path)
        self._constants = dict(options.pop("constants", None) or {})
        check_options("InferenceSession", options)
        self._inputs = [describe(p) for p in real_inputs(graph) if p.name not in self._constants]
        self._outputs = [describe(port) for port in graph.output]
        self._options = {"device": device, **options}
        self._frozen: set[str] = set()
        self._models: OrderedDict[object, Model] = OrderedDict()
        self._lock = Lock()

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[Array]:
        """Returns the named outputs, or all of them."""
        inputs, outputs = [p.name for p in self._inputs], [p.name for p in self._outputs]
        if input_feed.keys() != set(inputs):
            raise InputError(f"expected the inputs {inputs}, but found {list(input_feed)}")
        if unknown := set(output_names or ()) - set(outputs):
            raise InputError(f"the model has no output '{min(unknown)}'; it has {outputs}")
        arrays = {name: as_array(input_feed[name]) for name in inputs}
        with self._lock:
            model = self._specialise(arrays)
        results = model.run([arrays[tensor.name] for tensor in model.signature.inputs])
        return [results[outputs.index(name)] for name in output_names or outputs]

    def _specialise(self, arrays: Mapping[str, Array]) -> Model:
        key = tuple(
            (array.shape, name in self._frozen and (array.dtype, array.tobytes()))
            for name, array in arrays.items()
        )
        if key not in self._models:
            self._file.check()
            constants = self._constants | {name: arrays[name] for name in self._frozen}
            options: Any = self._options | {"constants": constants}
            try:
                self._models[key] = compile_for_here(self._path, arrays, **options)
            except InputError as error:
                # The compiler says which inputs it must know, a node at a time.
                asked = set(re.findall(r" --const (.+?)=FILE\.npy", str(error))) & arrays.keys()
                if asked <= self._frozen:
                    raise
                self._frozen |= asked
                return self._specialise(arrays)
        self._models.move_to_end(key)
        if len(self._models) > KEPT_MODELS:
            self._models.popitem(last=False)
        return self._models[key]
