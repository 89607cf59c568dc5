"""Turns each kind of model into a file, through its framework's own exporter.

A framework is used only if the caller has imported it.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tilewright._dimensions import Dimension
from tilewright._errors import InputError, UsageError, exporting
from tilewright._tensors import as_array, as_list

Shapes = dict[str, Sequence[int]]


@dataclass(frozen=True)
class Exported:
    path: Path
    shapes: Shapes = field(default_factory=dict)  # Those that inputs must be given.
    dimensions: Sequence[Dimension] = ()  # What the exporter knows of those that it left open.
    spare_shapes: Shapes = field(default_factory=dict)  # To use if they cannot stay so.

    def forms(self) -> list["Exported"]:
        """To compile, the most wanted first."""
        return [self, Exported(self.path, self.spare_shapes)] if self.spare_shapes else [self]


def is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def real_inputs(graph: Any) -> list[Any]:
    """Older ONNX files list their weights among their inputs."""
    weights = {weight.name for weight in graph.initializer}
    weights |= {weight.values.name for weight in graph.sparse_initializer}
    return [port for port in graph.input if port.name not in weights]


def shapes_of(examples: Any, path: Path) -> Shapes:
    if isinstance(examples, Mapping):
        return {name: as_array(value).shape for name, value in examples.items()}
    if path.suffix != ".onnx":
        raise UsageError(f"{path}: give the example inputs by name, in a dict")
    names = [port.name for port in real_inputs(read_onnx(path).graph)]
    if len(names) != len(values := as_list(examples)):
        raise InputError(f"expected examples of the inputs {names}, but found {len(values)}")
    return shapes_of(dict(zip(names, values, strict=True)), path)


def read_onnx(path: Path) -> Any:
    """Without the weights in side files."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        return onnx.load(path, format="protobuf", load_external_data=False)
    except (DecodeError, OSError) as error:
        raise InputError(f"{path}: cannot be read as an ONNX model ({error})") from None


def side_files(path: Path) -> set[Path]:
    """Those that exist and hold an ONNX model's weights. Any other kind of file has none."""
    try:
        return side_files_of(read_onnx(path), path)
    except InputError:
        return set()


def side_files_of(model: Any, path: Path) -> set[Path]:
    from onnx.external_data_helper import _get_all_tensors

    tensors = _get_all_tensors(model)
    names = {e.value for tensor in tensors for e in tensor.external_data if e.key == "location"}
    return set(filter(os.path.isfile, (path.parent / os.fsdecode(name) for name in names)))


def export(model: Any, examples: Any, folder: Path, dynamic_shapes: Any = None) -> Exported:
    """The model's file may be in `folder`."""
    path = folder / "model.onnx"
    # Under its PyTorch back end, a Keras model is also a Module.
    is_keras = is_instance(model, "keras", "Model")
    if dynamic_shapes is not None and (is_keras or not is_instance(model, "torch.nn", "Module")):
        raise UsageError("dynamic_shapes is only for a torch.nn.Module; use dims and typical")
    if isinstance(model, str | os.PathLike):
        path = Path(model).absolute()
    elif is_instance(model, "onnx", "ModelProto"):
        path.write_bytes(model.SerializeToString())
    elif is_keras:
        from tilewright._keras import export_keras

        with exporting():
            return export_keras(model, examples, path)
    elif is_instance(model, "torch.nn", "Module"):
        from tilewright._torch.modules import export_module

        with exporting():
            return Exported(path, {}, export_module(model, examples, path, dynamic_shapes))
    else:
        raise UsageError(
            "expected a path, an onnx.ModelProto, a torch.nn.Module or a Keras model, but found "
            + type(model).__name__
        )
    return Exported(path, {} if examples is None else shapes_of(examples, path))
