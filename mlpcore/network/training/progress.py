"""The progress bar, which appears only where someone is watching and only once a run proves long."""

from __future__ import annotations

import sys
from contextlib import suppress
from time import perf_counter
from typing import Any

from mlpcore.history import History

_DELAY = 1.0  # seconds


class Progress:
    def __init__(self, wanted: bool | None, epochs: int) -> None:
        self._wanted, self._epochs = wanted, epochs
        self._due = perf_counter() + (0 if wanted else _DELAY)
        self._bar: Any = None

    def show(self, epochs_done: float, history: History) -> None:
        try:
            self._draw(epochs_done, history)
        except OSError:  # standard error was closed, which must not end the training
            self._wanted = False
            self.close()

    def _draw(self, epochs_done: float, history: History) -> None:
        if self._bar is None:
            if self._wanted is False or sys.stderr is None or perf_counter() < self._due:
                return
            self._wanted = self._wanted or "ipykernel" in sys.modules or sys.stderr.isatty()
            if not self._wanted:
                return
            from tqdm.auto import tqdm

            layout = "{percentage:3.0f}%|{bar}| epoch {n:.0f}/{total} [{elapsed}<{remaining}{postfix}]"
            self._bar = tqdm(total=self._epochs, initial=epochs_done, bar_format=layout, miniters=0)
        lasts = {"loss": history.loss, "validation": history.validation_loss}
        self._bar.set_postfix({name: values[-1] for name, values in lasts.items() if values}, refresh=False)
        self._bar.update(epochs_done - self._bar.n)

    def close(self) -> None:
        bar, self._bar = self._bar, None
        if bar is not None:
            with suppress(OSError):
                bar.close()
