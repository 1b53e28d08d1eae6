"""`Plan`: the one network that a recipe has chosen, and its training."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlpcore.base.encoded import Encoded
from mlpcore.base.text import counted
from mlpcore.fitting.options import Options
from mlpcore.history import History
from mlpcore.metrics import clearly_worse
from mlpcore.model.encoding import Encoding
from mlpcore.model.ensemble import Ensemble
from mlpcore.model.evaluation import Evaluation
from mlpcore.model.model import Model, describe_task
from mlpcore.model.target import Target, with_threshold
from mlpcore.network.mlp import MLP
from mlpcore.network.rows import Rows


class TrainingInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped `fit`. `model` holds what was learned until then."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model


@dataclass(frozen=True)
class Plan:
    """All that `fit` needs to run `network.train(rows, targets, **train)` and to judge the result."""

    encoding: Encoding
    target: Target | tuple[Target, ...]
    network: MLP
    rows: np.ndarray | Rows
    targets: np.ndarray
    train: dict[str, Any]  # epochs, validation, patience, ...; fit adds threads, progress and callback
    held_out: Encoded | None = None  # rows that are not trained on, with their answers
    split: str = ""  # how those rows were chosen, in a sentence
    groups: np.ndarray | None = None  # of those rows; the rows of one group are not independent
    #: scores the latest rows with a second network, trained on earlier ones for so many epochs
    judge_latest: Callable[[int], Evaluation] | None = None
    all_rows: Encoded | None = None  # if none is held out, the user's rows with their answers
    notes: Sequence[str] = ()  # what the user must hear: printed if verbose, and otherwise warned of
    remarks: Sequence[str] = ()  # what the recipe did, which needs no warning: printed if verbose
    finish: Callable[[], MLP | Ensemble] | None = None  # turns the trained network into the model's
    verify: Callable[[MLP], MLP] | None = None  # makes the model's verifier from the trained network
    measure: Callable[[Model], None] | None = None  # gives the judged model its insights

    def with_threshold(self, threshold: float) -> Plan:
        return replace(self, target=with_threshold(self.target, threshold))

    def run(
        self,
        options: Options,
        tell: Callable[..., None],
        progress: bool | None,
        callback: Callable[[MLP, History], Any] | None,
    ) -> Model:
        """Train as planned, and judge the model on the held-out rows."""
        arguments: dict[str, Any] = dict(
            self.train, threads=options.threads, progress=progress, callback=callback
        )
        if options.target_loss is not None:
            arguments["target_loss"] = options.target_loss
        try:
            tell(*describe_task(self.target, self.encoding), *self.notes, *self.remarks, self._announcement())
            start = time.perf_counter()
            history = self.network.train(self.rows, self.targets, **arguments)
            tell(_outcome(history, time.perf_counter() - start))
            model = self._model()
            if self.verify is not None and history.stop_reason != "callback":
                model.verifier = self.verify(self.network)
            if self.held_out is not None and len(self.held_out.rows):
                model.held_out = model.judge(
                    self.held_out, threads=options.threads, split=self.split, groups=self.groups
                )
                if self.judge_latest is not None and history.stop_reason != "callback":
                    epochs = len(history.loss) if history.best_epoch is None else history.best_epoch + 1
                    model.held_out = headline(model.held_out, self.judge_latest(epochs))
            if self.measure is not None:
                self.measure(model)
        except KeyboardInterrupt:
            raise TrainingInterrupted(self._model()) from None
        return model

    def _model(self) -> Model:
        return Model(self.finish() if self.finish else self.network, self.encoding, self.target)

    def _announcement(self) -> str:
        layers = "-".join(map(str, self.network.sizes))
        held_out = f", holding out {len(self.held_out.rows):,}" if self.held_out is not None else ""
        return f"Training a {layers} network on {counted(len(self.targets), 'row')}{held_out}"


def headline(at_random: Evaluation, later: Evaluation) -> Evaluation:
    """Between known dates a network can interpolate, which it cannot do for the dates to come."""
    if clearly_worse(later.metrics, at_random.metrics):
        return later.beside(at_random, "Later rows are clearly harder than rows picked at random.")
    return at_random.beside(later)


def _outcome(history: History, seconds: float) -> str:
    trained = f"Trained for {counted(len(history.loss), 'epoch')} in {seconds:.2f} s"
    if history.best_epoch is None:
        return f"{trained}, to a loss of {history.loss[-1]:.4g}"
    return f"{trained}, and kept the weights of the best, number {history.best_epoch + 1}"
