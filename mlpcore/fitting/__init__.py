"""`fit`: from raw images or a table to a trained `Model`."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpcore.base.text import counted, printable
from mlpcore.extras import require
from mlpcore.fitting.plan import Options, Plan
from mlpcore.model.model import Model

if TYPE_CHECKING:
    from mlpcore.history import History
    from mlpcore.network.mlp import MLP

_IMAGES_NAME = re.compile(
    r"(ubyte|\.idx|idx3|^goals\.txt|\.bmp|\.png|\.jpe?g|\.gif|\.tiff?|\.webp)(\.gz)?$", re.IGNORECASE
)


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
    `verbose` tells standard error how the data was read. `progress` and `callback` are as in `MLP.train`.
    The other keywords are the fields of `mlpcore.fitting.plan.Options`, such as `hidden` and `epochs`.

    The model's `held_out.metrics` are for rows it did not train on; `network.history` has the losses.
    """
    settings = Options.of(**options)
    kind = "images" if _holds_images(source, target, settings) else "tables"
    settings.check_suits(kind)
    plan: Plan = require(f"{__name__}.{kind}", extra="tables").plan(source, target, settings)
    model = Model(plan.network, plan.encoding, plan.target)
    say = _say if verbose else lambda *lines: None
    say(*model.describe().split("\n"), *plan.notes, _announcement(plan))

    arguments: dict[str, Any] = dict(
        plan.train, threads=settings.threads, progress=progress, callback=callback
    )
    if settings.target_loss is not None:
        arguments["target_loss"] = settings.target_loss
    start = time.perf_counter()
    try:
        history = plan.network.train(plan.rows, plan.targets, **arguments)
        if plan.finish is not None and history.stop_reason != "callback":
            model.network = plan.finish()
        say(_outcome(history, time.perf_counter() - start))
        if model.network.sizes != plan.network.sizes:
            say(f"Blended it with a second network, into {'-'.join(map(str, model.network.sizes))}")
        if plan.held_out is not None and len(plan.held_out.inputs):
            model.held_out = model.judge(plan.held_out, threads=settings.threads)
    except KeyboardInterrupt:
        raise TrainingInterrupted(model) from None
    return model


def _holds_images(source: Any, target: Any, options: Options) -> bool:
    if isinstance(source, str | os.PathLike):
        os.stat(source)  # a missing path is reported as that, not as a missing target or extra
        name = os.path.basename(os.path.normpath(source))
        if os.path.isdir(source):
            return not name.lower().endswith(".parquet")
        return bool(_IMAGES_NAME.search(name)) or (
            target is None and (options.classic or options.handwriting)
        )
    n_axes = getattr(source, "ndim", None)
    if n_axes == 1 or isinstance(source, list | tuple):
        first = next(iter(source), 0)
        if isinstance(first, str | os.PathLike):
            return n_axes is None or bool(_IMAGES_NAME.search(os.fspath(first)))
        return np.ndim(first) >= 2
    if n_axes == 2:  # a table, unless an option says that the rows are pixels
        return np.ndim(target) == 1 and (options.classic or options.handwriting)
    return (n_axes or 0) >= 3


def _announcement(plan: Plan) -> str:
    layers = "-".join(map(str, plan.network.sizes))
    held_out = f", holding out {len(plan.held_out.inputs):,}" if plan.held_out is not None else ""
    return f"Training a {layers} network on {counted(len(plan.targets), 'row')}{held_out}"


def _outcome(history: History, seconds: float) -> str:
    trained = f"Trained for {counted(len(history.loss), 'epoch')} in {seconds:.2f} s"
    if history.best_epoch is None:
        return f"{trained}, to a loss of {history.loss[-1]:.4g}"
    return f"{trained}, and kept the weights of the best, number {history.best_epoch + 1}"


def _say(*lines: str) -> None:
    print("\n".join(map(printable, lines)), file=sys.stderr, flush=True)
