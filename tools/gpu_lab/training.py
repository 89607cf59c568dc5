"""Checks whole training steps against eager PyTorch's losses, and times both in turns."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial

import numpy as np

import tilewright
from benchmark import learners
from benchmark.turns import alternate, take_turn
from gpu_lab import pytorch
from gpu_lab.kit import Facts, Kit, noting
from gpu_lab.standings import standings

# Of each loss. Later ones drift apart in any two engines.
TOLERANCES = {"f32": 1e-3, "f16": 2e-2}
CHECKED_STEPS = 2
RIVAL = "eager f32"

Step = Callable[[], float]


def eager_step(learner: learners.Learner) -> Step:
    """As ours does, it takes its batch from the host's memory, and leaves the loss there."""
    pytorch.choose_algorithms(pytorch.MODES[RIVAL])
    net, (x, y) = learner.net.to(pytorch.PLACE), learner.draw_batch()
    optimizer = learner.make_optimizer(net.parameters())

    def step() -> float:
        optimizer.zero_grad()
        (loss := learners.loss(net(x.to(pytorch.PLACE)), y.to(pytorch.PLACE))).backward()
        optimizer.step()
        return float(loss.detach())

    return step


def whole_step(lifetime: ExitStack, learner: learners.Learner, **options: object) -> Step:
    x, y = learner.draw_batch()
    optimizer = learner.make_optimizer(learner.net.parameters())
    start: Callable[..., AbstractContextManager[Callable[..., float]]] = tilewright.training
    step = lifetime.enter_context(start(learner.net, learners.loss, optimizer, **options))
    return lambda: float(step(x, y))


def train(kit: Kit, device: Facts, name: str, is_small: bool, rounds: int) -> Facts:
    make = partial(learners.make, name, small=is_small)
    options = {"device": device["address"], "database": False, "progress": False}
    steps: dict[str, Step] = {}
    losses: dict[str, list[float]] = {}
    faults: list[str] = []

    def enter(label: str, step: Step) -> None:
        losses[label] = [step() for _ in range(CHECKED_STEPS)]
        steps[label] = step

    with ExitStack() as lifetime:
        for precision in TOLERANCES:
            with noting(faults, precision):
                enter(precision, whole_step(lifetime, make(), precision=precision, **options))
        kit.use_machine(alone=True)
        enter(RIVAL, eager_step(make()))
        seconds = alternate({k: partial(take_turn, step, 1) for k, step in steps.items()}, rounds)

    errors = {k: float(np.abs(np.divide(losses[k], losses[RIVAL]) - 1).max()) for k in steps}
    result = standings(seconds, errors, [RIVAL])
    for label in result["tilewright"]:
        if not errors[label] <= TOLERANCES[label]:
            faults.append(f"{label} has the losses {losses[label]}, not {losses[RIVAL]}")
    return {"rounds": rounds, "tolerances": TOLERANCES, **result, "faults": faults}
