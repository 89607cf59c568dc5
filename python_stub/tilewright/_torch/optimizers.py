"""The update of each of PyTorch's optimisers that is supported.

Whatever a scheduler may change is an input of the program, so that it compiles once.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from tilewright._errors import UsageError
from tilewright._torch.aten.builder import Value

Group = Mapping[str, Any]
Tensors = dict[str, Value]


@dataclass(frozen=True)
class Descent:
    """SGD. Its fields, as those of any rule, are what the code depends on."""

    decays: bool
    has_momentum: bool
    looks_ahead: bool

    @staticmethod
    def of(group: Group) -> "Descent":
        return Descent(group["weight_decay"] != 0, group["momentum"] != 0, group["nesterov"])

    @property
    def slots(self) -> list[str]:
        """The names of its tensors in the optimiser's state."""
        return ["momentum_buffer"] if self.has_momentum else []

    @staticmethod
    def age(state: Mapping[str, Any]) -> int:
        """How many steps a parameter has had, as far as it matters."""
        return int(state.get("momentum_buffer") is not None)

    @staticmethod
    def record_age(state: dict[str, Any], age: int) -> None:
        """Its buffer shows that."""

    @staticmethod
    def numbers(group: Group, age: int) -> dict[str, float]:
        return {
            "rate": float(group["lr"]),
            "decay": float(group["weight_decay"]),
            "momentum": group["momentum"],
            "share": 1 - group["dampening"] if age else 1,
        }

    def update(
        self, weight: Value, gradient: Callable[[], Value], state: Tensors, n: Tensors
    ) -> Value:
        """Returns the new weight, and changes `state`. Each call of `gradient` is for one use."""

        def slope() -> Value:
            return gradient() + weight * n["decay"] if self.decays else gradient()

        if not self.has_momentum:
            return weight - slope() * n["rate"]
        speed = (state["momentum_buffer"] * n["momentum"] + slope() * n["share"]).stored(exact=True)
        state["momentum_buffer"] = speed
        return weight - (slope() + speed * n["momentum"] if self.looks_ahead else speed) * n["rate"]


@dataclass(frozen=True)
class Adam:
    """AdamW too, whose decay is apart from its gradient."""

    decays_gradient: bool
    keeps_maximum: bool

    @staticmethod
    def of(group: Group) -> "Adam":
        is_coupled = not group.get("decoupled_weight_decay")
        return Adam(is_coupled and group["weight_decay"] != 0, group["amsgrad"])

    @property
    def slots(self) -> list[str]:
        return ["exp_avg", "exp_avg_sq", *["max_exp_avg_sq"] * self.keeps_maximum]

    @staticmethod
    def age(state: Mapping[str, Any]) -> int:
        return int(state.get("step", 0))

    @staticmethod
    def record_age(state: dict[str, Any], age: int) -> None:
        state.setdefault("step", torch.zeros(())).fill_(age)

    def numbers(self, group: Group, age: int) -> dict[str, float]:
        rate, decay, first, second = map(
            float, (group["lr"], group["weight_decay"], *group["betas"])
        )
        return {
            "rate": rate / (1 - first ** (age + 1)),
            "decay": decay if self.decays_gradient else 1 - rate * decay,
            "first": 1 - first,
            "second": second,
            "rest": 1 - second,
            "correction": (1 - second ** (age + 1)) ** -0.5,
            "epsilon": group["eps"],
        }

    def update(
        self, weight: Value, gradient: Callable[[], Value], state: Tensors, n: Tensors
    ) -> Value:
        def slope() -> Value:
            return gradient() + weight * n["decay"] if self.decays_gradient else gradient()

        mean, again = state["exp_avg"], slope()
        mean = state["exp_avg"] = (mean + (slope() - mean) * n["first"]).stored(exact=True)
        square = state["exp_avg_sq"] * n["second"] + again * again * n["rest"]
        square = state["exp_avg_sq"] = square.stored(exact=True)
        if self.keeps_maximum:
            square = state["max_exp_avg_sq"].op("Max", square).stored(exact=True)
            state["max_exp_avg_sq"] = square
        kept = weight if self.decays_gradient else weight * n["decay"]
        return kept - mean * n["rate"] / (square.op("Sqrt") * n["correction"] + n["epsilon"])


Rule = Descent | Adam


def rule_of(optimizer: Any, group: Group) -> Rule:
    """A subclass may step in its own way, so only the classes themselves will do."""
    kind = type(optimizer)
    if kind is torch.optim.SGD:
        return Descent.of(group)
    if kind in (torch.optim.Adam, torch.optim.AdamW):
        return Adam.of({"decoupled_weight_decay": kind is torch.optim.AdamW, **group})
    raise UsageError(
        f"expected SGD, Adam or AdamW as the optimizer, but found {kind.__name__}; "
        "any other works in an ordinary loop, with torch.compile"
    )
