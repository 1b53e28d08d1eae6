"""How good predictions are, and how sure that is, always beside what a constant answer would score."""

from mlpcore.metrics.formatting import format_headline, format_metrics
from mlpcore.metrics.measuring import classification, clearly_worse, regression
from mlpcore.metrics.tallies import Metrics
from mlpcore.model.target import winners

__all__ = [
    "Metrics",
    "classification",
    "clearly_worse",
    "format_headline",
    "format_metrics",
    "regression",
    "winners",
]
