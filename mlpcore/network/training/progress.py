"""The progress bar, which appears only where someone is watching and only once a run proves long."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import perf_counter
from typing import Any

from mlpcore.history import History

_DELAY = 1.0  # seconds


class Bar:
    """Counts up to `total` of some `unit`. `wanted` overrides whether it is shown."""

    def __init__(self, wanted: bool | None, total: int, unit: str) -> None:
        self._wanted, self.total, self._unit = wanted, total, unit
        self._due = perf_counter() + (0 if wanted else _DELAY)
        self._bar: Any = None

    def is_due(self) -> bool:
        return self._wanted is not False and sys.stderr is not None and perf_counter() >= self._due

    def show(self, done: float, figures: Mapping[str, float] | None = None) -> None:
        try:
            self._draw(done, figures or {})
        except OSError:  # standard error was closed, which must not end the training
            self._wanted = False
            self.close()

    def _draw(self, done: float, figures: Mapping[str, float]) -> None:
        if self._bar is None:
            if not self.is_due():
                return
            self._wanted = self._wanted or "ipykernel" in sys.modules or sys.stderr.isatty()
            if not self._wanted:
                return
            from tqdm.auto import tqdm

            class Unmonitored(tqdm):
                # A failed write leaves tqdm's lock held, and its monitor thread would then hang the exit.
                monitor_interval = 0

            layout = "{percentage:3.0f}%|{bar}| {unit} {n:.0f}/{total} [{elapsed}<{remaining}{postfix}]"
            self._bar = Unmonitored(
                total=self.total, initial=done, unit=self._unit, bar_format=layout, miniters=0
            )
        self._bar.total = self.total
        self._bar.set_postfix(figures, refresh=False)
        self._bar.update(min(done, self.total) - self._bar.n)

    def close(self) -> None:
        bar, self._bar = self._bar, None
        if bar is not None:
            with suppress(OSError):
                bar.close()


class Progress:
    """Tells of one `train` call's epochs: in a bar, or to a function of the number done."""

    def __init__(self, wanted: bool | Callable[[float], object] | None, epochs: int) -> None:
        self._listener = wanted if callable(wanted) else None
        self._bar = Bar(False if callable(wanted) else wanted, epochs, "epoch")

    def show(self, epochs_done: float, history: History) -> None:
        if self._listener:
            self._listener(epochs_done)
        if self._bar.is_due():
            lasts = {"loss": history.loss, "validation": history.validation_loss}
            self._bar.show(epochs_done, {name: values[-1] for name, values in lasts.items() if values})

    def close(self) -> None:
        self._bar.close()
