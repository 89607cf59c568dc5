"""Open dimensions, as an exporter finds them and as the command's flags spell them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tilewright._errors import InputError, UsageError

LARGEST = 2**31 - 1


@dataclass(frozen=True)
class Dimension:
    """One whose size is chosen by each call."""

    name: str  # Empty if the model gives it none.
    typical: int  # The size that the code is chosen for.
    lowest: int = 0
    highest: int = LARGEST


def needs_fixed_shapes(error: InputError) -> bool:
    """Whether the compiler met an operator that cannot take an open dimension."""
    return "must be fixed when compiling" in str(error)


def spell_sizes(sizes: Any) -> str:
    return ",".join(map(str, sizes)) if isinstance(sizes, list | tuple | range) else str(sizes)


def spell_dim(name: str, sizes: Any) -> str:
    """A rising pair or a range is bounds. Any other sequence lists fixed sizes."""
    if isinstance(sizes, range) and sizes.step == 1:
        if not sizes:
            raise UsageError(f"dimension '{name}': {sizes} holds no size")
        return f"{sizes[0]}..{sizes[-1]}"
    if isinstance(sizes, tuple) and len(sizes) == 2 and sizes[0] <= sizes[1]:
        return f"{sizes[0]}..{sizes[1]}"
    return spell_sizes(sizes)


def dimension_flags(
    found: Sequence[Dimension], dims: Mapping[str, Any], typical: Mapping[str, Any]
) -> list[str]:
    """The caller's word on a dimension replaces all that the exporter `found` of it."""
    own = [d for d in found if d.name not in dims]
    bounds = {d.name: (d.lowest, d.highest) for d in own if (d.lowest, d.highest) != (0, LARGEST)}
    usual: dict[str, Any] = {d.name: d.typical for d in own} | dict(typical)
    return [
        *(f"--dim={name}={spell_dim(name, sizes)}" for name, sizes in {**bounds, **dims}.items()),
        *(f"--typical={name}={spell_sizes(sizes)}" for name, sizes in usual.items()),
    ]
