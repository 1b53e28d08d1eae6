"""Check the rows that an estimator is given.

scikit-learn's validation takes far longer than a small prediction, so input that is plainly in order goes
around it. Anything else goes through it, and so gets its errors and warnings.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import _check_sample_weight, column_or_1d, validate_data

if TYPE_CHECKING:
    from pandas import DataFrame

type Data = ArrayLike | sparse.spmatrix | sparse.sparray  # as a user gives it
type Matrix = np.ndarray | sparse.csr_matrix | sparse.csr_array  # once it is checked

_FEW_ROWS = 1000  # above this, the time that validation takes no longer matters
_CSR = (sparse.csr_matrix, sparse.csr_array)


class Samples(NamedTuple):
    """Rows, with their targets and weights, as `MLP.train` takes them."""

    X: Matrix
    y: np.ndarray
    weights: np.ndarray | None

    def take(self, rows: np.ndarray) -> Samples:
        return Samples(self.X[rows], self.y[rows], None if self.weights is None else self.weights[rows])


def _small_array(values: list | np.ndarray) -> np.ndarray | None:
    try:
        return np.asarray(values) if len(values) <= _FEW_ROWS else None
    except TypeError, ValueError:
        return None


def plain_rows(estimator: BaseEstimator, X: Data) -> Matrix | None:
    """`X` as numbers, if validation could find no fault with it but NaN or infinity. Otherwise None."""
    names = getattr(estimator, "feature_names_in_", None)
    rows: Matrix | None
    if names is not None:
        rows = _small_frame(X, names)
    elif type(X) is np.ndarray or type(X) in _CSR:
        rows = cast("Matrix", X)
    else:
        rows = _small_array(X) if type(X) is list else None
    if rows is None or rows.ndim != 2 or rows.dtype.kind not in "fiub":
        return None
    n_rows, n_columns = rows.shape
    return rows if n_rows and n_columns == getattr(estimator, "n_features_in_", None) else None


def _small_frame(X: Data, names: np.ndarray) -> np.ndarray | None:
    if "pandas" not in sys.modules or type(X) is not sys.modules["pandas"].DataFrame:
        return None
    frame: DataFrame = X
    return frame.to_numpy() if len(frame) <= _FEW_ROWS and frame.columns.tolist() == list(names) else None


def _plain_pair(estimator: BaseEstimator, X: Data, y: Data) -> tuple[Matrix, np.ndarray] | None:
    targets = _small_array(y) if type(y) is list or type(y) is np.ndarray else None
    if targets is None or targets.dtype.kind not in ("fiubU" if is_classifier(estimator) else "fiub"):
        return None
    rows = plain_rows(estimator, X)
    if rows is None or targets.shape != rows.shape[:1]:
        return None
    finite = np.isfinite(rows.data if type(rows) in _CSR else rows).all()
    return (rows, targets) if finite and (targets.dtype.kind != "f" or np.isfinite(targets).all()) else None


def check_pair(estimator: BaseEstimator, X: Data, y: Data, *, reset: bool) -> tuple[Matrix, Matrix]:
    """Rows and targets to learn from. `reset` lets the rows set the estimator's columns."""
    if not reset and (pair := _plain_pair(estimator, X, y)):
        return pair
    rows, targets = validate_data(
        estimator,
        X,
        y,
        reset=reset,
        accept_sparse="csr",
        dtype=(np.float64, np.float32),
        order="C",  # each epoch gathers whole rows
        multi_output=True,
        y_numeric=not is_classifier(estimator),
    )
    return rows, column_or_1d(targets, warn=True) if targets.shape[1:] == (1,) else targets


def check_weights(sample_weight: ArrayLike | None, X: Matrix) -> np.ndarray | None:
    if sample_weight is None:
        return None
    return _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
