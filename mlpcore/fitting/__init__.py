"""`fit`: from raw images or a table to a trained `Model`."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpcore.base.notes import say, warn
from mlpcore.base.parquet_parts import holds_table
from mlpcore.base.text import counted
from mlpcore.extras import require
from mlpcore.fitting.options import Options
from mlpcore.fitting.plan import Plan
from mlpcore.images.formats import names_images
from mlpcore.model.model import Model

if TYPE_CHECKING:
    from mlpcore.history import History
    from mlpcore.network.mlp import MLP


class TrainingInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped `fit`. `model` holds what was learned until then."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model


def fit(
    source: Any,
    target: Any = None,
    *,
    verbose: bool = False,
    progress: bool | None = None,
    callback: Callable[[MLP, History], Any] | None = None,
    **options: Any,
) -> Model:
    """Choose an encoding and a network for the data, and train it.

    `source` is images (a folder, an IDX file, or an array or list with its labels as `target`) or a table
    (a file, DataFrame or 2-D array, with a column's name or 1-based number, or the answers, as `target`).
    `verbose` tells standard error how the data was read; without it, whatever was left out or in doubt
    comes as a `DataWarning`. `progress` and `callback` are as in `MLP.train`. The other keywords are the
    options of `mlpcore train`, such as `hidden` and `epochs`.

    The model's `held_out.metrics` are for rows it did not train on; `network.history` has the losses.
    """
    checked = Options.of(**options)
    plan = make_plan(source, target, checked)
    return carry_out(plan, checked, verbose=verbose, progress=progress, callback=callback)


def make_plan(source: Any, target: Any, options: Options) -> Plan:
    """Read the data, and let the recipe for its kind choose the encoding, the network and the training."""
    kind = "images" if _holds_images(source, target, options) else "tables"
    options.check_suits(kind)
    return require(f"{__name__}.{kind}", extra="tables").plan(source, target, options)


def carry_out(
    plan: Plan,
    options: Options,
    *,
    verbose: bool = False,
    progress: bool | None = None,
    callback: Callable[[MLP, History], Any] | None = None,
) -> Model:
    """Tell the user about their data, train as planned, and judge the model on the held-out rows."""
    model = Model(plan.network, plan.encoding, plan.target)
    tell = say if verbose else lambda *lines: None
    if not verbose:
        warn(plan.notes)
    arguments: dict[str, Any] = dict(
        plan.train, threads=options.threads, progress=progress, callback=callback
    )
    if options.target_loss is not None:
        arguments["target_loss"] = options.target_loss
    try:
        tell(*model.describe().split("\n"), *plan.notes, *plan.remarks, _announcement(plan))
        start = time.perf_counter()
        history = plan.network.train(plan.rows, plan.targets, **arguments)
        if plan.finish is not None and history.stop_reason != "callback":
            model.network = plan.finish()
        tell(_outcome(history, time.perf_counter() - start))
        if model.network.sizes != plan.network.sizes:
            tell(f"Blended it with a second network, into {'-'.join(map(str, model.network.sizes))}")
        if plan.held_out is not None and len(plan.held_out.rows):
            model.held_out = model.judge(plan.held_out, threads=options.threads, split=plan.split)
    except KeyboardInterrupt:
        raise TrainingInterrupted(model) from None
    return model


def _holds_images(source: Any, target: Any, options: Options) -> bool:
    asks_for_images = options.classic or options.handwriting
    if isinstance(source, str | os.PathLike):
        os.stat(source)  # a missing path is reported as that, not as a missing target or extra
        if os.path.isdir(source):
            return not holds_table(source)
        return names_images(source) or (target is None and asks_for_images)
    n_axes = getattr(source, "ndim", None)
    if n_axes == 1 or isinstance(source, list | tuple):
        first = next(iter(source), 0)
        if isinstance(first, str | os.PathLike):
            return n_axes is None or names_images(first)
        return np.ndim(first) >= 2
    if n_axes == 2:  # a table, unless an option says that the rows are pixels
        return np.ndim(target) == 1 and asks_for_images
    return (n_axes or 0) >= 3


def _announcement(plan: Plan) -> str:
    layers = "-".join(map(str, plan.network.sizes))
    held_out = f", holding out {len(plan.held_out.rows):,}" if plan.held_out is not None else ""
    return f"Training a {layers} network on {counted(len(plan.targets), 'row')}{held_out}"


def _outcome(history: History, seconds: float) -> str:
    trained = f"Trained for {counted(len(history.loss), 'epoch')} in {seconds:.2f} s"
    if history.best_epoch is None:
        return f"{trained}, to a loss of {history.loss[-1]:.4g}"
    return f"{trained}, and kept the weights of the best, number {history.best_epoch + 1}"
