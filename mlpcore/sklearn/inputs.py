"""Check the rows that an estimator is given.

scikit-learn's validation takes far longer than a small prediction, so input that is plainly in order goes
around it. Anything else goes through it, and so gets its errors and warnings.
"""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import _check_sample_weight, column_or_1d, validate_data

_FEW_ROWS = 1000  # above this, the time that validation takes no longer matters
_CSR = (sparse.csr_matrix, sparse.csr_array)


class Samples(NamedTuple):
    """Rows, with their targets and weights, as `MLP.train` takes them."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None

    def take(self, rows: np.ndarray) -> Samples:
        return Samples(self.X[rows], self.y[rows], None if self.weights is None else self.weights[rows])


def _small_array(values: Any) -> np.ndarray | None:
    try:
        return np.asarray(values) if len(values) <= _FEW_ROWS else None
    except (TypeError, ValueError):
        return None


def plain_rows(estimator: Any, X: Any) -> Any:
    """`X` as numbers, if validation could find no fault with it but NaN or infinity. Otherwise None."""
    kind, names = type(X), getattr(estimator, "feature_names_in_", None)
    if names is not None:
        is_frame = "pandas" in sys.modules and kind is sys.modules["pandas"].DataFrame
        if not is_frame or len(X) > _FEW_ROWS or X.columns.tolist() != list(names):
            return None
        X = X.to_numpy()
    elif kind is list:
        X = _small_array(X)
    elif kind is not np.ndarray and kind not in _CSR:
        return None
    if X is None or X.ndim != 2 or X.dtype.kind not in "fiub":
        return None
    n_rows, n_columns = X.shape
    return X if n_rows and n_columns == getattr(estimator, "n_features_in_", None) else None


def _plain_pair(estimator: Any, X: Any, y: Any, kinds: str) -> tuple[Any, np.ndarray] | None:
    if (y := _small_array(y) if type(y) in (list, np.ndarray) else None) is None:
        return None
    if (X := plain_rows(estimator, X)) is None or y.shape != X.shape[:1] or y.dtype.kind not in kinds:
        return None
    finite = np.isfinite(X.data if type(X) in _CSR else X).all()
    return (X, y) if finite and (y.dtype.kind != "f" or np.isfinite(y).all()) else None


def check_pair(estimator: Any, X: Any, y: Any, *, reset: bool, y_numeric: bool) -> tuple[Any, Any]:
    """Rows and targets to learn from. `reset` lets the rows set the estimator's columns."""
    if not reset and (pair := _plain_pair(estimator, X, y, "fiub" if y_numeric else "fiubU")):
        return pair
    X, y = validate_data(
        estimator,
        X,
        y,
        reset=reset,
        accept_sparse="csr",
        dtype=(np.float64, np.float32),
        order="C",  # each epoch gathers whole rows
        multi_output=True,
        y_numeric=y_numeric,
    )
    return X, column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y


def check_weights(sample_weight: Any, X: Any) -> np.ndarray | None:
    if sample_weight is None:
        return None
    return _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
