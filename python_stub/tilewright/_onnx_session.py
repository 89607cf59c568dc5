"""ONNX Runtime's way of running a model, in which shapes are known only at the call."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tilewright._compiler import check_options
from tilewright._devices import Selector
from tilewright._errors import Error, InputError, UsageError
from tilewright._export import is_instance, read_onnx, real_inputs, side_files_of
from tilewright._onnx_options import PROVIDER, ModelMetadata, SessionOptions
from tilewright._onnx_packages import Packages
from tilewright._tensors import Array, as_array


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str  # Such as "tensor(float)".
    shape: list[int | str | None]  # An open dimension is its name, or None.


def describe(port: Any) -> NodeArg:
    import onnx

    tensor = port.type.tensor_type
    shape = [
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else d.dim_param or None
        for d in tensor.shape.dim
    ]
    element = onnx.TensorProto.DataType.Name(tensor.elem_type).lower()
    return NodeArg(port.name, f"tensor({element})", shape)


def metadata_of(model: Any) -> ModelMetadata:
    return ModelMetadata(
        producer_name=model.producer_name,
        graph_name=model.graph.name,
        graph_description=model.graph.doc_string,
        domain=model.domain,
        description=model.doc_string,
        version=model.model_version,
        custom_metadata_map={entry.key: entry.value for entry in model.metadata_props},
    )


class InferenceSession:
    """Compiles the model at its first run, for all shapes, and keeps the package on disk.

    It takes a path, the bytes of a file, or an onnx.ModelProto. `device` says where it runs, and
    `providers` do not. Other options are those of compile().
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
        for unused in ("disabled_optimizers", "enable_fallback", "read_config_from_model"):
            options.pop(unused, None)
        check_options("InferenceSession", options)
        model = read_onnx(self._path)
        constants = options.get("constants") or {}
        self._inputs = [describe(p) for p in real_inputs(model.graph) if p.name not in constants]
        self._outputs = [describe(port) for port in model.graph.output]
        self._metadata = metadata_of(model)
        self._session_options = SessionOptions() if sess_options is None else sess_options
        if isinstance(sess_options, SessionOptions) and sess_options._dims:
            declared = {size for port in self._inputs for size in port.shape}
            dims = {name: size for name, size in sess_options._dims.items() if name in declared}
            options["dims"] = dims | dict(options.get("dims") or {})
        side_files = side_files_of(model, self._path)
        self._packages = Packages(self._path, side_files, {"device": device, **options})

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """None, as weights are compiled in."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> Any:
        return self._session_options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(self, providers: object = None, provider_options: object = None) -> None:
        """Changes nothing: only `device` says where the model runs."""

    def enable_fallback(self) -> None:
        """Changes nothing, as there is only one provider."""

    def disable_fallback(self) -> None:
        """Changes nothing, as there is only one provider."""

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
        if getattr(run_options, "terminate", False):
            raise Error("the run was not started, as its options say to terminate")
        model = self._packages.find(arrays)
        results = model.run(
            [arrays[tensor.name] for tensor in model.signature.inputs],
            cancel=lambda: getattr(run_options, "terminate", False),
        )
        return [results[outputs.index(name)] for name in output_names or outputs]
