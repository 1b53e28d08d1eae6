"""The losses that take parameters. The others are plain names; activations.py says which suit each output."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from mlpcore.base.checks import check_choice, check_number, set_frozen
from mlpcore.network.activations import ACTIVATIONS


@dataclass(frozen=True)
class Huber:
    """Half the squared error up to `delta`, and a straight line beyond, so that outliers count for less."""

    delta: float = 1.0
    name: ClassVar[str] = "huber"

    def __post_init__(self) -> None:
        set_frozen(self, delta=check_number("delta", self.delta, positive=True))

    def parameters(self, n_outputs: int) -> tuple[float, ...]:
        return (self.delta,) * n_outputs


@dataclass(frozen=True, init=False, repr=False)
class Quantile:
    """The pinball loss. The network has an output for each level, and there is one column of targets."""

    levels: tuple[float, ...]
    name: ClassVar[str] = "quantile"

    def __init__(self, *levels: float) -> None:
        if not levels:
            raise ValueError("Quantile needs at least one level, as in Quantile(0.1, 0.9)")
        set_frozen(self, levels=tuple(check_number("a level", one, below=1, positive=True) for one in levels))

    def parameters(self, n_outputs: int) -> tuple[float, ...]:
        if n_outputs != len(self.levels):
            raise ValueError(f"{self!r} needs an output for each level, but the network has {n_outputs}")
        return self.levels

    def __repr__(self) -> str:
        return f"Quantile({', '.join(map(repr, self.levels))})"


Loss = str | Huber | Quantile


def name_of(loss: Loss) -> str:
    return loss if isinstance(loss, str) else loss.name


def parameters_of(loss: Loss, n_outputs: int) -> tuple[float, ...]:
    """A number for each output, or none."""
    return () if isinstance(loss, str) else loss.parameters(n_outputs)


def check_loss(loss: object, output: str) -> Loss:
    """A loss that suits this output. None gives its default."""
    suitable = ACTIVATIONS[output].losses
    if loss is None:
        return suitable[0]
    if isinstance(loss, Huber | Quantile):
        check_choice(f"with output={output!r}, loss", loss.name, suitable)
        return loss
    name = check_choice(f"with output={output!r}, loss", loss, suitable)
    return Huber() if name == Huber.name else Quantile() if name == Quantile.name else name
