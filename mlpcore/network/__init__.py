"""The `MLP` class, its settings and optimizers, and the model file."""

from mlpcore.network.mlp import MLP

__all__ = ["MLP"]
