"""Runs whole training steps, while the weights and the optimiser's state stay on the device."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch

from tilewright._errors import InputError, UsageError
from tilewright._torch.aten.executable import Executable, draw_seed
from tilewright._torch.internals import has_gradient_hooks, has_step_hooks, note_step, pytree
from tilewright._torch.optimizers import rule_of
from tilewright._torch.residence import Residence
from tilewright._torch.steps import Cohort, StepPlan
from tilewright._torch.tracing import Objective

# In f16 the loss is scaled, so that small gradients do not vanish. An overflow halves the scale,
# and the step is taken again. So many steps without one double it.
FIRST_SCALE, GROWTH_STEPS = 2.0**16, 2000
OVERFLOW = "too large for f16"
# For shapes of the batch, and settings of the net.
KEPT_PROGRAMS = 8
PLAIN = bool | int | float | str | None


def as_batch(x: Any, y: Any) -> Any:
    """Its leaves are tensors, or plain values that a program may be made for."""

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray):
            return torch.from_numpy(leaf)
        if not (torch.is_tensor(leaf) or isinstance(leaf, PLAIN)):
            raise UsageError(
                f"expected tensors and numbers in a batch, but found a {type(leaf).__name__}"
            )
        return leaf

    return pytree.tree_map(convert, (dict(x) if isinstance(x, Mapping) else x, y))


def tensors_in(batch: Any) -> list[Any]:
    return [leaf for leaf in pytree.tree_leaves(batch) if torch.is_tensor(leaf)]


def find_cohorts(tensors: Sequence[Any], optimizer: Any) -> dict[Cohort, int]:
    """With the number of steps that each has had."""
    places = {id(tensor): number for number, tensor in enumerate(tensors)}
    found = defaultdict(list)
    for number, group in enumerate(optimizer.param_groups):
        rule = rule_of(optimizer, group)
        for tensor in group["params"]:
            if id(tensor) not in places:
                raise UsageError("the optimizer has a parameter that is not the net's")
            if has_gradient_hooks(tensor):
                raise UsageError("a whole step cannot call a parameter's hooks; use torch.compile")
            if (tensor.dtype, tensor.device.type) != (torch.float32, "cpu"):
                kind = f"{tensor.dtype} on {tensor.device}"
                raise UsageError(f"expected parameters of float32 on the CPU, but found {kind}")
            if tensor.requires_grad:
                age = rule.age(optimizer.state.get(tensor, {}))
                found[number, rule, age].append(places[id(tensor)])
    return {Cohort(number, rule, tuple(own)): age for (number, rule, age), own in found.items()}


def settings_of(optimizer: Any, cohort: Cohort, age: int) -> dict[str, float]:
    group = optimizer.param_groups[cohort.group]
    return {"sign": -1 if group["maximize"] else 1, **cohort.rule.numbers(group, age)}


class Visit:
    """A run of steps with one plan, between sending the tensors and bringing them back."""

    def __init__(
        self,
        plan: StepPlan,
        programs: Sequence[Executable],
        tensors: Sequence[Any],
        optimizer: Any,
        ages: Sequence[int],
    ) -> None:
        self.plan, self._programs, self._optimizer = plan, programs, optimizer
        self._ages, self._steps = ages, 0
        self._states = {member: optimizer.state[tensors[member]] for member, _ in plan.slots}
        # Their buffers start as zeros. A step that fails must not leave them.
        self._made = dict.fromkeys(
            key for key in plan.slots if self._states[key[0]].get(key[1]) is None
        )
        for member, slot in self._made:
            self._states[member][slot] = torch.empty_like(tensors[member])
        self._record_ages()
        residents = [*tensors, *(self._states[member][slot] for member, slot in plan.slots)]
        ports = programs[0].model.signature.inputs[: len(residents)]
        self._buffers = [programs[0].model.buffer(port.name) for port in ports]
        self._destinations = [
            {
                port.name: self._buffers[n]
                for port, n in zip(
                    reversed(program.model.signature.outputs), reversed(part.changed), strict=False
                )
            }
            for program, part in zip(programs, plan.parts, strict=True)
        ]
        counts = [state["step"] for state in self._states.values() if "step" in state]
        blank = [len(tensors) + n for n, key in enumerate(plan.slots) if key in self._made]
        self._residence = Residence(residents, self._buffers, blank, counts, self.end)
        self.is_over = False

    def _record_ages(self) -> None:
        for cohort, age in zip(self.plan.cohorts, self._ages, strict=True):
            for member in filter(self._states.__contains__, cohort.members):
                cohort.rule.record_age(self._states[member], age + self._steps)

    def _run_part(
        self, part: int, given: Sequence[Any], numbers: Any, seed: int | None
    ) -> list[Any]:
        into = self._destinations[part]
        results = self._programs[part].run([*self._buffers, *given, numbers], into=into, seed=seed)
        return list(map(torch.from_numpy, results[: len(results) - len(into)]))

    def run(self, batch: Any, scale: float, clip: float, seed: int | None, peers: Any) -> Any:
        """A step that fails changes nothing. `peers` is the group of processes, if there is one."""
        settings = [scale, clip]
        for cohort, age in zip(self.plan.cohorts, self._ages, strict=True):
            settings += settings_of(self._optimizer, cohort, age + self._steps).values()
        numbers = np.array(settings, np.float32)
        pairs = zip(tensors_in(batch), self.plan.batch_orders, strict=True)
        loss, *gradients = self._run_part(
            0, [t.permute(order) for t, order in pairs], numbers, seed
        )
        if peers is not None:
            joined = torch.cat([gradient.flatten() for gradient in gradients]) / peers.size()
            torch.distributed.all_reduce(joined, group=peers)
            means = zip(
                joined.split([gradient.numel() for gradient in gradients]), gradients, strict=True
            )
            self._run_part(1, [mean.view_as(like) for mean, like in means], numbers, None)
        self._steps += 1
        return loss

    def end(self) -> None:
        if self.is_over:
            return
        self.is_over = True
        changed = [number for part in self.plan.parts for number in part.changed]
        self._residence.fetch(changed if self._steps else [])
        self._record_ages()
        for member, slot in () if self._steps else self._made:
            del self._states[member][slot]


class Step:
    """`step(x, y)` trains on one batch, and returns the loss."""

    def __init__(
        self,
        net: Any,
        loss: Callable[..., Any],
        optimizer: Any,
        clip: float | None,
        options: Mapping[str, Any],
    ) -> None:
        self._peers = None
        if isinstance(net, torch.nn.parallel.DistributedDataParallel):
            net, self._peers = net.module, net.process_group
        if clip is not None and not clip > 0:
            raise UsageError(f"expected a positive norm to clip to, but found {clip}")
        self._objective, self._optimizer = Objective(net, loss), optimizer
        find_cohorts(self._objective.tensors(), optimizer)
        self._clip, self._options = clip, options
        self._programs: dict[object, tuple[StepPlan, list[Executable]]] = {}
        self._visit: Visit | None = None
        self._is_closed = False
        self._made_for: object = None

    def _circumstances(self, batch: Any) -> object:
        """What a program is made for, as far as that shows without using a resident tensor."""
        leaves, structure = pytree.tree_flatten(batch)
        return (
            tuple(
                [(v.shape, v.stride(), v.dtype) if torch.is_tensor(v) else repr(v) for v in leaves]
            ),
            str(structure),
            tuple(
                [
                    v
                    for module in self._objective.modules()
                    for v in vars(module).values()
                    if isinstance(v, PLAIN)
                ]
            ),
            tuple([rule_of(self._optimizer, group) for group in self._optimizer.param_groups]),
        )

    def _holdings(self) -> list[int]:
        """The tensors of the net and the optimiser, by identity. Loading may replace them."""
        states = (value for state in self._optimizer.state.values() for value in state.values())
        trained = (tensor for group in self._optimizer.param_groups for tensor in group["params"])
        return list(map(id, chain(self._objective.tensors(), trained, states)))

    def _begin(self, batch: Any, circumstances: object) -> Visit:
        tensors = self._objective.tensors()
        ages = find_cohorts(tensors, self._optimizer)
        key = (circumstances, tuple(ages), tuple((t.shape, t.dtype) for t in tensors))
        if key not in self._programs:
            trained = {member for cohort in ages for member in cohort.members}
            joint = self._objective.trace(trained, batch)
            names = {c: list(settings_of(self._optimizer, c, age)) for c, age in ages.items()}
            modes = {"clips": bool(self._clip), "shares": self._peers is not None}
            plan = StepPlan(joint, tensors, tensors_in(batch), names, self._options, **modes)
            self._programs[key] = (
                plan,
                [Executable(part.graph, self._options) for part in plan.parts],
            )
        self._programs[key] = self._programs.pop(key)
        if len(self._programs) > KEPT_PROGRAMS:
            del self._programs[next(iter(self._programs))]
        return Visit(*self._programs[key], tensors, self._optimizer, list(ages.values()))

    def __call__(self, x: Any, y: Any = None) -> Any:
        if self._is_closed:
            raise UsageError("the step was called after its `with` block had ended")
        if has_step_hooks(self._optimizer):
            raise UsageError("a whole step cannot call the optimizer's hooks; use torch.compile")
        batch = as_batch(x, y)
        circumstances = self._circumstances(batch)
        visit = self._visit
        if not visit or visit.is_over or self._made_for != (circumstances, self._holdings()):
            self._leave()
            visit = self._visit = self._begin(batch, circumstances)
            self._made_for = (circumstances, self._holdings())
        seed = draw_seed(visit.plan.parts[0].graph)
        run = partial(visit.run, batch, clip=self._clip or 0, seed=seed, peers=self._peers)
        loss = self._run_scaled(run) if self._options.get("precision") == "f16" else run(1)
        note_step(self._optimizer)
        return loss

    def _run_scaled(self, run: Callable[[float], Any]) -> Any:
        """The scale lies in the optimiser's first group, so that its checkpoint has it."""
        group = self._optimizer.param_groups[0]
        scale, steady = group.get("loss_scale", (FIRST_SCALE, 0))
        while True:
            try:
                loss = run(scale)
                break
            except InputError as error:
                if OVERFLOW not in str(error):
                    raise
                if scale <= 1 / FIRST_SCALE:
                    where = str(error).partition(";")[0]
                    raise InputError(f"{where}, whatever the loss's scale; train in f32") from None
                scale, steady = scale / 2, 0
        group["loss_scale"] = (2 * scale, 0) if steady + 1 == GROWTH_STEPS else (scale, steady + 1)
        return loss

    def _leave(self) -> None:
        if self._visit:
            self._visit.end()
        self._visit = None

    def close(self) -> None:
        self._is_closed = True
        self._leave()
        self._programs.clear()
