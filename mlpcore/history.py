"""The record of one `train` call."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from mlpcore.extras import require


@dataclass
class History:
    """Losses, one for each epoch, and why training stopped."""

    #: The mean over the epoch's steps, penalties included.
    loss: list[float] = field(default_factory=list)
    #: The part of `loss` that is L1 and L2. Empty for SciPy's optimizers.
    penalty: list[float] = field(default_factory=list)
    #: Measured at the end of the epoch, without penalties or dropout.
    validation_loss: list[float] = field(default_factory=list)
    #: "epochs", "target_loss", "patience", "callback", "interrupted" or "diverged"; SciPy's optimizers add
    #: "converged", "stalled" and "max_evaluations". None while training.
    stop_reason: str | None = None
    #: With `patience`, the index in these lists of the best epoch.
    best_epoch: int | None = None

    def __repr__(self) -> str:
        lasts = {"loss": self.loss, "validation_loss": self.validation_loss}
        shown = "".join(f", {name}={values[-1]:.4g}" for name, values in lasts.items() if values)
        return f"History({len(self.loss)} epochs{shown}, stop_reason={self.stop_reason!r})"

    def _repr_html_(self) -> str:
        from mlpcore.report import history_html

        return history_html(self)

    def plot(self, ax: Any = None) -> Any:
        """Draw the loss curves on matplotlib axes, new ones by default, and return the axes."""
        if ax is None:
            _, ax = require("matplotlib.pyplot", extra="plot").subplots()
        for label, values in (("training", self.loss), ("validation", self.validation_loss)):
            if values:
                ax.plot(
                    range(1, len(values) + 1), values, label=label, marker="o" if len(values) == 1 else ""
                )
        ax.set(xlabel="epoch", ylabel="loss")
        if self.loss:
            ax.legend()
            if 0 < 20 * min(self.loss) < max(self.loss):
                ax.set_yscale("log")
        return ax
