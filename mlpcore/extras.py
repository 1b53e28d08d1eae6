"""Import an optional dependency on first use, or say how to install it."""

from importlib import import_module
from types import ModuleType


class MissingExtraError(ImportError):
    """A feature needs a package that is not installed."""


def require(module: str, *, extra: str) -> ModuleType:
    """Import `module`, which the named extra provides."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'this needs {error.name}: run pip install ".[{extra}]" in a clone of mlpcore'
        ) from error
