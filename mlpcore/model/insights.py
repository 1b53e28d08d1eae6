"""`Insights`: what `fit` measured about a table model, and saves with it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from mlpcore.model.prediction_intervals import ErrorModel
from mlpcore.network.modelfile import by_prefix

if TYPE_CHECKING:
    from mlpcore.network.modelfile import Arrays, Description


@dataclass(frozen=True, eq=False)
class Insights:
    """A part is absent if no rows were held out, or if the file is older than it."""

    average_row: np.ndarray | None = None  # of the inputs: where explanations start from
    importance: np.ndarray | None = None  # for each column
    errors: dict[int, ErrorModel] = field(default_factory=dict)  # by the index of a numeric target

    def check(self, n_inputs: int, n_columns: int) -> None:
        for array, length in ((self.average_row, n_inputs), (self.importance, n_columns)):
            if array is not None and not (array.shape == (length,) and np.isfinite(array).all()):
                raise ValueError("the average row or the importance does not fit the columns")
        if any(((own.places < 0) | (own.places >= n_inputs)).any() for own in self.errors.values()):
            raise ValueError("the description of the errors does not fit the inputs")

    def to_state(self) -> tuple[Description, Arrays]:
        named = {"average_row": self.average_row, "importance": self.importance}
        errors, arrays = {}, {name: array for name, array in named.items() if array is not None}
        for index, model in self.errors.items():
            errors[str(index)], own = model.to_state()
            arrays |= {f"{index}.{name}": array for name, array in own.items()}
        return {"arrays": [name for name in named if name in arrays], "errors": errors}, arrays

    @classmethod
    def from_state(cls, description: Description, arrays: Arrays) -> Insights:
        parts = by_prefix(arrays)
        errors = {int(i): ErrorModel.from_state(own, parts[i]) for i, own in description["errors"].items()}
        return cls(errors=errors, **{name: arrays[name] for name in description["arrays"]})
