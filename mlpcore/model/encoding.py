"""What a `Model` needs from the encoding of its inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Protocol

import numpy as np

from mlpcore.base.encoded import Encoded
from mlpcore.extras import require

# Imported on use, so that an image model needs no pandas.
_ENCODINGS = {
    "images": ("mlpcore.images.encoding", "ImageEncoding"),
    "table": ("mlpcore.tables.encoding", "TableEncoding"),
}


class Encoding(Protocol):
    """Turns the user's images or table into a network's inputs, the same way every time."""

    kind: ClassVar[str]  # "images" or "table"

    @property
    def n_inputs(self) -> int:
        """How many numbers a row becomes."""

    def encode(self, source: Any, *, labelled: bool = False, keep: Sequence[str] = ()) -> Encoded:
        """Encode a path, a list of paths, or data in memory.

        If `labelled`, also read the true answers, or raise `ValueError` if the source has none.
        A table's encoding also takes the model's `labels`, and options such as `date_order`.
        That of images takes `threads`.
        """

    def describe(self) -> list[str]:
        """Say how the inputs are read, a line for each column or step."""

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Give plain JSON values and numeric arrays."""

    @classmethod
    def from_state(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> Encoding:
        """Rebuild the encoding, raising `ValueError` unless the state is sound."""


def encoding_class(kind: str) -> type[Encoding]:
    """The class whose `kind` this is."""
    module, name = _ENCODINGS[kind]
    return getattr(require(module, extra="tables"), name)
