"""Turns each kind of model into a file, through its framework's own exporter.

A framework is used only if the caller has imported it.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tilewright._errors import Error, InputError, UsageError, exporting
from tilewright._tensors import as_array, as_list

Shapes = dict[str, Sequence[int]]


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
    from onnx.external_data_helper import _get_all_tensors

    try:
        tensors = _get_all_tensors(read_onnx(path))
    except InputError:
        return set()
    names = {e.value for tensor in tensors for e in tensor.external_data if e.key == "location"}
    return set(filter(os.path.isfile, (path.parent / os.fsdecode(name) for name in names)))


def name_outputs(path: Path, names: Sequence[str]) -> None:
    import onnx

    model = read_onnx(path)
    taken = {name for node in model.graph.node for name in (*node.input, *node.output)}
    for port, name in zip(model.graph.output, names, strict=True):
        if name not in taken:
            model.graph.node.append(onnx.helper.make_node("Identity", [port.name], [name]))
            port.name = name
    path.write_bytes(model.SerializeToString())


def export_through_torch(model: Any, signature: Any, path: Path) -> bool:
    """Whether PyTorch could trace the Keras model. Keras's own first attempt is the same but for
    the care over numbers, and its second, through TorchScript, takes more models."""
    from tilewright._torch.modules import in_eval_mode, trace, write_onnx

    keras = sys.modules["keras"]
    zeros = keras.tree.map_structure(lambda x: keras.ops.zeros(x.shape, x.dtype), signature)
    names = [x.name or f"input_{i}" for i, x in enumerate(keras.tree.flatten(signature))]
    try:
        with in_eval_mode(model):
            write_onnx(trace(model, [zeros], {}), path, input_names=names)
    except Error:
        raise
    except Exception:  # Tracing raises any type.
        return False
    return True


def export_keras(model: Any, examples: Any, path: Path) -> None:
    """Without examples, the batch is 1."""
    keras = sys.modules["keras"]
    if examples is None:
        declared = getattr(model, "input", getattr(model, "inputs", None))
        if declared is None or any(None in x.shape[1:] for x in keras.tree.flatten(declared)):
            raise UsageError("this Keras model needs example inputs, as in compile(model, x)")
        examples = keras.tree.map_structure(
            lambda x: keras.ops.zeros((1, *x.shape[1:]), x.dtype), declared
        )
    if not isinstance(examples, Mapping):
        examples = as_list(examples)[0] if len(as_list(examples)) == 1 else as_list(examples)
    result = model(examples)
    ports = [port.name for port in getattr(model, "inputs", None) or ()]
    specs = [
        keras.InputSpec(
            shape=tuple(x.shape), dtype=x.dtype, name=ports[i] if i < len(ports) else None
        )
        for i, x in enumerate(map(keras.ops.convert_to_tensor, keras.tree.flatten(examples)))
    ]
    signature = keras.tree.pack_sequence_as(examples, specs)
    if keras.backend.backend() != "torch" or not export_through_torch(model, signature, path):
        model.export(str(path), format="onnx", verbose=False, input_signature=[signature])
    if isinstance(result, Mapping):
        places = [place for place, _ in keras.tree.flatten_with_path(result)]
        name_outputs(path, [".".join(map(str, place)) for place in places])


def export(model: Any, examples: Any, folder: Path) -> tuple[Path, Shapes]:
    """Returns the model's file, which may be in `folder`, and the shapes that it must be given."""
    path = folder / "model.onnx"
    if isinstance(model, str | os.PathLike):
        path = Path(model).absolute()
    elif is_instance(model, "onnx", "ModelProto"):
        path.write_bytes(model.SerializeToString())
    # Under its PyTorch back end, a Keras model is also a Module.
    elif is_instance(model, "keras", "Model"):
        with exporting():
            export_keras(model, examples, path)
        return path, {}
    elif is_instance(model, "torch.nn", "Module"):
        from tilewright._torch.modules import export_module

        with exporting():
            export_module(model, examples, path)
        return path, {}
    else:
        raise UsageError(
            "expected a path, an onnx.ModelProto, a torch.nn.Module or a Keras model, but found "
            + type(model).__name__
        )
    return path, {} if examples is None else shapes_of(examples, path)
