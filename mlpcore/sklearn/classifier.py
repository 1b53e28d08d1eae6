"""MLPClassifier: labels to the network's targets, and its outputs back to labels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import neural_network
from sklearn.base import ClassifierMixin
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target, unique_labels

from mlpcore.network.mlp import MLP
from mlpcore.sklearn.base import BaseMLP
from mlpcore.sklearn.inputs import Data, Matrix, Samples
from mlpcore.sklearn.parameters import ADDED_CONSTRAINTS


def _is_stochastic(estimator: BaseMLP) -> bool:
    if estimator.solver == "lbfgs":
        raise AttributeError("partial_fit is only available for stochastic optimizers, and lbfgs is not one")
    return True


@dataclass(eq=False, repr=False)
class MLPClassifier(ClassifierMixin, BaseMLP):
    """A drop-in replacement for `sklearn.neural_network.MLPClassifier`, whose documentation applies.

    Added parameters:

    dropout       the share of hidden units left out of each training step
    class_weight  "balanced", or a dict from label to weight; it multiplies `sample_weight`
    n_jobs        the most threads to use; None is every available core, and the result is the same

    Added attributes: `network_` and `validation_loss_curve_`.
    """

    _: KW_ONLY
    class_weight: dict[Any, float] | str | None = None

    loss = "log_loss"
    _parameter_constraints: ClassVar[dict[str, list[object]]] = {
        **neural_network.MLPClassifier._parameter_constraints,
        **ADDED_CONSTRAINTS,
        "class_weight": [None, dict, StrOptions({"balanced"})],
    }

    @available_if(_is_stochastic)
    def partial_fit(
        self, X: Data, y: Data, sample_weight: ArrayLike | None = None, classes: ArrayLike | None = None
    ) -> Self:
        """Train for one epoch. The first call needs all `classes`; any batch may lack some of them."""
        if self.class_weight == "balanced":
            raise ValueError(
                'class_weight="balanced" needs all rows at once: give partial_fit a dict, such as one '
                "made with sklearn.utils.class_weight.compute_class_weight"
            )
        return self._partial_fit(X, y, sample_weight, lambda y: self._declare_classes(classes, y))

    def predict(self, X: Data) -> Matrix:
        """The likeliest label for each row, or a row of indicators after a multilabel fit."""
        outputs = self._outputs(X)
        chosen = self._choose(outputs)
        if chosen.ndim == 1:
            return self.classes_.take(chosen, mode="clip")  # After a fit to one class, index 1 has no label.
        binarizer = self._label_binarizer
        return binarizer.inverse_transform(outputs) if binarizer.sparse_input_ else chosen.astype(int)

    def predict_proba(self, X: Data) -> np.ndarray:
        """A probability for each row and class, in the order of `classes_`."""
        outputs = self._outputs(X)
        if outputs.ndim == 2:
            return outputs
        both = np.empty((len(outputs), 2), outputs.dtype)
        both[:, 0], both[:, 1] = 1.0 - outputs, outputs
        return both

    def predict_log_proba(self, X: Data) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def _is_multilabel(self) -> bool:
        return hasattr(self, "_label_binarizer") and self._label_binarizer.y_type_ == "multilabel-indicator"

    def _choose(self, outputs: np.ndarray) -> np.ndarray:
        """The predicted classes, in the form that `_encode` gives."""
        return outputs > 0.5 if outputs.ndim == 1 or self._is_multilabel() else outputs.argmax(axis=1)

    def _define_outputs(self, y: Data) -> None:
        self._label_binarizer = LabelBinarizer().fit(y)
        self.classes_ = self._label_binarizer.classes_
        kind = self._label_binarizer.y_type_
        self.n_outputs_ = 1 if kind == "binary" else len(self.classes_)
        self.out_activation_ = "softmax" if kind == "multiclass" else "logistic"

    def _declare_classes(self, classes: ArrayLike | None, y: Matrix) -> None:
        if not hasattr(self, "classes_") or not self.__sklearn_is_fitted__():
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            self._define_outputs(y if y.ndim == 2 else classes)
        elif classes is None or np.array_equal(self.classes_, classes):
            return
        elif not np.array_equal(self.classes_, unique_labels(classes)):
            raise ValueError(
                f"`classes={classes!r}` is not the same as on last call to partial_fit, "
                f"was: {self.classes_!r}"
            )

    def _check_warm_start(self, y: Matrix) -> None:
        if not hasattr(self, "classes_"):
            self._define_outputs(y)
        elif set(classes := unique_labels(y)) != set(self.classes_):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous call to fit. "
                f"Previously got {self.classes_}, `y` has {classes}"
            )

    def _encode(self, y: Matrix) -> np.ndarray:
        """Each label's place in `classes_`, or rows of indicators."""
        if self._is_multilabel():
            if y.shape[1:] != self.classes_.shape or type_of_target(y) != "multilabel-indicator":
                raise ValueError(f"y must have {len(self.classes_)} columns of 0 and 1, as it had at first")
            return (y if isinstance(y, np.ndarray) else y.toarray()).astype(bool).view(np.uint8)
        if y.ndim != 1:
            raise ValueError("The object was not fitted with multilabel input: y must have one label a row.")
        places = {label: place for place, label in enumerate(self.classes_.tolist())}
        try:
            return np.fromiter(map(places.__getitem__, y.tolist()), np.int64, len(y))
        except KeyError as error:
            raise ValueError(
                f"`y` has classes not in `self.classes_`, such as {error}. "
                f"`self.classes_` has {self.classes_}."
            ) from None

    def _weigh(self, data: Samples, validation: Samples | None) -> tuple[Samples, Samples | None]:
        if self.class_weight is None:
            return data, validation
        factors = self._class_factors(data)

        def weighted(samples: Samples) -> Samples:
            return samples._replace(
                weights=factors[samples.y] * (1 if samples.weights is None else samples.weights)
            )

        return weighted(data), None if validation is None else weighted(validation)

    def _class_factors(self, data: Samples) -> np.ndarray:
        if self._is_multilabel():
            raise ValueError("class_weight needs one label a row; for multilabel targets use sample_weight")
        if self.class_weight == "balanced":
            with np.errstate(divide="ignore"):  # for a class whose rows all have no weight
                places = np.arange(len(self.classes_))
                factors = compute_class_weight(
                    "balanced", classes=places, y=data.y, sample_weight=data.weights
                )
            return np.where(np.isfinite(factors), factors, 0)
        factors = compute_class_weight(self.class_weight, classes=self.classes_, y=self.classes_)
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise ValueError(f"class_weight must be finite and not negative, but is {self.class_weight}")
        return factors

    def _scorer(self, samples: Samples) -> Callable[[MLP], float]:
        def accuracy(network: MLP) -> float:
            right = self._choose(network.predict(samples.X, threads=self._threads())) == samples.y
            return float(np.average(right if right.ndim == 1 else right.all(axis=1), weights=samples.weights))

        return accuracy

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
