"""Drop-in replacements for scikit-learn's MLPClassifier and MLPRegressor, and estimators for raw tables."""

from mlpcore.extras import require

require("sklearn", extra="sklearn")

from mlpcore.sklearn.classifier import MLPClassifier  # noqa: E402
from mlpcore.sklearn.conversion import from_sklearn  # noqa: E402
from mlpcore.sklearn.regressor import MLPRegressor  # noqa: E402
from mlpcore.sklearn.tables import TableClassifier, TableRegressor  # noqa: E402

__all__ = ["MLPClassifier", "MLPRegressor", "TableClassifier", "TableRegressor", "from_sklearn"]
