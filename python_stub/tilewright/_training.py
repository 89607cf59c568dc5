"""training(), which imports PyTorch only when it is called."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, Literal

from tilewright._devices import Selector
from tilewright._errors import UsageError
from tilewright._model import Database, check_database


@contextmanager
def training(
    net: Any,
    loss: Callable[[Any, Any], Any],
    optimizer: Any,
    *,
    clip: float | None = None,
    device: Selector = None,
    precision: Literal["f32", "f16"] = "f32",
    database: Database = None,
    budget: float | str | None = None,
    progress: bool = True,
) -> Iterator[Callable[..., Any]]:
    """Gives `step(x, y)`, which takes one step on `loss(net(x), y)` and returns that loss.

    A tuple or a dict as `x` holds several arguments. `clip` limits the norm of all the gradients
    together. With a `budget`, each program is tuned for so long.
    """
    from tilewright._torch.training import Step

    check_database(database)
    if precision not in ("f32", "f16"):
        raise UsageError(f"expected the precision f32 or f16, but found {precision!r}")
    options: dict[str, Any] = {
        "device": device,
        "precision": precision,
        "database": database,
        "progress": progress,
    }
    options |= {} if budget is None else {"budget": budget}
    with closing(Step(net, loss, optimizer, clip, options)) as step:
        yield step
