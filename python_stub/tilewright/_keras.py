"""Exports a Keras model, under whichever back end the caller has chosen."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tilewright._dimensions import Dimension
from tilewright._errors import Error, UsageError
from tilewright._export import Exported, Shapes, read_onnx, real_inputs
from tilewright._tensors import as_list


def name_outputs(path: Path, names: Sequence[str]) -> None:
    import onnx

    model = read_onnx(path)
    taken = {name for node in model.graph.node for name in (*node.input, *node.output)}
    for port, name in zip(model.graph.output, names, strict=True):
        if name not in taken:
            model.graph.node.append(onnx.helper.make_node("Identity", [port.name], [name]))
            port.name = name
    path.write_bytes(model.SerializeToString())


@contextmanager
def sparing_open_sizes() -> Iterator[None]:
    """Each layer calls int() on its input's sizes, which fixes one that PyTorch is tracing. Keras
    takes JAX's for None instead, and meanwhile does the same with these."""
    backend: Any = sys.modules["keras.src.backend"]
    standardize, symbol = backend.standardize_shape, sys.modules["torch"].SymInt

    def sparing(shape: Any) -> Any:
        if isinstance(shape, tuple):
            shape = tuple(None if isinstance(size, symbol) else size for size in shape)
        return standardize(shape)

    backend.standardize_shape = sparing
    try:
        yield
    finally:
        backend.standardize_shape = standardize


def export_through_torch(model: Any, signature: Any, path: Path) -> bool:
    """Whether PyTorch could trace the Keras model. Keras's own first attempt is the same but for
    the care over numbers, and its second, through TorchScript, takes more models."""
    from tilewright._torch.modules import in_eval_mode, trace, write_onnx

    keras, torch = sys.modules["keras"], sys.modules["torch"]
    specs = keras.tree.flatten(signature)
    # PyTorch would fix a batch of 1.
    zeros = [keras.ops.zeros([2 if n is None else n for n in x.shape], x.dtype) for x in specs]
    inputs = [keras.tree.pack_sequence_as(signature, zeros)]
    dynamic = torch.export.ShapesCollection()
    for spec, tensor in zip(specs, zeros, strict=True):
        dynamic[tensor] = {0: torch.export.Dim.DYNAMIC} if None in spec.shape else {}
    names = [x.name or f"input_{i}" for i, x in enumerate(specs)]
    try:
        with in_eval_mode(model), sparing_open_sizes():
            program = trace(model, inputs, {}, dynamic.dynamic_shapes(model, tuple(inputs)))
            write_onnx(program, path, input_names=names)
    except Error:
        raise
    except Exception:  # Tracing raises any type.
        return False
    return True


def open_batch(path: Path, shapes: Sequence[Sequence[int]]) -> Exported:
    """Calls it "batch", whatever the exporter did. `shapes` are those of the examples."""
    model = read_onnx(path)
    spare: Shapes = {}
    for port, shape in zip(real_inputs(model.graph), shapes, strict=False):
        if (dims := port.type.tensor_type.shape.dim) and not dims[0].HasField("dim_value"):
            dims[0].dim_param = "batch"
            spare[port.name] = (shape[0], *(dim.dim_value for dim in dims[1:]))
    if not spare:
        return Exported(path)
    path.write_bytes(model.SerializeToString())
    return Exported(path, {}, [Dimension("batch", next(iter(spare.values()))[0])], spare)


def keras_signature(model: Any, examples: Any, *, opens_batch: bool) -> Any:
    keras = sys.modules["keras"]
    ports = getattr(model, "inputs", None) or ()
    specs = []
    for i, x in enumerate(map(keras.ops.convert_to_tensor, keras.tree.flatten(examples))):
        port = ports[i] if i < len(ports) else None
        is_open = opens_batch and port is not None and port.shape[:1] == (None,)
        shape = (None, *x.shape[1:]) if is_open else tuple(x.shape)
        name = None if port is None else port.name
        specs.append(keras.InputSpec(shape=shape, dtype=x.dtype, name=name))
    return keras.tree.pack_sequence_as(examples, specs)


def write_keras(model: Any, examples: Any, path: Path) -> None:
    keras = sys.modules["keras"]
    signature = keras_signature(model, examples, opens_batch=True)
    if keras.backend.backend() == "torch":
        if export_through_torch(model, signature, path):
            return
        # TorchScript may leave the example's batch in a graph that declares an open one.
        signature = keras_signature(model, examples, opens_batch=False)
        if export_through_torch(model, signature, path):
            return
    model.export(str(path), format="onnx", verbose=False, input_signature=[signature])


def export_keras(model: Any, examples: Any, path: Path) -> Exported:
    """A batch that the model leaves open stays so. It is typically the examples', or 1."""
    keras = sys.modules["keras"]
    if examples is None:
        declared = getattr(model, "input", getattr(model, "inputs", None))
        if declared is None or any(None in x.shape[1:] for x in keras.tree.flatten(declared)):
            raise UsageError("this Keras model needs example inputs, as in compile(model, x)")
        examples = keras.tree.map_structure(
            lambda x: keras.ops.zeros((x.shape[0] or 1, *x.shape[1:]), x.dtype), declared
        )
    if not isinstance(examples, Mapping):
        examples = as_list(examples)[0] if len(as_list(examples)) == 1 else as_list(examples)
    result = model(examples)
    write_keras(model, examples, path)
    if isinstance(result, Mapping):
        places = [place for place, _ in keras.tree.flatten_with_path(result)]
        name_outputs(path, [".".join(map(str, place)) for place in places])
    return open_batch(
        path, [keras.ops.convert_to_tensor(x).shape for x in keras.tree.flatten(examples)]
    )
