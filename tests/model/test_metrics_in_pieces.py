"""Rows that come in pieces get the figures of the whole, in memory that does not grow."""

import pickle

import numpy as np
import pytest

from mlpcore import metrics
from mlpcore.metrics import classes, values
from mlpcore.metrics.intervals import MEASURED

N, PIECE = 60_000, 3000


@pytest.fixture(autouse=True)
def small_summaries(monkeypatch):
    monkeypatch.setattr(classes, "_MOST_BINS", 1 << 11)
    monkeypatch.setattr(classes, "_RANKED_SCORES", 6000)
    monkeypatch.setattr(values, "_MOST_BINS", 1 << 11)


def in_pieces(tally, answers, outputs, weights):
    """The metrics, and the tally's size after each piece."""
    sizes = []
    for first in range(0, N, PIECE):
        rows = slice(first, first + PIECE)
        tally.add(answers[rows], outputs[rows], None if weights is None else weights[rows])
        sizes.append(len(pickle.dumps(tally)))
    assert max(sizes[15:]) < 1.1 * max(sizes[:15])
    return tally.metrics(MEASURED)


def weights_for(is_weighted, rng):
    return np.r_[np.zeros(PIECE), rng.exponential(size=N - PIECE)] if is_weighted else None


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("n_labels", [2, 4])
def test_labels_sorted_by_class(n_labels, is_weighted):
    rng, labels = np.random.default_rng(0), list(range(n_labels))
    truth, weights = np.sort(rng.choice(n_labels, N)), weights_for(is_weighted, rng)
    odds = np.exp(2 * rng.normal(size=(N, n_labels)) + 3 * np.eye(n_labels)[truth])
    scores = odds / odds.sum(axis=1, keepdims=True)
    whole = metrics.classification(truth, scores, labels, weights=weights)
    found = in_pieces(classes.ClassTally(labels, None, 0.5), truth, scores, weights)
    for name in ("rows", "correct", "confusion_matrix", "positive_label"):
        assert found[name] == whole[name]
    for name, error in (
        ("accuracy", 1e-12),
        ("log_loss", 1e-12),
        ("roc_auc", 1e-5),
        ("average_precision", 1e-3),
    ):
        assert found[name] == pytest.approx(whole[name], abs=error)
    assert found["standard_errors"] == pytest.approx(whole["standard_errors"], rel=0.05)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_rising_values_far_from_zero(is_weighted):
    rng = np.random.default_rng(0)
    actual, weights = 1e9 + np.sort(rng.lognormal(size=N)), weights_for(is_weighted, rng)
    predicted = actual + rng.normal(size=N)
    actual[-PIECE:] = np.nan
    whole = metrics.regression(actual, predicted, weights=weights)
    found = in_pieces(values.ValueTally(), actual, predicted, weights)
    for name in ("rows", "r2", "rmse", "mae", "standard_errors"):
        assert found[name] == pytest.approx(whole[name], rel=1e-9)
    assert found["baseline"] == pytest.approx(whole["baseline"], rel=1e-4)
