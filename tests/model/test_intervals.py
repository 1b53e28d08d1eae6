import json

import numpy as np
import pytest

from mlpcore import metrics
from mlpcore.metrics import classes
from mlpcore.metrics.formatting import summary_table
from mlpcore.metrics.intervals import HELD_OUT, OUT_OF_FOLD


def classified(rng, n, n_labels=2):
    """Generated answers, and their true probabilities."""
    odds = np.exp(1.2 * rng.normal(size=(n, n_labels)) + np.arange(n_labels)[::-1] / n_labels)
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    return (rng.random((n, 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1), probabilities


def estimated(rng, n, noise=0.5):
    predictions = rng.normal(size=n)
    return predictions + noise * rng.normal(size=n), predictions


def judge(task, rng, n, **options):
    if task == "values":
        return metrics.regression(*estimated(rng, n), **options)
    return metrics.classification(*classified(rng, n, task), range(task), **options)


@pytest.mark.parametrize("task", [2, 4, "values"])
def test_intervals_hold_the_truth_and_fresh_scores_as_often_as_they_claim(task):
    rng = np.random.default_rng(0)
    truth = judge(task, rng, 100_000)
    for options, aim in (({}, lambda: truth), ({"margin": HELD_OUT}, lambda: judge(task, rng, 200))):
        trials = [(judge(task, rng, 400, **options)["intervals"], aim()) for _ in range(150)]
        for name in truth["intervals"]:
            held = np.mean([own[name][0] <= other[name] <= own[name][1] for own, other in trials])
            assert 0.88 <= held < 1, name


@pytest.mark.parametrize("task", [2, 3, "values"])
def test_standard_errors_follow_from_each_rows_influence(task):
    n, step = 40, 1e-6
    weights = np.random.default_rng(1).uniform(0.5, 2, n)

    def result(weights):
        return judge(task, np.random.default_rng(0), n, weights=weights)

    whole, nudged = result(weights), [result(weights * (1 + step * row)) for row in np.eye(n)]
    for name, error in whole["standard_errors"].items():
        influences = [(one[name] - whole[name]) / step for one in nudged]
        assert 1 <= error / np.linalg.norm(influences) < 1.07, name  # Bessel's correction


@pytest.mark.parametrize("task", [2, 3, "values"])
def test_copies_in_one_group_tell_no_more_than_one_row(task):
    rng = np.random.default_rng(0)
    data = estimated(rng, 200) if task == "values" else classified(rng, 200, task)
    score = (
        metrics.regression
        if task == "values"
        else lambda *a, **k: metrics.classification(*a, range(task), **k)
    )
    once, copies = score(*data), [np.repeat(part, 3, axis=0) for part in data]
    grouped, apart = score(*copies, groups=[f"g{i // 3}" for i in range(600)]), score(*copies)
    for name, interval in once["intervals"].items():
        assert grouped["intervals"][name] == pytest.approx(interval)
        assert np.ptp(apart["intervals"][name]) < 0.65 * np.ptp(interval)


@pytest.mark.parametrize("task", [2, 3, "values"])
def test_a_weight_counts_as_that_many_rows(task):
    rng = np.random.default_rng(0)
    data, weights = estimated(rng, 99) if task == "values" else classified(rng, 99, task), np.arange(99) % 4
    data, labels = (data[0], data[1].round(1)), [] if task == "values" else [range(task)]
    score = metrics.regression if task == "values" else metrics.classification
    weighted = score(*data, *labels, weights=weights)
    repeated = score(*(np.repeat(part, weights, axis=0) for part in data), *labels)
    assert weighted["baseline"] == pytest.approx(repeated["baseline"])
    for name in repeated["intervals"]:
        assert weighted[name] == pytest.approx(repeated[name])
    assert weighted["rows"] == np.count_nonzero(weights)


@pytest.mark.parametrize("weights", [[1, -1], [0, 0], [1, np.nan], [1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weight"):
        metrics.regression([1, 2], [1, 2], weights=weights)


def test_a_sample_of_a_large_table_gives_nearly_the_same_standard_errors(monkeypatch):
    exact = judge(2, np.random.default_rng(0), 30_000)["standard_errors"]
    monkeypatch.setattr(classes, "_RANKED_SCORES", 5000)
    sampled = judge(2, np.random.default_rng(0), 30_000)["standard_errors"]
    assert sampled != exact and sampled == pytest.approx(exact, rel=0.1)


def test_log_loss_agrees_with_scikit_learn():
    theirs, (answers, scores) = (
        pytest.importorskip("sklearn.metrics"),
        classified(np.random.default_rng(0), 99, 3),
    )
    ours = metrics.classification(answers, scores, range(3))
    assert ours["log_loss"] == pytest.approx(theirs.log_loss(answers, scores))
    assert ours["baseline"]["log_loss"] == pytest.approx(
        theirs.log_loss(answers, [np.bincount(answers) / 99] * 99)
    )


@pytest.mark.parametrize("n", [1, 2, 3, 30])
@pytest.mark.parametrize("options", [{}, {"margin": OUT_OF_FOLD}, {"groups": 0}])
@pytest.mark.parametrize("skill", [0, 0.5, 1])
def test_tiny_perfect_and_hopeless_results_stay_in_range(n, options, skill):
    options, answers = {"groups": [7] * n} if "groups" in options else options, np.arange(n) % 2
    scores = skill * np.eye(2)[answers] + (1 - skill) * np.eye(2)[1 - answers]
    ranges = {"log_loss": (0, np.inf), "rmse": (0, np.inf), "mae": (0, np.inf), "r2": (-np.inf, 1)}
    labelled = metrics.classification(answers, scores, [0, 1], **options)
    for result in (labelled, metrics.regression(answers * 1e200, scores[:, 1] * 1e200, **options)):
        assert json.loads(json.dumps(result, allow_nan=False)) == result
        assert "nan" not in metrics.format_metrics(result)
        for name, (low, high) in result["intervals"].items():
            least, most = ranges.get(name, (0, 1))
            assert least <= low <= result[name] <= high <= most
    assert np.ptp(labelled["intervals"]["accuracy"]) > 0.1


def test_out_of_fold_intervals_are_widened_only_at_the_good_end():
    held, folded = (judge("values", np.random.default_rng(0), 300, margin=m) for m in (HELD_OUT, OUT_OF_FOLD))
    assert folded["rmse"] == held["rmse"] and folded["intervals"]["rmse"][1] == held["intervals"]["rmse"][1]
    assert folded["intervals"]["rmse"][0] == pytest.approx(
        held["intervals"]["rmse"][0] * (1 - OUT_OF_FOLD.gain)
    )


@pytest.mark.parametrize(
    ("value", "interval", "texts"),
    [
        (0.86123, [0.8312, 0.8871], ["0.86", "0.83 to 0.89"]),
        (0.86123, [0.8601, 0.8624], ["0.8612", "0.8601 to 0.8624"]),
        (0.9961, [0.951, 0.9993], ["0.996", "0.951 to 1.000"]),
        (48213.7, [44100.0, 52950.0], ["48,000", "44,000 to 53,000"]),
        (3.14e-9, [2.9e-9, 3.4e-9], ["3.1e-09", "2.9e-09 to 3.4e-09"]),
    ],
)
def test_a_figure_has_the_digits_that_its_interval_supports(value, interval, texts):
    result = metrics.regression([1, 2], [1, 3]) | {"mae": value, "intervals": {"mae": interval}}
    assert summary_table(result)[-1][:3] == ["MAE", *texts]


def test_clearly_worse_needs_a_difference_that_is_large_and_no_chance():
    def result(n, noise):
        return metrics.regression(*estimated(np.random.default_rng(n), n, noise))

    assert metrics.clearly_worse(result(200, 0.8), result(2000, 0.5))
    assert not metrics.clearly_worse(result(2000, 0.5), result(200, 0.8))
    assert not metrics.clearly_worse(result(5, 0.7), result(2000, 0.5))
    assert not metrics.clearly_worse(result(50_000, 0.52), result(60_000, 0.5))
    answers, scores = classified(np.random.default_rng(0), 500)
    good, blind = (metrics.classification(own, scores, [0, 1]) for own in (answers, answers[::-1]))
    assert metrics.clearly_worse(blind, good) and not metrics.clearly_worse(good, blind)
