"""What scikit-learn's MLP lacks, and assigning the weights."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.utils.class_weight import compute_sample_weight
from sklearn_cases import KINDS, assert_same_weights, make, pair, problem, quiet, weights

from mlpcore import MLP

pytestmark = quiet


@pytest.mark.parametrize("class_weight", ["balanced", {"fig": 5, "pear": 0.5}])
@pytest.mark.parametrize("parameters", [{}, {"early_stopping": True}, {"solver": "lbfgs"}])
def test_class_weight_acts_as_sample_weight(class_weight, parameters):
    X, y = problem("strings")
    by_class = make("strings", class_weight=class_weight, **parameters).fit(X, y)
    by_row = make("strings", **parameters).fit(X, y, compute_sample_weight(class_weight, y))
    assert_same_weights(by_class, by_row)


def test_class_weight_multiplies_sample_weight():
    X, y = problem("binary")
    rows = np.linspace(0, 2, len(y))
    both = make("binary", class_weight={7: 3}).partial_fit(X, y, rows, classes=[-1, 7])
    assert_same_weights(
        both, make("binary").partial_fit(X, y, rows * np.where(y == 7, 3, 1), classes=[-1, 7])
    )


def test_dropout_acts_in_training_only():
    X, y = problem("values")
    model = make("values", dropout=0.3).fit(X, y)
    assert not np.allclose(weights(model), weights(make("values").fit(X, y)))
    assert_array_equal(model.predict(X), model.predict(X))


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize("kind", ["strings", "binary", "values", "several_values"])
def test_the_validation_loss_heeds_sample_weights(kind, solver):
    X, y = problem(kind)
    rows = np.arange(40.0) ** 2
    model = make(kind, solver=solver).fit(X[:80], y[:80], X_val=X[80:], y_val=y[80:], sample_weight_val=rows)
    if hasattr(model, "predict_proba"):
        expected = log_loss(y[80:], model.predict_proba(X[80:]), sample_weight=rows)
    else:
        expected = mean_squared_error(y[80:], model.predict(X[80:]), sample_weight=rows) / 2
    assert len(model.validation_loss_curve_) == model.n_iter_
    assert model.validation_loss_curve_[-1] == pytest.approx(expected)
    assert_same_weights(model, make(kind, solver=solver).fit(X[:80], y[:80]), 0)


def test_held_out_rows_of_no_weight_do_not_count():
    X, y = problem("values")
    rows = np.arange(len(y)) % 2
    clean, spoiled = (
        make("values", early_stopping=True).fit(X, t, rows) for t in (y, np.where(rows, y, 1e3))
    )
    assert_allclose(spoiled.validation_loss_curve_, clean.validation_loss_curve_)
    assert_allclose(spoiled.validation_scores_, clean.validation_scores_)


@pytest.mark.parametrize("kind", KINDS)
def test_early_stopping_on_given_rows_keeps_the_best_weights(kind):
    X, y = problem(kind)
    model = make(kind, early_stopping=True, learning_rate_init=0.05, max_iter=500)
    model.fit(X[:60], y[:60], X_val=X[60:], y_val=y[60:])
    assert model.t_ == 60 * model.n_iter_ < 60 * 500
    assert model.best_validation_score_ == max(model.validation_scores_)
    assert model.score(X[60:], y[60:]) == pytest.approx(model.best_validation_score_)


def test_early_stopping_on_a_constant_target():
    X, _ = problem("values")
    assert make("values", early_stopping=True).fit(X, np.ones(len(X))).best_validation_score_ == 0


def test_a_warm_start_may_change_the_solver_and_the_stopping_rule():
    X, y = problem("binary")
    model = make("binary", solver="lbfgs", warm_start=True).fit(X, y)
    for early_stopping in (True, False, True):
        model.set_params(solver="adam", early_stopping=early_stopping).fit(X, y)
    assert (len(model.loss_curve_), len(model.validation_scores_), len(model.validation_loss_curve_)) == (
        24,
        16,
        16,
    )
    model.set_params(solver="lbfgs", warm_start=False).fit(X, y)
    assert not hasattr(model, "loss_curve_")
    assert model.validation_loss_curve_ is None


def test_network_is_the_live_model(tmp_path):
    X, y = problem("multiclass")
    with pytest.raises(NotFittedError):
        make("multiclass").network_  # noqa: B018
    model = make("multiclass").fit(X, y)
    model.coefs_ = [2 * array for array in model.coefs_]
    model.network_.save(tmp_path / "net.mlp")
    assert_array_equal(MLP.load(tmp_path / "net.mlp").predict(X), model.predict_proba(X))
    model.network_.weights[:] = 0
    assert not weights(model).any()
    assert_allclose(model.predict_proba(X), 1 / 3)


def in_place(model):
    model.coefs_[0][2] = 0
    model.intercepts_[1] += 1


def one_array(model):
    model.coefs_[1] = np.full((9, 5), 0.1)


def whole_lists(model):
    model.coefs_, model.intercepts_ = [-w for w in model.coefs_], [b + 1 for b in model.intercepts_]


def changed_after_use(model):
    mine = model.coefs_[1] = np.full((9, 5), 0.1)
    model.predict(np.zeros((1, 6)))
    mine += 0.2


def put_back(model):
    kept, model.coefs_ = model.coefs_, [0 * w for w in model.coefs_]
    model.predict(np.zeros((1, 6)))
    model.coefs_ = kept


def pruned(model):
    model.coefs_[0], model.intercepts_[0] = model.coefs_[0][:, :4], model.intercepts_[0][:4]
    model.coefs_[1] = model.coefs_[1][:4]


def other_activations(model):
    model.activation, model.out_activation_ = "tanh", "identity"


@pytest.mark.parametrize(
    "edit", [in_place, one_array, whole_lists, changed_after_use, put_back, pruned, other_activations]
)
def test_edited_weights_act_as_in_scikit_learn(edit):
    X, y = problem("multiclass")
    ours, theirs = (each.fit(X, y) for each in pair("multiclass"))
    edit(ours)
    edit(theirs)
    revived = pickle.loads(pickle.dumps(ours))
    for model in (ours, revived):
        assert_allclose(model.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    if edit not in (pruned, other_activations):
        theirs.partial_fit(X, y)
        for model in (ours, revived):
            assert_same_weights(model.partial_fit(X, y), theirs)


def test_assigned_weights_need_no_fit_and_are_never_written_to():
    model, given = make("values", warm_start=True), np.array([[2.0], [3.0]])
    model.coefs_, model.intercepts_, model.out_activation_ = [given], [[1]], "identity"
    assert model.predict([[1, 1]]) == [6]
    assert model.partial_fit([[1, 1]], [0]).predict([[1, 1]]) < 6
    assert_array_equal(given, [[2], [3]])
