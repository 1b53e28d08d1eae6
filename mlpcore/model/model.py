"""`Model`: a network or ensemble, with its encoding and targets. Raw data in, labels or values out.

What only judging and explaining need is imported on use, so that a new process answers sooner.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.encoded import Encoded
from mlpcore.base.files import FilePath
from mlpcore.base.labels import Label
from mlpcore.base.notes import warn
from mlpcore.base.options import READING_OPTIONS
from mlpcore.base.text import aligned, printable
from mlpcore.base.wording import option_name
from mlpcore.history import History
from mlpcore.model import storage
from mlpcore.model.encoding import Encoding
from mlpcore.model.ensemble import Ensemble
from mlpcore.model.scorer import Scorer
from mlpcore.model.target import Target, with_threshold
from mlpcore.network import modelfile
from mlpcore.network.frozen import Frozen
from mlpcore.network.mlp import MLP

if TYPE_CHECKING:
    from mlpcore.metrics.tallies import Metrics
    from mlpcore.model.evaluation import Evaluation
    from mlpcore.model.prediction_intervals import ErrorModel
    from mlpcore.model.reading import Reading
    from mlpcore.tables.encoding import TableEncoding

_RECORDS = (dict, list, np.ndarray)
_UNMEASURED = "train it again on a table, with rows held out"


class Model(Scorer):
    """Made by `mlpcore.fit` or `Model.load`.

    A `source` is whatever `fit` takes: for images a file, folder, list of files or array, and for tables
    a file or DataFrame. Every method answers with one row for each input, in order.
    `reading` is `date_order`, `decimal` or `encoding`, as in `fit`, for a table that leaves them in doubt.
    """

    __module__ = "mlpcore"  # the name that pickles hold

    def __init__(
        self, network: MLP | Ensemble, encoding: Encoding, target: Target | Sequence[Target]
    ) -> None:
        super().__init__(network, encoding, target)
        self.verifier: MLP | None = None  # for `read`: it has one more output, for what is not a character
        self.held_out: Evaluation | None = None  # set by fit; it holds data, so it is never saved

    @property
    def threshold(self) -> float | None:
        """For two classes, the probability from which the positive one is predicted. Otherwise None."""
        return self.target.threshold if len(self.targets) == 1 and self.target.positive is not None else None

    @threshold.setter
    def threshold(self, threshold: float) -> None:
        self.targets = with_threshold(self.targets, threshold)
        if self.held_out is not None:
            self.held_out = self.held_out.again(self.targets)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the table's columns that the model uses, in the order of `explain`'s."""
        return tuple(column.name for column in getattr(self.encoding, "columns", ()))

    @property
    def importance(self) -> dict[str, float]:
        """For each of `columns`, how much the loss on held-out rows rises when its effect is shuffled."""
        if self.insights.importance is None:
            raise AttributeError(f"this model has no importance: {_UNMEASURED}")
        return dict(zip(self.columns, self.insights.importance.tolist(), strict=True))

    def predict(self, source: Any, *, threads: int | None = None, **reading: str | None) -> np.ndarray:
        """Labels, or values in the target's own units. An image without just one character gives None.

        Several targets give a column each, as objects unless all are of one type.
        """
        outputs = self._outputs_for(source, threads, reading)
        if len(self.targets) == 1:
            return self.targets[0].predictions(outputs)
        columns = [target.predictions(own) for target, own in self.by_target(outputs)]
        is_mixed = len({column.dtype.kind for column in columns}) > 1
        return np.column_stack([column.astype(object) if is_mixed else column for column in columns])

    def predict_proba(self, source: Any, *, threads: int | None = None, **reading: str | None) -> np.ndarray:
        """The probability of each of `labels`, (n, n_labels). A blank image gives a row of NaN.

        With several targets, each that has labels gives one column, for its second label: the yes.
        """
        labelled = [i for i, target in enumerate(self.targets) if target.labels]
        if not labelled:
            names = " and ".join(repr(target.name) for target in self.targets)
            raise ValueError(f"this model predicts the value of {names}, not a class: use predict")
        outputs = self._outputs_for(source, threads, reading)
        return outputs if len(self.targets) == 1 else outputs[:, labelled]

    def predict_interval(
        self,
        source: Any,
        coverage: float = 0.9,
        *,
        target: str | None = None,
        threads: int | None = None,
        **reading: str | None,
    ) -> np.ndarray:
        """(n, 2): low and high ends that hold the true value in about `coverage` of rows.

        `target` names one of several.
        """
        errors = self.error_model(index := self.target_index(target))
        coverage = errors.check_coverage(coverage)
        data = self.encode(source, labelled=False, keep=(), threads=threads, **reading)
        warn(data.notes)
        return errors.intervals(self, index, data, self.outputs(data, threads=threads), coverage, threads)

    def explain(
        self,
        source: Any,
        *,
        target: str | None = None,
        label: Label | None = None,
        threads: int | None = None,
        **reading: str | None,
    ) -> np.ndarray:
        """What each of `columns` adds to each answer, (n, columns). A row adds up to it less `baseline`.

        For classes the answer is the probability of `label`: by default the positive one of two, or each
        row's likeliest of more. `target` names one of several.
        """
        from mlpcore.model.explaining import Explainer

        explainer = Explainer(self, target, label)
        data = self.encode(source, labelled=False, keep=(), threads=threads, **reading)
        warn(data.notes)
        return explainer.effects(data, threads)

    def baseline(self, *, target: str | None = None, label: Label | None = None) -> float:
        """The answer that `explain` starts from: that for an average row."""
        from mlpcore.model.explaining import Explainer

        return Explainer(self, target, label).baseline()

    def read(self, picture: Any) -> Reading:
        """All the characters in a picture, with spaces between groups and a line for each row.

        The result is a string, whose `characters` have each one's `text`, `box`, `score` and `row`.
        """
        readings = self.read_all(picture)
        if len(readings) != 1:
            raise ValueError(f"read takes one picture, but this holds {len(readings):,}: use read_all")
        return readings[0]

    def read_all(self, source: Any) -> list[Reading]:
        """As `read`, for each picture in a folder, a list or a file of many pages."""
        from mlpcore.model.reading import read_pictures

        readings, notes = read_pictures(self, source)
        warn(notes)
        return readings

    def evaluate(
        self,
        source: Any,
        answers: ArrayLike | None = None,
        *,
        threads: int | None = None,
        **reading: str | None,
    ) -> Metrics:
        """Metrics, with intervals and the baseline's. The answers come from the source unless given.

        With several targets, the result's "targets" has each one's metrics by its name.
        """
        if self._names_targets(answers):
            answers = None
        data = self.encode(source, labelled=answers is None, keep=(), threads=threads, **reading)
        if answers is not None and self.encoding.kind == "table":
            data = cast("TableEncoding", self.encoding).with_answers(data, answers, self._labels_to_read())
        elif answers is not None:
            data = replace(data, answers=np.asarray(answers, dtype=object))
        warn(data.notes)
        return self.judge(data, threads=threads).metrics

    def describe(self) -> str:
        """What the model predicts, how it reads its inputs, and an ensemble's members."""
        return "\n".join(
            map(printable, [*describe_task(self.targets, self.encoding), *self.describe_members()])
        )

    def describe_members(self) -> list[str]:
        """An ensemble's kinds of network and their weights, a line each."""
        if self.ensemble is None:
            return []
        members = aligned(self.ensemble.summary()).split("\n")
        return [f"Model: {self.ensemble.describe()}", *(f"  {line}" for line in members)]

    def encode(
        self,
        source: Any,
        *,
        labelled: bool = False,
        keep: Sequence[str] = (),
        threads: int | None = None,
        **reading: str | None,
    ) -> Encoded:
        """The network's inputs, with the true answers if `labelled`, and the columns named in `keep`."""
        if unknown := reading.keys() - READING_OPTIONS:
            raise TypeError(f"there is no option {min(unknown)!r}; a table has {', '.join(READING_OPTIONS)}")
        given = {name: value for name, value in reading.items() if value is not None}
        is_table = self.encoding.kind == "table"
        if given and not is_table:
            raise ValueError(f"the option {option_name(min(given))} is for tables, not images")
        if not is_table:
            from mlpcore.model.reading import encode_images

            return encode_images(self, source, labelled, keep, threads)
        options: dict[str, Any] = {"labels": self._labels_to_read(), **given}
        return self.encoding.encode(source, labelled=labelled, keep=keep, **options)

    def error_model(self, index: int) -> ErrorModel:
        """What gives the intervals of the target at this place."""
        if self.targets[index].labels:
            raise ValueError(f"intervals are for values, but this is a {self.targets[index].describe()}")
        if index not in self.insights.errors:
            raise ValueError(f"this model has no intervals: {_UNMEASURED}")
        return self.insights.errors[index]

    def _labels_to_read(self) -> list[tuple[Label, ...] | None]:
        return [target.labels for target in self.targets]

    def _names_targets(self, answers: object) -> bool:
        """Whether `answers` only names the targets, as in `fit`."""
        if isinstance(answers, str):
            answers = [answers]
        elif not isinstance(answers, list | tuple) or len(answers) != len(self.targets):
            return False
        given = sorted(str(name).casefold() for name in answers)
        return given == sorted(target.name.casefold() for target in self.targets)

    def _outputs_for(self, source: Any, threads: int | None, reading: dict[str, str | None]) -> np.ndarray:
        if not reading and type(source) in _RECORDS:
            outputs = self.record_outputs(source, threads)
            if outputs is not None:
                return outputs
        data = self.encode(source, labelled=False, keep=(), threads=threads, **reading)
        warn(data.notes)
        return self.outputs(data, threads=threads)

    def save(self, path: FilePath) -> None:
        """Write one file. If that fails, a file already at `path` is left as it was."""
        modelfile.write(path, "model", *self.to_state())

    @classmethod
    def load(cls, path: FilePath) -> Model:
        """Read a file that `save` or `mlpcore train` wrote. Nothing in it is executed."""
        description, arrays = modelfile.read(path, "model")
        with modelfile.validating(path):
            return cls.from_state(description, arrays)

    def to_state(self) -> tuple[modelfile.Description, modelfile.Arrays]:
        """What the model's file holds: plain JSON values and numeric arrays."""
        return storage.to_state(self)

    @classmethod
    def from_state(cls, description: modelfile.Description, arrays: modelfile.Arrays) -> Model:
        """Rebuild a model from what `to_state` gave, in this or an earlier release."""
        return storage.from_state(cls, description, arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle what the file holds, so that no inner class is named, and the losses. No rows go in."""
        description, arrays = self.to_state()
        state = json.loads(json.dumps(description)), arrays
        return type(self).from_state, state, {"histories": [network.history for network in self.networks]}

    def __setstate__(self, state: dict[str, list[History | None]]) -> None:
        for network, history in zip(self.networks, state["histories"], strict=True):
            network.history = history

    def _repr_html_(self) -> str:
        from mlpcore.report import model_html

        return model_html(self)

    def __repr__(self) -> str:
        middle = "-".join(map(str, self.network.sizes)) if self.ensemble is None else self.ensemble.describe()
        tasks = ", ".join(target.describe() for target in self.targets)
        return f"<Model: {self.encoding.kind} -> {middle} -> {tasks}>"


def describe_task(target: Target | Sequence[Target], encoding: Encoding) -> list[str]:
    """What is predicted and how the inputs are read, a line each."""
    tasks = [f"Task: {one.describe()}" for one in ([target] if isinstance(target, Target) else target)]
    return [*tasks, "Inputs:", *(f"  {line}" for line in encoding.describe())]


def load_any(path: FilePath) -> Model | MLP | Frozen:
    """Whichever of the three a file holds."""
    kind = modelfile.read_kind(path)
    return Model.load(path) if kind == "model" else Frozen.load(path) if kind == "frozen" else MLP.load(path)
