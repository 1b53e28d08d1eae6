"""Choose the rows to hold out, or each row's fold: at random, by class, by time, or by group."""

from __future__ import annotations

import numpy as np


def held_at_random(
    n_rows: int, share: float, seed: int | list[int], classes: np.ndarray | None = None
) -> np.ndarray:
    """Mark `share` of the rows, and of each class if those are given. No class loses its last row."""
    classes = np.zeros(n_rows, np.intp) if classes is None else classes
    shuffled = np.random.default_rng(seed).permutation(n_rows)
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    # Marks at even steps through the rows in class order give each class its share.
    marks = np.diff(np.floor(np.arange(n_rows + 1) * share + 0.5)) > 0
    held = np.zeros(n_rows, bool)
    held[by_class] = marks
    lost = np.setdiff1d(classes, classes[~held])
    held[by_class[np.searchsorted(classes[by_class], lost)]] = False
    return held


def held_latest(times: np.ndarray, share: float) -> np.ndarray:
    """Mark about `share` of the rows, all later than the others. Rows of one time stay together."""
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < 2:
        raise ValueError("the rows cannot be split, because they all have the same time or group")
    before = np.cumsum(counts)[:-1]
    return np.asarray(times > distinct[np.abs(before - (1 - share) * len(times)).argmin()])


def folds_of_groups(groups: np.ndarray, n_folds: int, seed: int, classes: np.ndarray | None) -> np.ndarray:
    """Each row's fold, with whole `groups` (numbered from 0) dealt out by class, then by size."""
    sizes = np.bincount(groups)
    strata = np.zeros(len(sizes), np.intp)
    if classes is not None:  # a group counts for the rarest of its classes
        rarity = np.argsort(np.argsort(-np.bincount(classes), kind="stable"))
        np.maximum.at(strata, groups, rarity[classes])
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    order = shuffled[np.lexsort((-sizes[shuffled], strata[shuffled]))]
    folds = np.empty(len(sizes), np.intp)
    folds[order] = np.arange(len(sizes)) % n_folds
    return folds[groups]


def folds_in_order(times: np.ndarray, n_folds: int) -> np.ndarray:
    """Each row's fold, for `times` numbered from 0: blocks of about equal size, the latest last."""
    sizes = np.bincount(times)
    middles = (np.cumsum(sizes) - sizes / 2) / len(times)
    blocks = np.unique((middles * n_folds).astype(np.intp), return_inverse=True)[1]  # a long tie may skip one
    return np.asarray(blocks[times])
