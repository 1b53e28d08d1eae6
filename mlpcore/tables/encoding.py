"""`TableEncoding`: what a model keeps of its training table, to read new rows the same way."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.encoded import Encoded
from mlpcore.base.text import printable
from mlpcore.network.modelfile import by_prefix
from mlpcore.tables.cells.numbers import Notation
from mlpcore.tables.features.columns import ColumnEncoding
from mlpcore.tables.features.inputs import Inputs

if TYPE_CHECKING:
    from mlpcore.tables.encoder import TargetLabels

_MOST_DESCRIBED = 60  # in a wider table, columns that are read alike share a line


@dataclass(frozen=True)
class TableEncoding:
    """The columns that a model uses, and what is needed to find and read them in another table."""

    kind: ClassVar[str] = "table"

    columns: tuple[ColumnEncoding, ...]
    names: tuple[str, ...]  # all of the training table's columns, in order
    left_out: tuple[tuple[str, str], ...] = ()  # (name, why)
    target_names: tuple[str, ...] = ()  # none if the answers came separately
    target_units: tuple[str, ...] = ("",)
    weight_name: str | None = None
    has_header: bool = True
    separator: str = ""
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    version: int = 2  # of the file format that first held it, whose rules for cells it keeps

    def __post_init__(self) -> None:
        texts = (*self.names, *self.missing, *self.target_units, self.separator, *sum(self.left_out, ()))
        used = {column.name for column in self.columns}
        if not (
            all(isinstance(text, str) for text in texts)
            and len(used) == len(self.columns) > 0
            and used <= set(self.names)
            and {*self.target_names, self.weight_name} <= {None, *self.names}
            and len(self.target_names) in (0, len(self.target_units))
            and self.decimal in (None, ".", ",")
            and self.version in (1, 2)
        ):
            raise ValueError("the description of the table's columns is not sound")

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs([column.features for column in self.columns])

    @property
    def n_inputs(self) -> int:
        return self.inputs.width

    @property
    def input_names(self) -> tuple[str, ...]:
        """The training table's columns but the targets and the weights, used or not."""
        return tuple(name for name in self.names if name not in (*self.target_names, self.weight_name))

    @property
    def notation(self) -> Notation:
        """How the training table's cells were read."""
        return Notation(self.decimal, None, frozenset(self.missing), self.version)

    def encode(
        self,
        source: Any,
        *,
        labelled: bool = False,
        labels: TargetLabels = (None,),
        keep: Sequence[str] = (),
        date_order: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> Encoded:
        """Encode a path, a list of paths or a DataFrame. `date_order` and `decimal` settle doubts.

        `encoding` is a text file's character encoding.
        If `labelled`, also read the answers: as classes where a target has `labels`, else as quantities.
        """
        from mlpcore.tables.encoder import TableEncoder  # records are served without it

        reader = TableEncoder(
            self, labels, labelled=labelled, keep=keep, decimal=decimal, date_order=date_order
        )
        return reader.encode(source, encoding)

    def with_answers(self, data: Encoded, answers: ArrayLike, labels: TargetLabels) -> Encoded:
        """Add answers that were given apart from the table, read as target columns are."""
        from mlpcore.tables.encoder import TableEncoder

        return TableEncoder(self, labels).with_answers(data, answers)

    def describe(self) -> list[str]:
        readings = {name: f"left out: {why}" for name, why in self.left_out}
        readings |= {column.name: column.describe() for column in self.columns}
        pairs = [(printable(name), readings[name]) for name in self.names if name in readings]
        pairs = pairs if len(pairs) <= _MOST_DESCRIBED else _grouped(pairs)
        width = min(max(len(name) for name, _ in pairs), 30)
        return [f"{name:{width}}  {printable(reading)}" for name, reading in pairs]

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        columns = [column.to_state() for column in self.columns]
        arrays = {f"{i}.{name}": array for i, (_, own) in enumerate(columns) for name, array in own.items()}
        return state | {"columns": [own for own, _ in columns]}, arrays

    @classmethod
    def from_state(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> TableEncoding:
        parts = by_prefix(arrays)
        columns = [
            ColumnEncoding.from_state(own, parts[str(i)]) for i, own in enumerate(description["columns"])
        ]
        rebuilt: dict[str, Any] = {
            "columns": tuple(columns),
            "names": tuple(description["names"]),
            "left_out": tuple((name, why) for name, why in description["left_out"]),
            "missing": tuple(description["missing"]),
        }
        if "version" not in description:
            description = dict(description)
            target, unit = description.pop("target_name"), description.pop("target_unit")
            description |= {"target_names": [] if target is None else [target], "target_units": [unit]}
            # Its reasons end with advice that names a flag.
            reasons = ((name, re.split(r" \(--|; say", why)[0]) for name, why in rebuilt["left_out"])
            rebuilt |= {"version": 1, "left_out": tuple(reasons)}
        rebuilt |= {name: tuple(description[name]) for name in ("target_names", "target_units")}
        return cls(**description | rebuilt)


def _grouped(readings: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """One (names, reading) for each way that columns are read."""
    groups: dict[str, list[str]] = {}
    for name, reading in readings:
        groups.setdefault(reading, []).append(name)
    return [
        (names[0] + (f" and {len(names) - 1:,} more" if names[1:] else ""), reading)
        for reading, names in groups.items()
    ]
