"""`fit`: from raw images or a table to a trained `Model`."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpcore.base.notes import say, warn
from mlpcore.base.parquet_parts import holds_table
from mlpcore.extras import require
from mlpcore.fitting.options import Options
from mlpcore.fitting.plan import Plan, TrainingInterrupted
from mlpcore.images.formats import is_pixel_table, names_images
from mlpcore.model.model import Model

if TYPE_CHECKING:
    from mlpcore.fitting.cross_validation import EnsemblePlan
    from mlpcore.history import History
    from mlpcore.network.mlp import MLP

__all__ = ["TrainingInterrupted", "carry_out", "fit", "make_plan"]


def fit(
    source: Any,
    target: Any = None,
    *,
    verbose: bool = False,
    progress: bool | None = None,
    callback: Callable[[MLP, History], Any] | None = None,
    **options: Any,
) -> Model:
    """Choose an encoding and networks for the data, and train them.

    `source` is images (a folder, an IDX file, or an array or list with its labels as `target`) or a table
    (a file, DataFrame or 2-D array, with a column's name or 1-based number, or the answers, as `target`).
    `verbose` tells standard error how the data was read; without it, whatever was left out or in doubt
    comes as a `DataWarning`. `progress` and `callback` are as in `MLP.train`. The other keywords are the
    options of `mlpcore train`, such as `effort`. A table gets an ensemble, unless a `callback` or an
    option such as `hidden` or `epochs` asks for one network.

    The model's `held_out.metrics` are for rows it did not train on; `network.history` has the losses.
    """
    checked = Options.of(**options)
    plan = make_plan(source, target, checked, one_network=callback is not None)
    return carry_out(plan, checked, verbose=verbose, progress=progress, callback=callback)


def make_plan(
    source: Any, target: Any, options: Options, *, one_network: bool = False
) -> Plan | EnsemblePlan:
    """Read the data, and let the recipe for its kind choose the encoding, the network and the training."""
    kind = "images" if _holds_images(source, target, options) else "tables"
    options.check_suits(kind)
    recipe = require(f"{__name__}.{kind}", extra="tables").plan
    return (
        recipe(source, target, options, one_network=one_network)
        if kind == "tables"
        else recipe(source, target, options)
    )


def carry_out(
    plan: Plan | EnsemblePlan,
    options: Options,
    *,
    verbose: bool = False,
    progress: bool | None = None,
    callback: Callable[[MLP, History], Any] | None = None,
) -> Model:
    """Tell the user about their data, train as planned, and judge the model on the held-out rows."""
    if options.threshold is not None:
        plan = plan.with_threshold(options.threshold)
    tell = say if verbose else lambda *lines: None
    if not verbose:
        warn(plan.notes)
    if isinstance(plan, Plan):
        return plan.run(options, tell, progress, callback)
    return plan.run(options, tell, progress)


def _holds_images(source: Any, target: Any, options: Options) -> bool:
    asks_for_images = options.classic or options.handwriting
    if (asks_for_images or options.size is not None) and is_pixel_table(source):
        return True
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
