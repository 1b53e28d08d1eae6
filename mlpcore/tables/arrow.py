"""PyArrow, imported when it is first used, so that a model loads and answers records without it."""

from typing import TYPE_CHECKING

from mlpcore.extras import require

__all__ = ["pa", "pc"]


class _OnFirstUse:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):  # tools probe for these
            raise AttributeError(name)
        value = getattr(require(self._module, extra="tables"), name)
        setattr(self, name, value)
        return value


if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.compute as pc
else:
    pa, pc = _OnFirstUse("pyarrow"), _OnFirstUse("pyarrow.compute")
