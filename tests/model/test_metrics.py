import json

import numpy as np
import pytest

from mlpcore import metrics


@pytest.mark.parametrize("n_labels", [2, 5])
def test_classification_agrees_with_scikit_learn(n_labels):
    theirs, rng = pytest.importorskip("sklearn.metrics"), np.random.default_rng(0)
    truth = rng.integers(0, n_labels, 500)
    actual = np.eye(n_labels)[truth]
    scores = (rng.random(actual.shape) + 0.3 * actual).round(1)  # with many ties
    ours, predicted = metrics.classification(truth, scores, range(n_labels)), scores.argmax(axis=1)
    ranked = (actual[:, 1], scores[:, 1]) if n_labels == 2 else (actual, scores)
    assert ours["accuracy"] == theirs.accuracy_score(truth, predicted)
    assert ours["roc_auc"] == pytest.approx(theirs.roc_auc_score(*ranked))
    assert ours["average_precision"] == pytest.approx(theirs.average_precision_score(*ranked))
    assert ours["confusion_matrix"] == theirs.confusion_matrix(truth, predicted).tolist()
    by_class = [[one[key] for one in ours["classes"]] for key in ("precision", "recall", "f1", "support")]
    np.testing.assert_allclose(
        by_class, theirs.precision_recall_fscore_support(truth, predicted, average=None)
    )
    assert ours["baseline"]["accuracy"] == np.bincount(truth).max() / 500


def test_regression_skips_missing_answers():
    ours = metrics.regression([1, None, 2, np.nan, 6], [1, 9, 4, 9, 5])
    assert (ours["rows"], ours["mae"], ours["baseline"]["answer"]) == (3, 1, 3)
    assert (ours["r2"], ours["rmse"]) == pytest.approx((1 - 5 / 14, (5 / 3) ** 0.5))
    assert (ours["baseline"]["r2"], ours["baseline"]["rmse"]) == pytest.approx((0, (14 / 3) ** 0.5))


def test_unknown_labels_and_blank_rows_are_mistakes_and_missing_answers_are_left_out():
    scores = [[1, 0], [0, 1], [1, 0], [np.nan, np.nan], [np.nan, np.nan], [1, 0]]
    ours = metrics.classification(["1", 2.0, 3, 1, 3, None], scores, [1, 2])
    assert (ours["rows"], ours["correct"], ours["unknown_labels"], ours["blank"]) == (5, 2, 2, 2)
    assert "label new to the model" in metrics.format_metrics(ours)


def test_missing_answers_from_pandas_are_left_out():
    answers = pytest.importorskip("pandas").array(["a", None, "b"], dtype="string")
    assert metrics.classification(answers, [[1, 0], [1, 0], [0, 1]], ["a", "b"])["accuracy"] == 1
    assert metrics.regression([1, answers[1], 3], [1, 9, 3])["rmse"] == 0


def test_the_rarer_of_two_named_classes_is_positive():
    ours = metrics.classification(["fraud", "ok", "ok", "ok"], [[0.4, 0.6]] * 4, ["fraud", "ok"])
    assert (ours["positive_label"], ours["average_precision"]) == ("fraud", 0.25)


def test_undefined_metrics_are_null_in_json():
    one_class = metrics.classification(["a"], [[1, 0]], ["a", "b"])
    constant = metrics.regression([0.1] * 3, [1, 2, 3])
    assert one_class["roc_auc"] is None and constant["r2"] is None
    for result in (one_class, constant):
        assert json.loads(json.dumps(result, allow_nan=False)) == result
        assert "None" not in metrics.format_metrics(result)


def test_answers_that_match_no_label_are_refused():
    with pytest.raises(ValueError, match="no row has one of the model's labels"):
        metrics.classification(["cat"], [[1, 0]], [0, 1])
