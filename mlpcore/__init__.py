"""A fast multilayer perceptron for the CPU.

`MLP` learns from arrays. `fit` learns from a table or a set of images and gives a `Model`, which answers in
the data's own labels and units.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlpcore.base.notes import DataWarning
from mlpcore.history import History
from mlpcore.network.losses import Huber, Quantile
from mlpcore.network.mlp import MLP, Recall
from mlpcore.network.optimizers import (
    LBFGS,
    RPROP,
    SGD,
    Adagrad,
    Adam,
    ConjugateGradient,
    Cosine,
    InverseScaling,
    LineSearch,
    ReduceOnPlateau,
    RMSprop,
)
from mlpcore.network.rows import Rows
from mlpcore.network.training.monitor import DivergenceError

if TYPE_CHECKING:
    from mlpcore.fitting import fit
    from mlpcore.images import load_bitmap, load_digits, load_images
    from mlpcore.model.model import Model
    from mlpcore.network.frozen import Frozen

__version__ = "0.1.0"
__all__ = [
    "LBFGS",
    "MLP",
    "RPROP",
    "SGD",
    "Adagrad",
    "Adam",
    "ConjugateGradient",
    "Cosine",
    "DataWarning",
    "DivergenceError",
    "Frozen",
    "History",
    "Huber",
    "InverseScaling",
    "LineSearch",
    "Model",
    "Quantile",
    "RMSprop",
    "Recall",
    "ReduceOnPlateau",
    "Rows",
    "fit",
    "load_bitmap",
    "load_digits",
    "load_images",
]

# Imported on first use, to keep `import mlpcore` quick.
_HOMES = {
    "fit": "fitting",
    "Frozen": "network.frozen",
    "Model": "model.model",
    "load_bitmap": "images",
    "load_digits": "images",
    "load_images": "images",
}
_MODULES = ("draw", "exchange", "images", "metrics", "reference", "report", "sklearn", "spark", "tables")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"mlpcore.{_HOMES[name]}"), name)
    if name in _MODULES:
        return import_module(f"mlpcore.{name}")
    raise AttributeError(f"module 'mlpcore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
