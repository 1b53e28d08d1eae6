"""Optimizers and learning-rate schedules: small immutable settings. Their state lives in the network."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from mlpcore.base.checks import check_bool, check_choice, check_int, check_number, set_frozen


@dataclass(frozen=True)
class Cosine:
    """Rise from zero over the first `warmup` share of a `train` call, then fall to zero along a cosine."""

    warmup: float = 0.05

    def __post_init__(self) -> None:
        set_frozen(self, warmup=check_number("warmup", self.warmup, below=1))


@dataclass(frozen=True)
class InverseScaling:
    """Divide the rate by `epoch ** power`, counting the network's epochs from 1."""

    power: float = 0.5

    def __post_init__(self) -> None:
        set_frozen(self, power=check_number("power", self.power))


@dataclass(frozen=True)
class ReduceOnPlateau:
    """Multiply the rate by `factor` after `patience` epochs that improve the loss by `tolerance` or less.

    It watches the validation loss if there is one, and otherwise the training loss.
    """

    factor: float = 0.2
    patience: int = 10
    tolerance: float = 1e-4

    def __post_init__(self) -> None:
        set_frozen(
            self,
            factor=check_number("factor", self.factor, below=1, positive=True),
            patience=check_int("patience", self.patience, 1),
            tolerance=check_number("tolerance", self.tolerance),
        )


Schedule = Cosine | InverseScaling | ReduceOnPlateau
_SCHEDULES = {"cosine": Cosine, "inverse_scaling": InverseScaling, "plateau": ReduceOnPlateau}


@dataclass(frozen=True)
class Stepper:
    """An optimizer that takes one step for each batch. `schedule` may also be a schedule's name."""

    learning_rate: float
    _: KW_ONLY
    schedule: Schedule | str | None = None
    n_moments: ClassVar[int]  # how many numbers it keeps for each weight

    @property
    def method(self) -> str:
        """The name of its rule in the engine."""
        return type(self).__name__.lower()

    def __post_init__(self) -> None:
        set_frozen(self, learning_rate=check_number("learning_rate", self.learning_rate))
        if not isinstance(self.schedule, Schedule | None):
            set_frozen(self, schedule=_SCHEDULES[check_choice("schedule", self.schedule, _SCHEDULES)]())

    def __repr__(self) -> str:
        defaults = vars(type(self)(self.learning_rate))
        changed = [f"{name}={value!r}" for name, value in vars(self).items() if value != defaults[name]]
        return f"{type(self).__name__}({', '.join([repr(self.learning_rate), *changed])})"


@dataclass(frozen=True, repr=False)
class SGD(Stepper):
    """velocity = momentum * velocity - rate * gradient, added to the weights."""

    learning_rate: float = 0.01
    momentum: float = 0.0
    nesterov: bool = False

    @property
    def n_moments(self) -> int:  # type: ignore[override]
        return int(self.momentum > 0)

    @property
    def method(self) -> str:
        return "descent" if not self.momentum else "nesterov" if self.nesterov else "momentum"

    def __post_init__(self) -> None:
        super().__post_init__()
        set_frozen(
            self,
            momentum=check_number("momentum", self.momentum, below=1),
            nesterov=check_bool("nesterov", self.nesterov),
        )


@dataclass(frozen=True, repr=False)
class Adam(Stepper):
    """Adam as scikit-learn and Keras write it. `weight_decay` is decoupled, as in AdamW."""

    learning_rate: float = 0.001
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    weight_decay: float = 0.0
    n_moments = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        set_frozen(
            self,
            beta1=check_number("beta1", self.beta1, below=1),
            beta2=check_number("beta2", self.beta2, below=1),
            epsilon=check_number("epsilon", self.epsilon, positive=True),
            weight_decay=check_number("weight_decay", self.weight_decay),
        )


@dataclass(frozen=True, repr=False)
class Adagrad(Stepper):
    """Divide each weight's step by the root of its summed squared gradients."""

    learning_rate: float = 0.01
    epsilon: float = 1e-8
    n_moments = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        set_frozen(self, epsilon=check_number("epsilon", self.epsilon, positive=True))


@dataclass(frozen=True, repr=False)
class RMSprop(Stepper):
    """Divide each weight's step by the root of its recent mean squared gradient, as Keras does."""

    learning_rate: float = 0.001
    rho: float = 0.9
    epsilon: float = 1e-7
    n_moments = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        set_frozen(
            self,
            rho=check_number("rho", self.rho, below=1),
            epsilon=check_number("epsilon", self.epsilon, positive=True),
        )


@dataclass(frozen=True, repr=False)
class RPROP(Stepper):
    """iRPROP-, as in FANN: one step over all rows for each epoch, whatever the batch size.

    Each weight has its own step, at first `learning_rate`. It is multiplied by `increase` while the gradient
    keeps its sign, and by `decrease` when the sign changes.
    """

    learning_rate: float = 0.1
    increase: float = 1.2
    decrease: float = 0.5
    min_step: float = 1e-6
    max_step: float = 50.0
    n_moments = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("learning_rate", "increase", "decrease", "min_step", "max_step"):
            set_frozen(self, **{name: check_number(name, getattr(self, name), positive=True)})
        if not self.decrease < 1 < self.increase or self.min_step > self.max_step:
            raise ValueError("RPROP needs decrease < 1 < increase, and min_step <= max_step")
        if self.schedule is not None:
            raise ValueError("RPROP chooses its own steps, so it takes no schedule")


@dataclass(frozen=True)
class Minimizer:
    """One of SciPy's optimizers, over all rows at once. An epoch is one of its iterations.

    It has converged when no part of the gradient is larger than `tolerance`.
    """

    tolerance: float = 1e-6
    n_moments: ClassVar[int] = 0

    def __post_init__(self) -> None:
        set_frozen(self, tolerance=check_number("tolerance", self.tolerance))


@dataclass(frozen=True)
class LBFGS(Minimizer):
    """L-BFGS, which remembers `memory` steps and evaluates the loss about `max_evaluations` times at most.

    It has also converged when an iteration lowers the loss by `loss_tolerance` or less, or by that share of a
    loss above 1.
    """

    memory: int = 10
    max_evaluations: int = 1_000_000
    loss_tolerance: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        set_frozen(
            self,
            memory=check_int("memory", self.memory, 1, 1000),
            max_evaluations=check_int("max_evaluations", self.max_evaluations, 1),
            loss_tolerance=check_number("loss_tolerance", self.loss_tolerance),
        )


@dataclass(frozen=True)
class ConjugateGradient(Minimizer):
    """Nonlinear conjugate gradient (Polak-Ribière)."""


@dataclass(frozen=True)
class LineSearch(Minimizer):
    """Gradient descent, with each step's length found by a line search."""


Optimizer = Stepper | Minimizer
OPTIMIZERS = (SGD, Adam, Adagrad, RMSprop, RPROP, LBFGS, ConjugateGradient, LineSearch)


def check_optimizer(name: str, optimizer: object) -> Optimizer:
    if not isinstance(optimizer, Optimizer) or type(optimizer) not in OPTIMIZERS:
        raise ValueError(f"{name} must be one such as Adam() or SGD(0.1), not {optimizer!r}")
    return optimizer
