"""The estimators pass scikit-learn's checks and work inside its tools."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import clone, config_context
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks
from sklearn_cases import assert_same_weights, make, problem, quiet, step, weights
from threadpoolctl import threadpool_info

from mlpcore.sklearn import MLPClassifier, MLPRegressor

pytestmark = quiet


@parametrize_with_checks([MLPClassifier(), MLPRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [MLPClassifier(), MLPRegressor(), MLPClassifier(early_stopping=True)])
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_parallel_search_after_a_threaded_fit(backend):
    X, y = problem("strings", 4000, 50)
    assert X.nbytes > 1e6  # so joblib hands its workers a read-only map
    model = make("strings", hidden_layer_sizes=100, n_jobs=2).fit(X, y)
    grid = {"mlpclassifier__alpha": [1e-4, 100]}
    serial = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2, error_score="raise").fit(X, y)
    with joblib.parallel_config(backend):
        parallel = clone(serial).set_params(n_jobs=2).fit(X, y)
    assert_array_equal(parallel.cv_results_["mean_test_score"], serial.cv_results_["mean_test_score"])
    assert parallel.best_params_ == {"mlpclassifier__alpha": 1e-4}
    assert parallel.best_score_ > 0.6


def test_a_pipeline_can_scale_the_validation_rows():
    X, y = problem("values")
    X = 100 * X
    with config_context(enable_metadata_routing=True):
        model = make("values", early_stopping=True).set_fit_request(X_val=True, y_val=True)
        pipeline = Pipeline([("scale", StandardScaler()), ("mlp", model)], transform_input=["X_val"])
        pipeline.fit(X[:90], y[:90], X_val=X[90:], y_val=y[90:])
        assert model.best_validation_score_ == pytest.approx(pipeline.score(X[90:], y[90:]))


def through_a_memory_map(model, folder):
    joblib.dump(model, folder / "model")
    return joblib.load(folder / "model", mmap_mode="r")


@pytest.mark.parametrize(
    "revive",
    [
        lambda model, _: pickle.loads(pickle.dumps(model)),
        lambda model, _: copy.deepcopy(model),
        through_a_memory_map,
    ],
    ids=["pickle", "deepcopy", "joblib"],
)
@pytest.mark.parametrize("solver", ["adam", "sgd"])
@pytest.mark.parametrize("kind", ["strings", "values"])
def test_partial_fit_goes_on_exactly_after_a_copy(kind, solver, revive, tmp_path):
    X, y = problem(kind)
    model = step(make(kind, solver=solver, batch_size=16, dropout=0.1), X, y)
    revived, before = revive(model, tmp_path), weights(model)
    revived.partial_fit(X, y)
    assert_array_equal(weights(model), before)
    assert not np.array_equal(weights(revived), before)
    assert_same_weights(revived, model.partial_fit(X, y), 0)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_n_jobs_does_not_change_the_result(solver):
    X, y = problem("multiclass", 2000, 50)
    one, *others = (
        make("multiclass", hidden_layer_sizes=100, solver=solver, n_jobs=n).fit(X, y) for n in (1, 2, -1, -99)
    )
    for other in others:
        assert_same_weights(one, other, 0)


def test_threads_share_a_model_and_leave_blas_as_it_was():
    X, y = problem("values")
    blas, model = threadpool_info(), make("values").fit(X, y)
    model.coefs_ = [2 * array for array in model.coefs_]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(model.predict, X[:, None]))
        list(pool.map(lambda _: make("values", solver="lbfgs").fit(X, y), range(16)))
    assert_array_equal(answers, [model.predict(row) for row in X[:, None]])
    assert threadpool_info() == blas


def test_a_notebook_can_show_it():
    X, y = problem("strings")
    model = MLPClassifier(dropout=0.5, max_iter=2)
    assert repr(model) == "MLPClassifier(dropout=0.5, max_iter=2)"
    assert "dropout" in model.fit(pd.DataFrame(X).add_prefix("x"), y)._repr_html_()
