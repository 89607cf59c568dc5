"""Builds a whole training step: the loss, its gradients, clipping and the update."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import prod
from typing import Any

import torch

from tilewright._torch.aten.builder import Graph, Value, memory_order
from tilewright._torch.aten.executable import new_graph
from tilewright._torch.aten.lowering import lower
from tilewright._torch.aten.program import take_input
from tilewright._torch.optimizers import Rule
from tilewright._torch.residence import device_order


@dataclass(frozen=True)
class Cohort:
    """Parameters of one group that have had equally many steps."""

    group: int
    rule: Rule
    members: tuple[int, ...]  # By their places among the net's tensors.


class Part:
    """A graph whose first inputs stay on the device. Its last is a vector of numbers.

    Its last outputs are the new values of the inputs in `changed`.
    """

    def __init__(
        self,
        graph: Graph,
        residents: Sequence[Any],
        given: Sequence[tuple[Any, list[int]]],
        count: int,
    ) -> None:
        self.graph = graph
        self.orders = [device_order(tensor.dim()) for tensor in residents]
        self.held = [
            take_input(self.graph, *pair) for pair in zip(residents, self.orders, strict=True)
        ]
        self.given = [take_input(self.graph, *pair) for pair in given]
        vector = self.graph.input([count], torch.float32)
        self.numbers = [vector.slice(0, n, n + 1).reshape() for n in range(count)]
        self.changed: dict[int, Value] = {}

    def laid(self, number: int, value: Value | None = None) -> Value:
        """A resident input, or a value of its shape, with its axes as the device holds it."""
        return (value or self.held[number]).permute(*self.orders[number])

    def finish(self, *results: Value) -> None:
        for value in results:
            self.graph.output(value)
        # These are copied to their buffers only once the whole run has succeeded.
        for value in self.changed.values():
            self.graph.output(value, is_lent=False)


class StepPlan:
    """The residents are the net's tensors, and then the optimiser's, which `slots` lists.

    The numbers are the loss's scale, the largest norm, and each cohort's `names`. There is one
    part, from the batch to the loss. If processes share their gradients, it also gives those of
    `learners`, and a second part takes their means.
    """

    def __init__(
        self,
        joint: Any,
        tensors: Sequence[Any],
        batch: Sequence[Any],
        names: Mapping[Cohort, Sequence[str]],
        options: Mapping[str, Any],
        *,
        clips: bool,
        shares: bool,
    ) -> None:
        loss, *results = joint.graph.output_node().args[0]
        news, slopes = results[: len(tensors)], results[len(tensors) :]
        # Those that the loss does not depend on are left alone, as in PyTorch.
        self.cohorts = [
            replace(cohort, members=tuple(m for m in cohort.members if slopes[m] is not None))
            for cohort in names
        ]
        self.learners = [member for cohort in self.cohorts for member in cohort.members]
        self.slots = [(m, slot) for c in self.cohorts for m in c.members for slot in c.rule.slots]
        self.batch_orders = list(map(memory_order, batch))
        self._names, self._clips = list(names.values()), clips
        residents = [*tensors, *(tensors[member] for member, _ in self.slots)]
        count = 2 + sum(map(len, self._names))

        part = Part(
            new_graph(options), residents, list(zip(batch, self.batch_orders, strict=True)), count
        )
        scale = part.numbers[0]
        inputs = [*part.held[: len(tensors)], *part.given, scale.to(loss.meta["val"].dtype)]
        values = lower(part.graph, joint, inputs)
        part.graph.label = "update"
        for number, node in enumerate(news):
            if node and values[node] is not part.held[number]:
                part.changed[number] = part.laid(number, values[node])
        gradients = {m: part.laid(m, values[slopes[m]]).stored(exact=True) for m in self.learners}
        self.parts = [part]
        if not shares:
            self._update(part, gradients, scale.op("Reciprocal"))
            part.finish(values[loss])
            return
        part.finish(values[loss], *(gradient / scale for gradient in gradients.values()))
        second = Part(
            new_graph(options),
            residents,
            [(tensors[m], part.orders[m]) for m in self.learners],
            count,
        )
        pairs = zip(self.learners, second.given, strict=True)
        self._update(
            second, {m: second.laid(m, mean) for m, mean in pairs}, second.numbers[0].like(1)
        )
        second.finish()
        self.parts.append(second)

    def _update(self, part: Part, gradients: Mapping[int, Value], factor: Value) -> None:
        """The true gradients are these times `factor`."""
        numbers = iter(part.numbers[1:])
        most = next(numbers)
        if self._clips:
            size = norm(list(gradients.values()), factor)
            factor = (factor * (most / (size + 1e-6)).op("Min", 1)).stored(exact=True)
        places = {key: n for n, key in enumerate(self.slots, len(part.held) - len(self.slots))}
        for cohort, names in zip(self.cohorts, self._names, strict=True):
            settings = {name: next(numbers) for name in names}
            for member in cohort.members:
                state = {slot: part.laid(places[member, slot]) for slot in cohort.rule.slots}
                gradient = partial(Value.__mul__, gradients[member], factor * settings["sign"])
                part.changed[member] = cohort.rule.update(
                    part.laid(member), gradient, state, settings
                )
                part.changed |= {places[member, slot]: value for slot, value in state.items()}


def norm(gradients: Sequence[Value], factor: Value) -> Value:
    """Of them all together, each times `factor`. Rows are summed first, which all cores share."""
    sums = []
    for gradient in gradients:
        rows = gradient.reshape(prod(gradient.shape[:-1]), prod(gradient.shape[-1:])) * factor
        sums.append((rows * rows).sum(1).stored(exact=True).sum(0).stored(exact=True))
    return reduce(Value.__add__, sums).reshape().op("Sqrt")
