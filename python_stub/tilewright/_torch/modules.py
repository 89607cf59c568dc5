"""Exports a torch.nn.Module, which stays as it was."""

import inspect
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnx_ir.passes import common as passes
from onnxscript import optimizer
from torch.export.graph_signature import OutputKind, TensorArgument

from tilewright._dimensions import Dimension
from tilewright._errors import InputError, UsageError
from tilewright._tensors import as_list
from tilewright._torch import arithmetic, scalars, symbols
from tilewright._torch.indices import guard_indices
from tilewright._torch.internals import pytree


@contextmanager
def quietly() -> Iterator[None]:
    """Hides what PyTorch's exporter says of its own code."""
    log = logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            warnings.simplefilter("ignore", DeprecationWarning)
            yield
    finally:
        log.setLevel(level)


@contextmanager
def in_eval_mode(module: Any) -> Iterator[None]:
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for part, training in modes:
            part.training = training


def own_copy(value: Any) -> Any:
    """The exporter would merge two inputs that have one tensor as their example."""
    if isinstance(value, np.ndarray):
        return torch.tensor(value)
    return value.detach().clone() if torch.is_tensor(value) else value


def trace(
    module: Any, by_position: Sequence[Any], by_name: Mapping[str, Any], dynamic_shapes: Any = None
) -> Any:
    """Returns an ExportedProgram. Refuses what ONNX would get wrong."""
    examples = pytree.tree_map(own_copy, (tuple(by_position), dict(by_name)))
    with torch.no_grad(), quietly():
        program = torch.export.export(
            module, *examples, dynamic_shapes=dynamic_shapes, strict=False
        )
        program = program.run_decompositions(scalars.decompositions() | arithmetic.DECOMPOSITIONS)
    if changes(program) - {OutputKind.USER_INPUT_MUTATION}:
        raise InputError("the model changes a buffer or a weight; pass its state in and out")
    if any("as_strided" in str(node.target) for node in program.graph.nodes):
        raise InputError("the model uses as_strided, but ONNX has no strides")
    return program


def changes(program: Any) -> set[Any]:
    return {spec.kind for spec in program.graph_signature.output_specs} - {OutputKind.USER_OUTPUT}


def simplify(model: Any) -> None:
    """The exporter's optimiser, less the rewrites, which take x + 1e-9 and x * 1.000001 for x."""
    optimizer.inline(model)
    optimizer.fold_constants(model, onnx_shape_inference=True)
    optimizer.remove_unused_nodes(model)
    passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
    passes.LiftSubgraphInitializersToMainGraphPass()(model)
    passes.DeduplicateInitializersPass()(model)
    passes.CommonSubexpressionEliminationPass()(model)
    passes.OutputFixPass()(model)
    passes.NameFixPass()(model)


def write_onnx(program: Any, path: Path, **names: Any) -> list[Dimension]:
    """Returns the open dimensions. `names` are the exporter's `input_names` and `output_names`, and
    the `dynamic_shapes` from which it names dimensions."""
    guard_indices(program)
    with quietly():
        exported = torch.onnx.export(
            program,
            dynamo=True,
            verbose=False,
            custom_translation_table=scalars.TRANSLATIONS,
            optimize=False,
            **names,
        )
        scalars.check_exact(exported.exported_program)
        simplify(exported.model)
        exported.save(path)
    return symbols.open_dimensions(program, exported.model)


def key_names(program: Any) -> list[str] | None:
    """Of the tensors in a result that is a dict. Nested keys are joined by dots."""
    specs = [s for s in program.graph_signature.output_specs if s.kind == OutputKind.USER_OUTPUT]
    result = pytree.tree_unflatten([torch.empty(0) for _ in specs], program.call_spec.out_spec)
    if not isinstance(result, Mapping):
        return None
    places = [place for place, _ in pytree.tree_flatten_with_path(dict(result))[0]]
    return [
        ".".join(str(step).strip("[]'.") for step in place)
        for place, spec in zip(places, specs, strict=True)
        if isinstance(spec.arg, TensorArgument) or spec.arg.value is not None
    ]


def in_order(module: Any, by_name: Mapping[str, Any]) -> dict[str, Any]:
    order = [*inspect.signature(module.forward).parameters, *by_name]
    return {key: by_name[key] for key in order if key in by_name}


def export_module(module: Any, examples: Any, path: Path, dynamic_shapes: Any) -> list[Dimension]:
    """Inputs that are given by name take the order of forward's parameters."""
    if examples is None:
        raise UsageError("a torch.nn.Module needs example inputs, as in compile(module, (x,))")
    # The exporter matches their names with the inputs by position.
    if isinstance(dynamic_shapes, Mapping):
        dynamic_shapes = in_order(module, dynamic_shapes)
    with in_eval_mode(module):
        if isinstance(examples, Mapping):
            program = trace(module, (), in_order(module, examples), dynamic_shapes)
        else:
            program = trace(module, as_list(examples), {}, dynamic_shapes)
        return write_onnx(
            program, path, output_names=key_names(program), dynamic_shapes=dynamic_shapes
        )
