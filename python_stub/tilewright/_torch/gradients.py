"""Runs Dynamo's graphs with gradients, through the forward and backward graphs of AOTAutograd."""

import warnings
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from functorch.compile import aot_function, default_partition, make_boxed_func
from torch.autograd.forward_ad import unpack_dual

from tilewright._errors import Error, TilewrightWarning, exporting
from tilewright._torch.aten.lowering import decompositions
from tilewright._torch.aten.program import Compiled
from tilewright._torch.graphs import Number, check_effects
from tilewright._torch.internals import keeping_saved_tensors, trace_atens

# Sets of shapes, for one graph.
KEPT_VARIANTS = 8


def needs_gradient(value: Any) -> bool:
    return bool(getattr(value, "requires_grad", False))


def has_tangent(value: Any) -> bool:
    """Whether forward-mode differentiation follows it, which only an eager run can do."""
    return bool(torch.is_tensor(value)) and unpack_dual(value).tangent is not None


class Variant:
    """A graph for one set of shapes and numbers. It is traced at its first call."""

    def __init__(self, graph: Any, fixed: Mapping[int, Any], options: Mapping[str, Any]) -> None:
        self._graph, self._fixed, self._options = graph, fixed, options
        self._visible = 0
        self.is_traced = False
        self._function = aot_function(
            self.call_graph,
            fw_compiler=lambda module, _: self._compile(module, self._visible),
            bw_compiler=lambda module, _: self._compile(module),
            inference_compiler=lambda module, _: self._compile(module),
            partition_fn=self._partition,
            decompositions=decompositions(),
        )

    def call_graph(self, *tensors: Any) -> Any:
        given, count = iter(tensors), len(tensors) + len(self._fixed)
        return self._graph(
            *(self._fixed[n] if n in self._fixed else next(given) for n in range(count))
        )

    def _partition(self, joint: Any, inputs: Any, *, num_fwd_outputs: int, **rest: Any) -> Any:
        self._visible = num_fwd_outputs
        return default_partition(joint, inputs, num_fwd_outputs=num_fwd_outputs, **rest)

    def _compile(self, module: Any, visible: int | None = None) -> Any:
        self.is_traced = True
        return make_boxed_func(Compiled(module, visible, self._options))

    def tensors_among(self, arguments: Sequence[Any]) -> list[Any]:
        return [value for n, value in enumerate(arguments) if n not in self._fixed]

    def __call__(self, arguments: Sequence[Any]) -> Any:
        with nullcontext() if self.is_traced else keeping_saved_tensors():
            return self._function(*self.tensors_among(arguments))


class Trainer:
    """Compiles a graph whose weights are inputs. `numbers` are the places of Python's numbers."""

    def __init__(self, graph: Any, numbers: Sequence[int], options: Mapping[str, Any]) -> None:
        self.graph, self._numbers, self._options = graph, numbers, options
        self._variants: OrderedDict[object, Variant] = OrderedDict()
        self.is_used = self._is_eager = False

    def _variant_for(self, arguments: Sequence[Any]) -> Variant:
        numbers = {n: arguments[n] for n in self._numbers}
        plain = {n: v.item() if torch.is_tensor(v) else v for n, v in numbers.items()}
        tensors = [value for n, value in enumerate(arguments) if n not in numbers]
        key = (repr(plain), *[(t.shape, t.stride(), t.dtype, t.requires_grad) for t in tensors])
        if key not in self._variants:
            fixed = {n: Number(plain[n]) if torch.is_tensor(v) else v for n, v in numbers.items()}
            self._variants[key] = Variant(self.graph, fixed, self._options)
        self._variants.move_to_end(key)
        if len(self._variants) > KEPT_VARIANTS:
            self._variants.popitem(last=False)
        return self._variants[key]

    def can_repeat(self, arguments: Sequence[Any]) -> bool:
        """Whether the graph only computes new tensors, and the same ones each time."""
        variant = self._variant_for(arguments)
        tensors = list(map(detached, variant.tensors_among(arguments)))
        try:
            with exporting():
                check_effects(self.graph)
                traced = trace_atens(variant.call_graph, tensors, {}, joint=False)
        except Error:
            return False
        # An attention has this tag even if it drops nothing, but with dropout it is taken apart.
        return not any(
            torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
            for node in traced.graph.nodes
            if "attention" not in str(node.target)
        )

    def __call__(self, arguments: Sequence[Any]) -> Any:
        self.is_used = True
        if not self._is_eager:
            variant = self._variant_for(arguments)
            try:
                return variant(arguments)
            except Exception as error:
                if variant.is_traced:
                    raise
                reason = str(error).strip().partition("\n")[0]
            self._is_eager = True
            warnings.warn(f"a graph runs eagerly: {reason}", TilewrightWarning, stacklevel=2)
        return self.graph(*arguments)


def detached(value: Any) -> Any:
    return value.detach().requires_grad_(value.requires_grad) if torch.is_tensor(value) else value


def run_alone(trainer: Trainer, arguments: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """Gives the arguments as the leaves of a new history, and the results that it leads to."""
    leaves = list(map(detached, arguments))
    with torch.enable_grad():
        return leaves, list(trainer(leaves))


class Differentiable(torch.autograd.Function):  # type: ignore[misc]
    """For a graph that only computes new tensors, and so can be run again.

    With a `shortcut`, the forward pass is that and keeps nothing, as no gradient may be asked for.
    AOTAutograd's gradients have none of their own, so under `create_graph` they are eager.
    """

    @staticmethod
    def forward(
        context: Any,
        trainer: Trainer,
        shortcut: Callable[..., Any] | None,
        differentiable: Sequence[bool],
        *arguments: Any,
    ) -> Any:
        context.trainer, context.history = trainer, None
        context.others = [None if torch.is_tensor(value) else value for value in arguments]
        context.save_for_backward(*(v if torch.is_tensor(v) else None for v in arguments))
        if shortcut:
            results = shortcut(*arguments)
        else:
            context.history = run_alone(trainer, arguments)
            results = tuple(r.detach() if torch.is_tensor(r) else r for r in context.history[1])
        pairs = zip(results, differentiable, strict=True)
        context.mark_non_differentiable(*(r for r, has in pairs if torch.is_tensor(r) and not has))
        return results

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        pairs = zip(context.saved_tensors, context.others, strict=True)
        arguments = [other if saved is None else saved for saved, other in pairs]
        # A second backward pass makes the history again, so that the first may free it.
        history, context.history = context.history, None
        if is_nested := torch.is_grad_enabled():
            # Views keep apart two arguments of which one was computed from the other.
            arguments = [a.view_as(a) if torch.is_tensor(a) else a for a in arguments]
            history = arguments, context.trainer.graph(*arguments)
        leaves, results = history or run_alone(context.trainer, arguments)
        pairs = zip(results, gradients, strict=True)
        results, seeds = zip(*(pair for pair in pairs if needs_gradient(pair[0])), strict=True)
        wanted = list(filter(needs_gradient, leaves))
        options = {"allow_unused": True, "create_graph": is_nested}
        found = iter(torch.autograd.grad(results, wanted, seeds, **options))
        return None, None, None, *(next(found) if needs_gradient(a) else None for a in leaves)
