"""Bad input is named and loses nothing, and the quick paths miss none of scikit-learn's complaints."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn_cases import assert_same_weights, make, pair, problem, quiet, step, weights

from mlpcore import DivergenceError
from mlpcore.sklearn import MLPRegressor
from mlpcore.sklearn.stopping import EpochCallback

pytestmark = quiet

ROW = np.arange(6.0)[None]
FRAME = pd.DataFrame(ROW).add_prefix("x")
ROWS = {
    "plain": ROW,
    "list": ROW.tolist(),
    "tuple": (tuple(ROW[0]),),
    "half": ROW.astype(np.float16),
    "bool": ROW > 2,
    "big-endian": ROW.astype(">f8"),
    "strided": np.arange(12.0)[None, ::-2],
    "object": ROW.astype(object),
    "text": ROW.astype(str),
    "complex": ROW.astype(complex),
    "nan": ROW * np.nan,
    "nan in a list": [[1, 2, 3, 4, 5, float("nan")]],
    "infinity": ROW - np.inf,
    "ragged": [[1, 2], [3]],
    "flat": ROW[0],
    "cube": ROW[None],
    "empty": ROW[:0],
    "narrow": ROW[:, :5],
    "none": None,
    "csr": sparse.csr_matrix(ROW),
    "coo": sparse.coo_array(ROW),
    "sparse nan": sparse.csr_array(ROW * np.nan),
    "sparse narrow": sparse.csr_array(ROW[:, :5]),
    "frame": FRAME,
    "frame of mixed types": FRAME.astype({"x0": bool, "x1": "Int64"}),
    "frame with nan": FRAME * np.nan,
    "frame with text": FRAME.assign(x1="a").astype({"x1": object}),
    "frame reordered": FRAME.iloc[:, ::-1],
    "frame renamed": FRAME.add_suffix("!"),
    "frame unnamed": pd.DataFrame(ROW),
    "frame empty": FRAME[:0],
}


def outcome(call, *arguments):
    """The result, and the kinds of the error and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result, kinds = call(*arguments), []
        except (ValueError, TypeError) as error:
            result, kinds = None, [type(error), str(error)[:16]]
    return result, kinds + [each.category for each in caught]


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("rows", ROWS)
def test_rows_get_scikit_learns_verdict(rows, named):
    X, y = problem("values")
    X = pd.DataFrame(X).add_prefix("x") if named else X
    ours, theirs = (each.fit(X, y) for each in pair("values", batch_size="auto", max_iter=1))
    (mine, my_complaints), (expected, complaints) = (outcome(m.predict, ROWS[rows]) for m in (ours, theirs))
    assert my_complaints == complaints
    if expected is not None:
        assert_allclose(mine, expected.astype(float))
    assert (
        outcome(ours.partial_fit, ROWS[rows], [1.0])[1] == outcome(theirs.partial_fit, ROWS[rows], [1.0])[1]
    )
    assert_same_weights(ours, theirs)


@pytest.mark.parametrize(
    "y", [[1], [1.0], [[1]], [0.5], [9], [np.nan], [np.inf], ["1"], [1, 2], [], [[0, 1]], None]
)
@pytest.mark.parametrize("kind", ["multiclass", "values"])
def test_targets_are_taken_or_refused_as_in_scikit_learn(kind, y):
    ours, theirs = (each.fit(*problem(kind)) for each in pair(kind, batch_size="auto", max_iter=1))
    before = weights(ours)
    (mine, my_complaints), (expected, complaints) = (outcome(m.partial_fit, ROW, y) for m in (ours, theirs))
    if expected is None:
        assert my_complaints[0] is ValueError
        assert_array_equal(weights(ours), before)
    else:
        assert my_complaints == complaints
        assert_same_weights(mine, expected)


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_batch_may_lack_classes(warm_start):
    X, y = problem("strings")
    model = make("strings", warm_start=warm_start, learning_rate_init=0.01)
    for label in np.tile(np.unique(y), 40):
        step(model, X[y == label], y[y == label], y)
    assert model.score(X, y) > 0.7


@pytest.mark.parametrize(
    ("kind", "parameters", "arguments", "words"),
    [
        ("strings", {"hidden_layer_sizes": (3, 0)}, {}, "hidden_layer_sizes"),
        ("strings", {"hidden_layer_sizes": (2.5,)}, {}, "whole number"),
        ("strings", {"hidden_layer_sizes": (10**6, 10**6)}, {}, "the limit is"),
        ("strings", {"dropout": 1}, {}, "dropout"),
        ("strings", {"dropout": 0.5, "solver": "lbfgs"}, {}, "dropout"),
        ("strings", {"n_jobs": 0}, {}, "n_jobs"),
        ("strings", {"class_weight": {"plum": 2}}, {}, "class_weight"),
        ("strings", {"class_weight": {"fig": -2}}, {}, "class_weight"),
        ("multilabel", {"class_weight": "balanced"}, {}, "one label a row"),
        ("strings", {}, {"sample_weight": -np.ones(120)}, "sample_weight"),
        ("strings", {}, {"sample_weight": np.zeros(120)}, "weight"),
        ("strings", {}, {"X_val": ROW}, "together"),
        ("strings", {}, {"X_val": ROW, "y_val": ["plum"]}, "y_val.*plum"),
        ("strings", {}, {"X_val": ROW[:, :5], "y_val": ["fig"]}, "X_val.*5 features"),
        ("strings", {}, {"y": np.linspace(0, 1, 120)}, "Unknown label type"),
        ("strings", {"warm_start": True}, {"y": ["fig"] * 120}, "same classes"),
        ("values", {"early_stopping": True, "validation_fraction": 0.001}, {}, "too small"),
        ("values", {"warm_start": True}, {"y": np.ones((120, 2))}, "1 outputs"),
        ("values", {}, {"X": np.full((120, 2), np.nan)}, "NaN"),
        ("counts", {}, {"y": -np.ones(120)}, "y has -1"),
        ("values", {"solver": "sgd", "learning_rate_init": 1e30, "warm_start": True}, {}, "diverged"),
    ],
)
def test_a_failed_fit_names_the_cause_and_changes_nothing(kind, parameters, arguments, words):
    X, y = problem(kind)
    model = make(kind).fit(X, y)
    before, curve = model.predict(X), list(model.loss_curve_)
    with pytest.raises(ValueError, match=words):
        model.set_params(**parameters).fit(**{"X": X, "y": y, **arguments})
    assert_array_equal(model.set_params(n_jobs=None).predict(X), before)
    assert model.loss_curve_ == curve


def test_partial_fit_checks_its_classes():
    X, y = problem("strings")
    model = make("strings")
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, y)
    with pytest.raises(ValueError, match="such as 'apple'"):
        model.partial_fit(X, y, classes=["fig", "pear"])
    with pytest.raises(NotFittedError):
        model.predict(X)
    model.partial_fit(X, y, classes=["pear", "fig", "apple"]).partial_fit(
        X, y, classes=["fig", "apple", "pear"]
    )
    with pytest.raises(ValueError, match="not the same"):
        model.partial_fit(X, y, classes=["fig", "pear"])
    with pytest.raises(ValueError, match="all rows at once"):
        model.set_params(class_weight="balanced").partial_fit(X, y)
    assert not hasattr(make("strings", solver="lbfgs"), "partial_fit")


def test_divergence_is_blamed_on_the_rate():
    X, y = problem("values")
    model = make("values", solver="sgd", activation="identity", learning_rate_init=2, max_iter=100)
    with pytest.raises(
        DivergenceError, match=r"diverged in iteration \d+\. Lower learning_rate_init \(now 2\)"
    ):
        model.fit(X, y)
    assert not hasattr(model, "coefs_")
    with pytest.warns(ConvergenceWarning, match="diverged"):
        model.set_params(early_stopping=True).fit(X, y)
    assert np.isfinite(model.predict(X)).all()


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda model: model.coefs_.pop(), "2 layers"),
        (lambda model: model.coefs_.reverse(), "must have shape"),
        (lambda model: model.intercepts_.__setitem__(0, np.full(9, np.nan)), "finite"),
    ],
)
def test_bad_weights_are_refused_at_each_use(edit, words):
    X, y = problem("values")
    model = make("values").fit(X, y)
    edit(model)
    for _ in range(2):
        with pytest.raises(ValueError, match=words):
            model.predict(X)


def test_ctrl_c_keeps_what_was_learned(monkeypatch):
    def interrupt(referee, line):
        if line.startswith("Iteration 3"):
            raise KeyboardInterrupt

    X, y = problem("values")
    expected = make("values", max_iter=3).fit(X, y)
    monkeypatch.setattr(EpochCallback, "_log", interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        assert_same_weights(make("values").fit(X, y), expected, 0)


def test_an_unknown_solver_is_refused_between_batches():
    X, y = np.eye(4), np.arange(4.0)
    model = MLPRegressor().partial_fit(X, y).set_params(solver="rmsprop")
    with pytest.raises(ValueError, match=r"solver must be one of .* not 'rmsprop'"):
        model.partial_fit(X, y)
