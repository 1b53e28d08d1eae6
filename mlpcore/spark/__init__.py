"""Spark ML estimators that train a network by parameter averaging, and the models that they give."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlpcore.extras import require

require("pyspark", extra="spark")

if TYPE_CHECKING:
    from mlpcore.spark.estimators import MLPClassifier, MLPRegressor
    from mlpcore.spark.models import MLPClassificationModel, MLPRegressionModel

__all__ = ["MLPClassificationModel", "MLPClassifier", "MLPRegressionModel", "MLPRegressor"]


def __getattr__(name: str) -> Any:
    # On first use: executors import this package too, and do not need pyspark.ml, which is slow to load.
    if name not in __all__:
        raise AttributeError(f"module 'mlpcore.spark' has no attribute {name!r}")
    for module in ("pandas", "pyarrow", "scipy"):
        require(module, extra="spark")
    return getattr(import_module(f"{__name__}.{'models' if name.endswith('Model') else 'estimators'}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
