"""Weigh the kinds' out-of-fold sums, by a generalised linear model with weights that cannot be negative.

The weights need not add up to one, so they also calibrate: this is temperature scaling for several classes,
and Platt scaling for two.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlpcore.fitting.problem import Problem
from mlpcore.model.target import Target
from mlpcore.tables.features.blurring import blurred

_MOST_CELLS = 100_000  # of a kind's sums; more would not change the weights
_NEWTON_STEPS = 8
_REACH = 1.5  # standard deviations past the target's range, beyond which a sum counts as no worse
_LEAST_TOTAL = 0.5  # of the weights of exp outputs, for them to need no shift


class Stack(NamedTuple):
    weights: np.ndarray  # (kinds, outputs)
    bias: np.ndarray  # (outputs,)
    unexplained: float  # the loss, as a share of a constant answer's; the mean over the targets

    def apply(self, sums: np.ndarray) -> np.ndarray:
        """From (kinds, rows, outputs) to (rows, outputs)."""
        return np.einsum("kro,ko->ro", sums, self.weights) + self.bias


def stack(
    problem: Problem, sums: np.ndarray, rows: np.ndarray, *, drifting: bool = False, prior_rows: float = 4.0
) -> Stack:
    """The best weights for the `sums`, (kinds, rows, outputs), that the kinds gave for these rows.

    Equal weights count for about as much as the evidence of `prior_rows` rows.

    If the rows are `drifting` in time, a value's weights are made a plain mean. Fitted freely, they would
    pull the answers away from the latest level and towards the mean of all time.
    """
    step = 1 + len(rows) * problem.targets[0].n_sums // _MOST_CELLS
    sums, rows = sums[:, ::step].astype(np.float64), rows[::step]
    counts = (
        np.ones(len(rows))
        if problem.weights is None
        else problem.weights[rows] / problem.weights[rows].mean()
    )
    weights, bias, unexplained = np.empty((len(sums), problem.n_outputs)), np.zeros(problem.n_outputs), []
    for index, (target, truth) in enumerate(zip(problem.targets, problem.truths, strict=True)):
        own = slice(index, index + target.n_sums)
        # A shift would swamp the small values of a long-tailed target, and softmax ignores one.
        shifts = target.n_sums == 1 and problem.output != "exp"
        if target.labels is None:  # one wild cell's answer must not shrink the answers to all other rows
            sums[:, :, own] = sums[:, :, own].clip(truth.min() - _REACH, truth.max() + _REACH)
        if problem.output == "exp":
            counts = counts * _poisson_weights(sums[:, :, index], truth[rows])
        features = np.concatenate([sums[:, :, own], np.ones((int(shifts), len(rows), target.n_sums))])
        fitted, loss = _fit(target, features, truth[rows], counts, len(sums), prior_rows)
        if drifting and target.labels is None:
            total = fitted[: len(sums)].sum()
            fitted, shifts = fitted / total if total else np.full(len(fitted), 1 / len(sums)), False
        weights[:, own], bias[own] = fitted[: len(sums), None], fitted[-1] * shifts
        if problem.output == "exp":
            bias[own] = _shortfall(float(weights[:, index].sum()), truth[rows])
        unexplained.append(loss / max(_constant_loss(target, truth[rows], counts), 1e-300))
    return Stack(weights, bias, float(np.mean(unexplained)))


def _poisson_weights(answers: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Noise grows with a long-tailed value. Unweighted, the few largest rows would choose the kinds."""
    weights = 1 / np.maximum(np.median(answers, axis=0), max(truth.mean() / 20, 1e-12))
    return np.asarray(weights / weights.mean())


def _shortfall(total: float, truth: np.ndarray) -> float:
    """One wild answer can leave the kinds little weight. A typical value then takes the rest, not zero."""
    typical = float(np.median(truth))
    return (1 - total) * float(blurred(typical, typical / 16)) if total < _LEAST_TOTAL and typical > 0 else 0


def _fit(
    target: Target,
    features: np.ndarray,
    truth: np.ndarray,
    counts: np.ndarray,
    n_kinds: int,
    prior_rows: float,
) -> tuple[np.ndarray, float]:
    """Newton's method. Features after the first `n_kinds` may have weights of any sign."""
    prior = np.where(np.arange(len(features)) < n_kinds, 1 / n_kinds, 0)
    weights = prior
    loss, gradient, hessian = _expansion(target, features, weights, truth, counts)
    for _ in range(_NEWTON_STEPS):
        noise = 1 if target.labels else 2 * loss / len(truth) + 1e-12  # its variance
        pull = prior_rows * noise
        curvature = hessian + pull * np.eye(len(prior))
        step = _bounded_minimum(curvature, gradient + pull * (weights - prior), weights, n_kinds) - weights
        before = loss + pull / 2 * np.square(weights - prior).sum()
        for trial in (weights + step / 4**halvings for halvings in range(4)):
            expansion = _expansion(target, features, trial, truth, counts)
            if (after := expansion[0] + pull / 2 * np.square(trial - prior).sum()) < before:
                weights, (loss, gradient, hessian) = trial, expansion
                break
        if after > before * (1 - 1e-4):
            break
    return weights, loss


def _expansion(
    target: Target, features: np.ndarray, weights: np.ndarray, truth: np.ndarray, counts: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The loss and its first two derivatives by the weights. `einsum` gives the same bits on any threads."""
    sums = np.einsum("k,kro->ro", weights, features)
    if target.labels is None:
        errors, flat = sums[:, 0] - truth, features[:, :, 0]
        loss = float((counts * errors**2).sum()) / 2
        return loss, np.einsum("kr,r->k", flat, counts * errors), np.einsum("kr,lr->kl", flat * counts, flat)
    probabilities = target.from_sums(sums)
    loss = -float((counts * np.log(probabilities[np.arange(len(truth)), truth].clip(1e-300))).sum())
    if target.n_sums == 1:  # the first label's logit is zero
        features = np.concatenate([np.zeros_like(features), features], axis=2)
    deviations = features - np.einsum("kro,ro->kr", features, probabilities)[:, :, None]
    gradient = -np.einsum("kr,r->k", deviations[:, np.arange(len(truth)), truth], counts)
    return (
        loss,
        gradient,
        np.einsum("kro,lro->kl", deviations * (probabilities * counts[:, None]), deviations),
    )


def _bounded_minimum(
    hessian: np.ndarray, gradient: np.ndarray, start: np.ndarray, n_bounded: int
) -> np.ndarray:
    """The least of a quadratic around `start`, where the first weights that would be negative are zero."""
    free, goal = np.ones(len(start), bool), hessian @ start - gradient
    while True:
        weights = np.zeros(len(start))
        weights[free] = np.linalg.solve(hessian[np.ix_(free, free)], goal[free])
        if weights[worst := weights[:n_bounded].argmin()] >= 0:
            return weights
        free[worst] = False


def _constant_loss(target: Target, truth: np.ndarray, counts: np.ndarray) -> float:
    if target.labels is None:
        return float((counts * (truth - np.average(truth, weights=counts)) ** 2).sum()) / 2
    totals = np.bincount(truth, counts)
    totals = totals[totals > 0]
    return -float((totals * np.log(totals / totals.sum())).sum())
