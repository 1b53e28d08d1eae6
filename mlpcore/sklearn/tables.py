"""`mlpcore.fit` as scikit-learn estimators, which take a table as it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mlpcore.fitting import fit
from mlpcore.model.ensemble import Ensemble
from mlpcore.model.model import Model
from mlpcore.network.mlp import MLP

#: Kept apart from the estimators, since predicting may not change one and a pickle needs no second copy.
_FLOAT64_COPIES: WeakKeyDictionary[Model, tuple[tuple[MLP, ...], MLP | Ensemble]] = WeakKeyDictionary()


class _TableEstimator(BaseEstimator):
    def __init__(
        self,
        *,
        effort: str = "default",
        hidden: Sequence[int] | None = None,
        epochs: int | None = None,
        categorical: Sequence[str] = (),
        text: Sequence[str] = (),
        split_by: str | None = None,
        date_order: str | None = None,
        decimal: str | None = None,
        random_state: int | np.random.RandomState | None = 0,
        threads: int | None = None,
    ) -> None:
        self.effort = effort
        self.hidden = hidden
        self.epochs = epochs
        self.categorical = categorical
        self.text = text
        self.split_by = split_by
        self.date_order = date_order
        self.decimal = decimal
        self.random_state = random_state
        self.threads = threads

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @property
    def feature_importances_(self) -> np.ndarray:
        """`model_.importance` for each of the columns given to `fit`, with 0 for any that was left out."""
        check_is_fitted(self)
        importance, names = self.model_.importance, getattr(self.model_.encoding, "names", ())
        return np.array([importance.get(name, 0.0) for name in names[-self.n_features_in_ :]])

    def _table(self, X: Any, *, reset: bool) -> Any:
        """A frame keeps its columns' types. Anything else becomes a checked array."""
        if not hasattr(X, "columns"):
            X = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=1 + reset)
        elif hasattr(X, "reset_index") and (self.split_by is None or self.split_by not in X.index.names):
            X = X.reset_index(drop=True)  # `fit` reads a named index, but to scikit-learn it is no feature
        validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _answers(self, y: ArrayLike | None, dtype: type | None) -> np.ndarray:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return check_array(y, ensure_2d=False, dtype=dtype, input_name="y")

    def _fit(self, table: Any, y: ArrayLike, weights: np.ndarray | None, task: str) -> Self:
        check_consistent_length(table, y)
        options = self.get_params()
        seed = options.pop("random_state")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        self.model_ = fit(table, y, task=task, weight=weights, seed=seed, progress=False, **options)
        return self

    def _fitted_table(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        return self._table(X, reset=False)


def _in_float64(model: Model) -> Model:
    """In float32 a row's last bits depend on the rows beside it, which scikit-learn forbids."""
    originals, predictor = _FLOAT64_COPIES.get(model, ((), None))
    if predictor is None or list(map(id, originals)) != list(map(id, model.networks)):
        copies, whole = (
            [MLP.from_layers(own.layers, dtype="float64") for own in model.networks],
            model.ensemble,
        )
        predictor = copies[0] if whole is None else Ensemble(copies, whole.weights, whole.bias)
        _FLOAT64_COPIES[model] = model.networks, predictor
    return Model(predictor, model.encoding, model.targets)


def _weights(sample_weight: ArrayLike | None, y: ArrayLike) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != np.shape(y):
        raise ValueError(f"expected sample_weight of shape {np.shape(y)}, got {weights.shape}")
    if not weights.any():
        raise ValueError("every sample_weight is zero")
    return weights


class TableClassifier(ClassifierMixin, _TableEstimator):
    """Classify the rows of a pandas or polars frame, with its categories, dates, text and gaps.

    The parameters are options of `mlpcore.fit`, with `random_state` for `seed`. `model_` is the trained
    `Model`, whose labels are places in `classes_`.
    """

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> TableClassifier:
        table, y = self._table(X, reset=True), column_or_1d(self._answers(y, None), warn=True)
        check_classification_targets(y)
        self.classes_, places = np.unique(y, return_inverse=True)
        weights = _weights(sample_weight, y)
        if np.count_nonzero(np.bincount(places, None if weights is None else weights != 0)) < 2:
            raise ValueError("telling classes apart needs at least two, but y has only one class")
        return self._fit(table, places, weights, "classification")

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, (rows, classes)."""
        table = self._fitted_table(X)
        known = _in_float64(self.model_).predict_proba(table, threads=self.threads)
        probabilities = np.zeros((len(known), len(self.classes_)))  # a class may have had no weight
        probabilities[:, np.array(self.model_.labels, np.intp)] = known
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        table = self._fitted_table(X)
        return self.classes_[_in_float64(self.model_).predict(table, threads=self.threads).astype(np.intp)]


class TableRegressor(RegressorMixin, _TableEstimator):
    """Predict values for the rows of a pandas or polars frame, with its categories, dates, text and gaps.

    The parameters are options of `mlpcore.fit`, with `random_state` for `seed`. `model_` is the trained
    `Model`.
    """

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> TableRegressor:
        table, y = self._table(X, reset=True), column_or_1d(self._answers(y, np.float64), warn=True)
        return self._fit(table, y, _weights(sample_weight, y), "regression")

    def predict(self, X: Any) -> np.ndarray:
        table = self._fitted_table(X)
        return _in_float64(self.model_).predict(table, threads=self.threads)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """As `Model.predict_interval`: (rows, 2)."""
        table = self._fitted_table(X)
        return self.model_.predict_interval(table, coverage, threads=self.threads)
