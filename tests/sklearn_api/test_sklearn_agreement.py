"""The same parameters give what scikit-learn's own MLP gives."""

import inspect
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neural_network
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn_cases import CLASSES, KINDS, assert_same_weights, make, pair, problem, quiet, step, weights

import mlpcore.sklearn
from mlpcore.sklearn import from_sklearn

pytestmark = quiet

SOLVERS = {
    "adam": {"solver": "adam", "beta_1": 0.8, "beta_2": 0.99, "epsilon": 1e-6, "learning_rate_init": 0.01},
    "nesterov": {"solver": "sgd", "learning_rate_init": 0.02},
    "momentum": {"solver": "sgd", "nesterovs_momentum": False, "activation": "tanh"},
    "full_momentum": {"solver": "sgd", "momentum": 1, "activation": "identity"},
    "descent": {"solver": "sgd", "momentum": 0, "activation": "logistic", "hidden_layer_sizes": 4},
    "invscaling": {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.3, "hidden_layer_sizes": ()},
    "adaptive": {
        "solver": "sgd",
        "learning_rate": "adaptive",
        "tol": 1,
        "n_iter_no_change": 1,
        "max_iter": 30,
    },
    "online": {"solver": "sgd", "batch_size": 1, "max_iter": 2},
    "early_stopping": {"early_stopping": True, "n_iter_no_change": 2, "tol": 0.01, "max_iter": 30},
    "lbfgs": {"solver": "lbfgs"},
}


def fitted_attributes(estimator):
    return {name for name in vars(estimator) if name.endswith("_") and not name.startswith("_")}


def assert_same_attributes(ours, theirs):
    assert fitted_attributes(ours) == fitted_attributes(theirs) | {"validation_loss_curve_"}
    for name in fitted_attributes(theirs) - {"coefs_", "intercepts_"}:
        mine, expected = getattr(ours, name), getattr(theirs, name)
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(mine, expected, rtol=1e-8, err_msg=name)
        else:
            assert_array_equal(mine, expected, err_msg=name, strict=True)


def assert_same_answers(ours, theirs, X):
    for method in ("predict", "predict_proba", "predict_log_proba"):
        if hasattr(theirs, method):
            mine, expected = getattr(ours, method)(X), getattr(theirs, method)(X)
            assert (mine.dtype, mine.shape) == (expected.dtype, expected.shape)
            if expected.dtype.kind == "f":
                assert_allclose(mine, expected, atol=1e-8 if weights(ours).dtype == np.float64 else 1e-5)
            else:
                assert_array_equal(mine, expected)


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_signatures_and_tags(name):
    ours, theirs = getattr(mlpcore.sklearn, name), getattr(neural_network, name)
    for method in ("__init__", "fit", "partial_fit", "predict", "score"):
        mine, expected = (
            [
                (p.name, p.kind, p.default)
                for p in inspect.signature(getattr(owner, method)).parameters.values()
            ]
            for owner in (ours, theirs)
        )
        assert mine[: len(expected)] == expected
    assert get_tags(ours()) == get_tags(theirs())
    assert {name for name in dir(theirs()) if not name.startswith("_")} <= set(dir(ours()))


def cases(kinds, solvers):
    """All pairs but one, which `test_lbfgs_on_several_targets` takes."""
    return [case for case in product(kinds, solvers) if case != ("several_values", "lbfgs")]


@pytest.mark.parametrize(("kind", "solver"), cases(KINDS, SOLVERS))
def test_fit_matches(kind, solver):
    X, y = problem(kind)
    ours, theirs = pair(kind, **SOLVERS[solver])
    assert_same_weights(ours.fit(X, y), theirs.fit(X, y))
    assert_same_attributes(ours, theirs)
    assert_same_answers(ours, theirs, X)
    assert_same_answers(ours, theirs, X[:1])


def test_lbfgs_on_several_targets():
    """scikit-learn gives SciPy a gradient that is not that of its loss, so the paths differ."""
    X, y = problem("several_values")
    ours, theirs = (each.fit(X, y) for each in pair("several_values", solver="lbfgs", max_iter=100))
    assert ours.score(X, y) > theirs.score(X, y) - 0.005
    penalty = ours.alpha / 2 * sum((w**2).sum() for w in ours.coefs_) / len(X)
    assert ours.loss_ == pytest.approx(((ours.predict(X) - y) ** 2).mean() / 2 + penalty)


@pytest.mark.parametrize(
    ("kind", "solver"),
    cases([kind for kind in KINDS if kind != "strings"], ["adam", "nesterov", "early_stopping", "lbfgs"]),
)
def test_sample_weights_on_sparse_rows_match(kind, solver):
    X, y = problem(kind)
    X, sample_weight = sparse.csc_matrix(X * (X > 0)), np.arange(len(y)) % 4
    ours, theirs = (each.fit(X, y, sample_weight) for each in pair(kind, **SOLVERS[solver]))
    assert_same_weights(ours, theirs)
    assert_same_attributes(ours, theirs)
    assert_same_answers(ours, theirs, X.tocsr()[:3])


@pytest.mark.parametrize("solver", ["adam", "nesterov", "invscaling", "adaptive"])
@pytest.mark.parametrize("kind", KINDS)
def test_partial_fit_matches(kind, solver):
    X, y = problem(kind)
    ours, theirs = pair(kind, **SOLVERS[solver], **{"batch_size": "auto"})
    for rows in (slice(0, 50), slice(50, 51), slice(51, 52), slice(52, 120), slice(0, 120)):
        assert_same_weights(step(ours, X[rows], y[rows], y), step(theirs, X[rows], y[rows], y))
    assert_same_attributes(ours, theirs)


@pytest.mark.parametrize("solver", ["adam", "invscaling", "early_stopping", "lbfgs"])
@pytest.mark.parametrize("kind", ["binary", "values"])
def test_warm_start_matches(kind, solver):
    X, y = problem(kind)
    ours, theirs = pair(kind, **SOLVERS[solver], warm_start=True)
    for alpha in (0.1, 1.0):
        assert_same_weights(*(each.set_params(alpha=alpha).fit(X, y) for each in (ours, theirs)))
    assert_same_attributes(ours, theirs)


@pytest.mark.parametrize("solver", ["adam", "adaptive", "early_stopping"])
def test_verbose_lines_match(solver, capsys):
    printed = []
    for estimator in pair("multiclass", **SOLVERS[solver], verbose=True):
        estimator.fit(*problem("multiclass"))
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1] != ""


@pytest.mark.parametrize(
    ("parameters", "n_warnings"),
    [
        ({}, 1),
        ({"batch_size": 500}, 2),
        ({"tol": 10, "n_iter_no_change": 6}, 0),  # it stops in the very last epoch
        ({"solver": "lbfgs"}, 1),
        ({"solver": "lbfgs", "max_fun": 3, "max_iter": 100}, 1),
        ({"solver": "lbfgs", "tol": 100}, 0),
    ],
)
def test_warnings_match(parameters, n_warnings):
    raised, (ours, theirs) = [], pair("values", **parameters)
    for estimator in (ours, theirs):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            estimator.fit(*problem("values"))
        caught = [each for each in caught if each.category is not DeprecationWarning]
        raised.append([(each.category, str(each.message)[:24]) for each in caught])
        assert estimator is theirs or all(each.filename == __file__ for each in caught)
    assert raised[0] == raised[1]
    assert len(raised[0]) == n_warnings
    assert_same_attributes(ours, theirs)


@pytest.mark.parametrize("asked", ["float32", "float64", "int64", "uint8"])
@pytest.mark.parametrize("trained", ["float32", "float64", "int32"])
@pytest.mark.parametrize("kind", ["binary", "values"])
def test_precision_follows_the_input(kind, trained, asked):
    X, y = problem(kind)
    ours, theirs = (each.fit(abs(X).astype(trained), y) for each in pair(kind))
    assert weights(ours).dtype == weights(theirs).dtype
    assert_same_answers(ours, theirs, abs(X).astype(asked))


@pytest.mark.parametrize(
    "convert",
    [
        lambda y: y > 0,
        lambda y: y.astype(float),
        lambda y: y * 0,
        lambda y: y.astype(str).astype(object),
        lambda y: pd.Series(y.astype(str), dtype="category"),
        lambda y: y.tolist(),
    ],
    ids=["bool", "float", "lone_class", "object", "category", "list"],
)
def test_labels_keep_their_type(convert):
    X, y = problem("multiclass")
    ours, theirs = (each.fit(X, convert(y)) for each in pair("multiclass"))
    assert_same_attributes(ours, theirs)
    assert_same_answers(ours, theirs, X)


def test_sparse_indicators_come_back_sparse():
    X, y = problem("multilabel")
    expected = make("multilabel").fit(X, y).predict(X)
    assert_array_equal(make("multilabel").fit(X, sparse.csr_matrix(y)).predict(X).toarray(), expected)


@pytest.mark.parametrize("solver", ["adam", "nesterov", "descent", "invscaling", "lbfgs"])
@pytest.mark.parametrize("kind", KINDS)
def test_from_sklearn_predicts_and_learns_alike(kind, solver):
    X, y = problem(kind)
    X = pd.DataFrame(X).add_prefix("x")
    theirs = pair(kind, **SOLVERS[solver])[1].fit(X, y)
    ours, before = from_sklearn(theirs), weights(theirs)
    assert ours.get_params().items() >= theirs.get_params().items()
    assert_same_attributes(ours, theirs)
    assert_same_answers(ours, theirs, X)
    if solver != "lbfgs":
        ours.partial_fit(X, y)
        assert_array_equal(weights(theirs), before)
        assert_same_weights(ours, theirs.partial_fit(X, y))


@pytest.mark.parametrize("kind", CLASSES[:2])
def test_from_sklearn_refuses_what_it_cannot_convert(kind):
    with pytest.raises(NotFittedError):
        from_sklearn(make(kind, neural_network))
    with pytest.raises(ValueError, match=r"not builtins\.str"):
        from_sklearn("model.pkl")
