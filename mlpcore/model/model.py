"""`Model`: a network with its input encoding and label names. Raw data in, labels or values out."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlpcore import metrics
from mlpcore.base.encoded import Encoded, Label
from mlpcore.base.files import FilePath
from mlpcore.base.text import printable
from mlpcore.extras import require
from mlpcore.model.encoding import Encoding
from mlpcore.model.target import Target
from mlpcore.network import modelfile
from mlpcore.network.mlp import MLP
from mlpcore.network.rows import Rows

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
    `spelling` is `date_order` or `decimal`, as in `fit`, for a table that leaves them in doubt.
    """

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

    def predict(self, source: Any, *, threads: int | None = None, **spelling: Any) -> np.ndarray:
        """Labels, or values in the target's own units. A blank image gives None."""
        outputs = self.outputs(_warned(self.encode(source, threads=threads, **spelling)), threads=threads)
        if self.labels is None:
            return outputs
        best = metrics.winners(outputs)
        if (best == metrics.UNKNOWN).any() or len(set(map(type, self.labels))) > 1:
            return np.array([*self.labels, None], dtype=object)[best]
        return np.array(self.labels)[best]

    def predict_proba(self, source: Any, *, threads: int | None = None, **spelling: Any) -> np.ndarray:
        """The probability of each of `labels`, (n, n_labels). A blank image gives a row of NaN."""
        if self.labels is None:
            raise ValueError(
                f"this model predicts the value of {self.target.name!r}, not a class: use predict"
            )
        return self.outputs(_warned(self.encode(source, threads=threads, **spelling)), threads=threads)

    def evaluate(
        self, source: Any, answers: ArrayLike | None = None, *, threads: int | None = None, **spelling: Any
    ) -> metrics.Metrics:
        """Metrics, with the baseline's. The answers come from the source unless they are given."""
        if isinstance(answers, str) and answers.casefold() == self.target.name.casefold():
            answers = None  # the target's name, as in fit
        data = _warned(self.encode(source, labelled=answers is None, threads=threads, **spelling))
        if answers is not None:
            data = replace(data, answers=np.asarray(answers, dtype=object if self.labels else None))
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
        **spelling: Any,
    ) -> Encoded:
        """The network's inputs, with the true answers if `labelled`, and the columns named in `keep`."""
        spelling = {name: value for name, value in spelling.items() if value is not None}
        if spelling and self.encoding.kind != "table":
            raise ValueError(f"the {min(spelling).replace('_', '-')} option is for tables, not images")
        options = (
            spelling | {"labels": self.labels} if self.encoding.kind == "table" else {"threads": threads}
        )
        return self.encoding.encode(source, labelled=labelled, keep=keep, **options)

    def scores(self, data: Encoded, *, threads: int | None = None) -> np.ndarray:
        """The network's outputs, a column for each label. Those of a classic network need not sum to 1."""
        n_rows, n_outputs = len(data.inputs), self.network.sizes[-1]
        scores = np.empty((0, n_outputs), np.float32)
        if n_rows:
            rows = data.inputs if data.scale == 1 else Rows(data.inputs, scale=data.scale)
            scores = self.network.predict(rows, threads=threads).reshape(n_rows, n_outputs)
        if self.labels is not None and n_outputs == 1:
            scores = np.hstack([1 - scores, scores])
        if data.blank is not None:
            scores[data.blank] = np.nan
        return scores

    def outputs(self, data: Encoded, *, threads: int | None = None) -> np.ndarray:
        """Probabilities, (n, n_labels), or values in the target's units, (n,)."""
        scores = self.scores(data, threads=threads)
        if self.labels is None:
            return scores[:, 0].astype(np.float64) * self.target.scale + self.target.mean
        if self.network.output == "sigmoid":
            scores = np.maximum(scores, np.finfo(scores.dtype).tiny)
            scores /= scores.sum(axis=1, keepdims=True)
        return scores

    def judge(self, data: Encoded, *, threads: int | None = None) -> Evaluation:
        """Compare the outputs for `data` with its answers."""
        if data.answers is None or data.answers.shape != (len(data.inputs),):
            found = "none" if data.answers is None else f"shape {data.answers.shape}"
            raise ValueError(f"expected {len(data.inputs)} answers, one for each row, but got {found}")
        outputs = self.outputs(data, threads=threads)
        if self.labels is None:
            return Evaluation(data, outputs, metrics.regression(data.answers, outputs))
        return Evaluation(data, outputs, metrics.classification(data.answers, outputs, self.labels))

    def save(self, path: FilePath) -> None:
        """Write one file. If that fails, a file already at `path` is left as it was."""
        description: dict[str, Any] = {"input": self.encoding.kind, "target": asdict(self.target)}
        arrays: dict[str, np.ndarray] = {}
        for part, state in (("network", self.network.to_state()), ("encoding", self.encoding.to_state())):
            description[part] = state[0]
            arrays |= {f"{part}.{name}": array for name, array in state[1].items()}
        modelfile.write(path, "model", description, arrays)

    @classmethod
    def load(cls, path: FilePath) -> Model:
        """Read a file that `save` or `mlpcore train` wrote. Nothing in it is executed."""
        description, arrays = modelfile.read(path, "model")

        def state(part: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
            own = (name for name in arrays if name.startswith(f"{part}."))
            return description[part], {name.removeprefix(f"{part}."): arrays[name] for name in own}

        with modelfile.validating(path):
            module, name = _ENCODINGS[description["input"]]
            encoding = getattr(require(module, extra="tables"), name).from_state(*state("encoding"))
            target = Target(*(description["target"][key] for key in ("name", "labels", "mean", "scale")))
            return cls(MLP.from_state(*state("network")), encoding, target)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"held_out": None}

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
    elif n_outputs != len(target.labels) and (n_outputs, len(target.labels), network.output) != (
        1,
        2,
        "sigmoid",
    ):
        raise ValueError(f"there are {len(target.labels)} labels, but the network has {n_outputs} outputs")


def _warned(data: Encoded) -> Encoded:
    for note in data.notes:
        warnings.warn(note, stacklevel=3)
    return data
