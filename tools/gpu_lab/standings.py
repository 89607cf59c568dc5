"""The result of a job that times Tilewright beside PyTorch, as the report reads it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from math import isfinite

from benchmark.turns import Spread
from gpu_lab import pytorch
from gpu_lab.kit import Facts


def standings(
    seconds: Mapping[str, Sequence[float]], errors: Mapping[str, float], rivals: Collection[str]
) -> Facts:
    """`seconds` has each contender's time in each round. Those that are no rivals are ours."""

    def figures(label: str) -> Facts:
        times = Spread.of([1e3 * time for time in seconds[label]])
        return {"ms": asdict(times), "error": errors[label] if isfinite(errors[label]) else None}

    def speeds(label: str) -> Facts:
        return {rival: asdict(Spread.of_ratios(seconds[rival], seconds[label])) for rival in rivals}

    return {
        "pytorch_device": pytorch.describe_place(),
        "pytorch": {label: figures(label) for label in rivals},
        "tilewright": {
            label: figures(label) | {"speed_over": speeds(label)}
            for label in seconds
            if label not in rivals
        },
    }
