"""`Model`: a network with its input encoding and label names. Raw data in, labels or values out."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from mlpcore import metrics
from mlpcore.base.encoded import Encoded
from mlpcore.base.files import FilePath
from mlpcore.base.labels import Label
from mlpcore.base.notes import warn
from mlpcore.base.text import printable
from mlpcore.base.wording import option_name
from mlpcore.extras import require
from mlpcore.history import History
from mlpcore.model.encoding import Encoding
from mlpcore.model.target import Target, positive_class
from mlpcore.network import modelfile
from mlpcore.network.mlp import MLP
from mlpcore.network.rows import Rows
from mlpcore.tables.options import READING_OPTIONS

if TYPE_CHECKING:
    from mlpcore.tables.encoding import TableEncoding

# Imported on use, so that an image model needs no pandas.
_ENCODINGS = {
    "images": ("mlpcore.images.encoding", "ImageEncoding"),
    "table": ("mlpcore.tables.encoding", "TableEncoding"),
}


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A model's outputs on some labelled data, and how good they are."""

    data: Encoded
    outputs: np.ndarray  # probabilities (n, n_labels), or values (n,)
    metrics: metrics.Metrics


class Model:
    """Made by `mlpcore.fit` or `Model.load`.

    A `source` is whatever `fit` takes: for images a file, folder, list of files or array, and for tables
    a file or DataFrame. Every method answers with one row for each input, in order.
    `reading` is `date_order`, `decimal` or `encoding`, as in `fit`, for a table that leaves them in doubt.
    """

    __module__ = "mlpcore"  # the name that pickles hold

    def __init__(self, network: MLP, encoding: Encoding, target: Target) -> None:
        _check_parts_agree(network, encoding, target)
        self.network = network
        self.encoding = encoding
        self.target = target
        self.held_out: Evaluation | None = None  # set by fit; it holds data, so it is never saved

    @property
    def labels(self) -> tuple[Label, ...] | None:
        """The classes, in the order of `predict_proba`'s columns. None if the model predicts a value."""
        return self.target.labels

    def predict(self, source: Any, *, threads: int | None = None, **reading: str | None) -> np.ndarray:
        """Labels, or values in the target's own units. A blank image gives None."""
        outputs = self._outputs_for(source, threads, reading)
        return outputs if self.labels is None else self.target.labels_at(metrics.winners(outputs))

    def predict_proba(self, source: Any, *, threads: int | None = None, **reading: str | None) -> np.ndarray:
        """The probability of each of `labels`, (n, n_labels). A blank image gives a row of NaN."""
        if self.labels is None:
            raise ValueError(
                f"this model predicts the value of {self.target.name!r}, not a class: use predict"
            )
        return self._outputs_for(source, threads, reading)

    def evaluate(
        self,
        source: Any,
        answers: ArrayLike | None = None,
        *,
        threads: int | None = None,
        **reading: str | None,
    ) -> metrics.Metrics:
        """Metrics, with the baseline's. The answers come from the source unless they are given."""
        if isinstance(answers, str) and answers.casefold() == self.target.name.casefold():
            answers = None  # the target's name, as in fit
        data = self.encode(source, labelled=answers is None, keep=(), threads=threads, **reading)
        if answers is not None and self.encoding.kind == "table":
            data = cast("TableEncoding", self.encoding).with_answers(data, answers, self.labels)
        elif answers is not None:
            data = replace(data, answers=np.asarray(answers, dtype=object))
        warn(data.notes)
        return self.judge(data, threads=threads).metrics

    def describe(self) -> str:
        """What the model predicts, and how it reads its inputs."""
        inputs = (f"  {line}" for line in self.encoding.describe())
        return "\n".join(map(printable, [f"Task: {self.target.describe()}", "Inputs:", *inputs]))

    # The steps of the methods above, for callers that need more than one result from the same data.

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
        options: dict[str, Any] = {"labels": self.labels, **given} if is_table else {"threads": threads}
        return self.encoding.encode(source, labelled=labelled, keep=keep, **options)

    def scores(self, data: Encoded, *, threads: int | None = None) -> np.ndarray:
        """The network's outputs, a column for each label. Those of a classic network need not sum to 1."""
        n_rows, n_outputs = len(data.inputs), self.network.sizes[-1]
        outputs = np.empty((0, n_outputs), np.float32)
        if n_rows:
            rows = data.inputs if data.scale == 1 else Rows(data.inputs, scale=data.scale)
            outputs = self.network.predict(rows, threads=threads).reshape(n_rows, n_outputs)
        scores = self.target.scores(outputs)
        if data.blank is not None:
            scores[data.blank] = np.nan
        return scores

    def outputs(self, data: Encoded, *, threads: int | None = None) -> np.ndarray:
        """Probabilities, (n, n_labels), or values in the target's units, (n,)."""
        scores = self.scores(data, threads=threads)
        if self.labels is None:
            return self.target.values(scores)
        return self.target.probabilities(scores, self.network.output)

    def judge(self, data: Encoded, *, threads: int | None = None) -> Evaluation:
        """Compare the outputs for `data` with its answers."""
        if data.answers is None or data.answers.shape != (len(data.inputs),):
            found = "none" if data.answers is None else f"shape {data.answers.shape}"
            raise ValueError(f"expected {len(data.inputs)} answers, one for each row, but got {found}")
        outputs = self.outputs(data, threads=threads)
        if self.labels is None:
            return Evaluation(data, outputs, metrics.regression(data.answers, outputs))
        figures = metrics.classification(data.answers, outputs, self.labels, positive=self.target.positive)
        return Evaluation(data, outputs, figures)

    def _outputs_for(self, source: Any, threads: int | None, reading: dict[str, str | None]) -> np.ndarray:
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
        description: modelfile.Description = {"input": self.encoding.kind, "target": asdict(self.target)}
        arrays: modelfile.Arrays = {}
        for part, state in (("network", self.network.to_state()), ("encoding", self.encoding.to_state())):
            description[part] = state[0]
            arrays |= {f"{part}.{name}": array for name, array in state[1].items()}
        return description, arrays

    @classmethod
    def from_state(cls, description: modelfile.Description, arrays: modelfile.Arrays) -> Model:
        """Rebuild a model from what `to_state` gave, in this or an earlier release."""

        def state(part: str) -> tuple[modelfile.Description, modelfile.Arrays]:
            own = (name for name in arrays if name.startswith(f"{part}."))
            return description[part], {name.removeprefix(f"{part}."): arrays[name] for name in own}

        module, name = _ENCODINGS[description["input"]]
        encoding = getattr(require(module, extra="tables"), name).from_state(*state("encoding"))
        stored = description["target"]
        target = Target(*(stored[key] for key in ("name", "labels", "mean", "scale")))
        model = cls(MLP.from_state(*state("network")), encoding, target)
        if "positive" in stored:
            model.target = replace(
                target, positive=stored["positive"], never_negative=stored["never_negative"]
            )
        elif target.positive is not None:
            model.target = replace(target, positive=_version_1_positive(model))
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle what the file holds, so that no inner class is named, and the losses. No rows go in."""
        description, arrays = self.to_state()
        state = json.loads(json.dumps(description)), arrays
        return type(self).from_state, state, {"history": self.network.history}

    def __setstate__(self, state: dict[str, History | None]) -> None:
        self.network.history = state["history"]

    def __repr__(self) -> str:
        layers = "-".join(map(str, self.network.sizes))
        return f"<Model: {self.encoding.kind} -> {layers} -> {self.target.describe()}>"


def load_any(path: FilePath) -> Model | MLP:
    """Whichever of the two a file holds."""
    return Model.load(path) if modelfile.read_kind(path) == "model" else MLP.load(path)


def _check_parts_agree(network: MLP, encoding: Encoding, target: Target) -> None:
    n_inputs, n_outputs = network.sizes[0], network.sizes[-1]
    if n_inputs != encoding.n_inputs:
        raise ValueError(f"the encoding gives {encoding.n_inputs} inputs, but the network takes {n_inputs}")
    if target.labels is None:
        if n_outputs != 1:
            raise ValueError(f"predicting a value needs one output, but the network has {n_outputs}")
    elif network.output not in ("softmax", "sigmoid"):
        raise ValueError(f"predicting labels needs a softmax or sigmoid output, not {network.output}")
    elif n_outputs == 1 and network.output == "sigmoid" and len(target.labels) == 2:
        return
    elif n_outputs != len(target.labels):
        raise ValueError(f"there are {len(target.labels)} labels, but the network has {n_outputs} outputs")


def _version_1_positive(model: Model) -> int | None:
    """Version 1 kept no class counts. The probabilities for a row of zeros stand in for them."""
    neutral = Encoded(np.zeros((1, model.encoding.n_inputs), np.float32))
    return positive_class(model.labels or (), model.outputs(neutral, threads=1)[0].tolist())
