"""What the classifier and the regressor share: the steps of a fit, and the network's outputs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import train_test_split
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from mlpcore.base.threads import available_cores
from mlpcore.network.mlp import MLP
from mlpcore.sklearn import solvers
from mlpcore.sklearn.inputs import Data, Matrix, Samples, check_pair, check_weights, plain_rows
from mlpcore.sklearn.link import Link, initialise, synchronise
from mlpcore.sklearn.parameters import Parameters
from mlpcore.sklearn.stopping import forget_curves


class BaseMLP(Parameters, BaseEstimator, ABC):
    """The estimator's side of training. The subclasses say what the targets mean."""

    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
    out_activation_: str
    n_outputs_: int
    loss_: float
    loss_curve_: list[float]
    validation_loss_curve_: list[float] | None
    best_loss_: float | None  # None with early stopping
    validation_scores_: list[float] | None  # this and the next are None without it
    best_validation_score_: float | None
    _link: Link | None = None  # pickles store this name

    @abstractmethod
    def _define_outputs(self, y: Matrix) -> None:
        """Set `n_outputs_`, `out_activation_` and whatever else the first targets decide."""

    @abstractmethod
    def _encode(self, y: Matrix) -> np.ndarray:
        """Checked targets as the network takes them."""

    @abstractmethod
    def _scorer(self, samples: Samples) -> Callable[[MLP], float]:
        """A function that gives a network's `score` on these samples."""

    def _weigh(self, data: Samples, validation: Samples | None) -> tuple[Samples, Samples | None]:
        return data, validation

    def _loss_divisor(self) -> int:
        """The network's loss, without its penalty, divided by this is what scikit-learn reports."""
        return 1

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Data | None = None,
        y_val: Data | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Learn from rows `X` and targets `y`, and return the estimator. A failed fit leaves it as it was.

        `X_val` and `y_val` give `validation_loss_curve_`. With `early_stopping`, they also take the place of
        the rows that `validation_fraction` would hold out.
        """
        self._validate_params()
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("X_val and y_val must be given together, and sample_weight_val needs them both")
        with self._undoing_failure():
            fresh = not (self.warm_start and self.__sklearn_is_fitted__())
            rows, targets = check_pair(self, X, y, reset=fresh)
            if fresh:
                self._define_outputs(targets)
            else:
                self._check_warm_start(targets)
            data, validation = self._samples(rows, targets, sample_weight), None
            if X_val is not None and y_val is not None:
                validation = self._validation_samples(X_val, y_val, sample_weight_val)
            data, validation = self._weigh(data, validation)
            random = check_random_state(self.random_state)
            link = self._begin(rows, random) if fresh else self._begin_warm()
            if self.early_stopping and self.solver != "lbfgs":
                data, validation = self._hold_out(data, validation, random)
            self._train(link, data, validation, random, once=False)
        return self

    def _partial_fit(
        self, X: Data, y: Data, sample_weight: ArrayLike | None, define_outputs: Callable[[Matrix], None]
    ) -> Self:
        fresh = not self.__sklearn_is_fitted__()
        if fresh:
            self._validate_params()
        if self.early_stopping and self.solver != "lbfgs":
            raise ValueError("partial_fit does not support early_stopping=True")
        with self._undoing_failure():
            rows, targets = check_pair(self, X, y, reset=fresh)
            define_outputs(targets)
            data, _ = self._weigh(self._samples(rows, targets, sample_weight), None)
            link = None if fresh else self._current_link()
            if link and link.has_optimizer:  # Training is under way, and keeps its seed.
                self._train(link, data, None, None, once=True)
            else:
                random = check_random_state(self.random_state)
                self._train(link or self._begin(rows, random), data, None, random, once=True)
        return self

    def _check_warm_start(self, y: Matrix) -> None:
        """Refuse targets that `fit` cannot go on with."""

    def _samples(self, X: Matrix, y: Matrix, sample_weight: ArrayLike | None) -> Samples:
        return Samples(X, self._encode(y), check_weights(sample_weight, X))

    def _validation_samples(self, X: Data, y: Data, sample_weight: ArrayLike | None) -> Samples:
        try:
            return self._samples(*check_pair(self, X, y, reset=False), sample_weight)
        except ValueError as error:
            raise ValueError(f"In X_val, y_val or sample_weight_val: {error}") from error

    @contextmanager
    def _undoing_failure(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            yield
        except Warning:  # A filter made a warning an error, but the fit itself succeeded.
            raise
        except BaseException:
            self.__dict__ = before
            raise

    def _begin(self, X: Matrix, random: RandomState) -> Link:
        sizes = self.hidden_layer_sizes
        hidden = list(sizes) if isinstance(sizes, Iterable) else [sizes]
        if not all(isinstance(size, (int, np.integer)) and size > 0 for size in hidden):
            raise ValueError(f"hidden_layer_sizes must be > 0, got {hidden}. Each must be a whole number.")
        forget_curves(self)
        self.t_ = self._no_improvement_count = 0
        return initialise(self, [X.shape[1], *hidden, self.n_outputs_], X.dtype.name, random)

    def _begin_warm(self) -> Link:
        """A warm start keeps the weights and the curves, but not the optimizer."""
        for name in ("loss_curve_", "validation_scores_"):
            if getattr(self, name, None) is not None:  # a copy, in case the fit has to be undone
                setattr(self, name, list(getattr(self, name)))
        return synchronise(self, None)

    def _hold_out(
        self, data: Samples, validation: Samples | None, random: RandomState
    ) -> tuple[Samples, Samples]:
        """The same rows as scikit-learn holds out, which it stratifies for two classes only."""
        if validation is None:
            kept, held = train_test_split(
                np.arange(len(data.y)),
                test_size=self.validation_fraction,
                random_state=random,
                stratify=self.classes_[data.y] if is_classifier(self) and self.n_outputs_ == 1 else None,
            )
            data, validation = data.take(kept), data.take(held)
        if len(validation.y) < 2:
            raise ValueError(
                "The validation set is too small. Increase 'validation_fraction' or the size of your dataset."
            )
        return data, validation

    def _train(
        self, link: Link, data: Samples, validation: Samples | None, random: RandomState | None, *, once: bool
    ) -> None:
        if random is not None:
            link.network.seed = random.randint(2**31 - 1)
        solvers.configure(self, link)
        link.expose(self)
        self._link, self.n_iter_, self.n_layers_ = link, 0, len(link.network.sizes)
        self.__dict__.setdefault("t_", 0)  # these two are missing where the weights were assigned
        self.__dict__.setdefault("validation_loss_curve_", None)
        if self.solver == "lbfgs":
            solvers.minimize(self, link.network, data, validation)
        else:
            solvers.descend(self, link.network, data, validation, once=once)

    def _threads(self) -> int | None:
        if self.n_jobs is None or self.n_jobs > 0:
            return self.n_jobs
        return max(1, available_cores() + 1 + self.n_jobs)

    def _current_link(self) -> Link:
        link = self._link
        if link is None or not link.is_current(self):
            if not self.__sklearn_is_fitted__():
                check_is_fitted(self)
            link = self._link = synchronise(self, link)
        return link

    @property
    def network_(self) -> MLP:
        """The `mlpcore.MLP` that does the work. `coefs_` and `intercepts_` are views of its weights."""
        link = self._current_link()
        if not link.exposed:
            link.expose(self)
        return link.network

    def _outputs(self, X: Data) -> np.ndarray:
        """(n_rows,) for one output, and otherwise (n_rows, n_outputs)."""
        network, threads = self._current_link().network, self._threads()
        rows, outputs = plain_rows(self, X), None
        if rows is not None:
            try:  # noqa: SIM105 (suppress would take as long as the prediction)
                outputs = network.predict(rows, threads=threads)
            except ValueError:
                pass  # validate_data, below, reports NaN and infinity in scikit-learn's words.
        if rows is None or outputs is None:
            rows = validate_data(self, X, accept_sparse="csr", reset=False)
            outputs = network.predict(rows, threads=threads)
        if outputs.itemsize == 4 and np.promote_types(rows.dtype, np.float32).itemsize > 4:
            return outputs.astype(np.float64)
        return outputs

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_") and hasattr(self, "intercepts_") and hasattr(self, "out_activation_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Leave out views of the network's weights, which would be unpickled as separate copies."""
        state = dict(super().__getstate__())
        if self._link is not None and self.__sklearn_is_fitted__() and self._link.is_current(self):
            state["coefs_"] = state["intercepts_"] = None
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self._link is not None and state.get("coefs_", ()) is None:
            self._link.expose(self)
