"""`Scorer`: the steps behind a `Model`'s calls, from encoded rows to outputs and their evaluation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.checks import check_int
from mlpcore.base.encoded import Encoded
from mlpcore.base.labels import Label
from mlpcore.model.encoding import Encoding
from mlpcore.model.ensemble import Ensemble
from mlpcore.model.insights import Insights
from mlpcore.model.parts import check_parts_agree
from mlpcore.model.target import Target
from mlpcore.network.mlp import MLP
from mlpcore.network.rows import Rows

if TYPE_CHECKING:
    from mlpcore.model.evaluation import Evaluation
    from mlpcore.model.serving import RecordServer
    from mlpcore.tables.encoding import TableEncoding


class Scorer:
    """A model's parts. Its methods take what `Model.encode` gives, so one reading serves several results."""

    def __init__(
        self, network: MLP | Ensemble, encoding: Encoding, target: Target | Sequence[Target]
    ) -> None:
        self.encoding = encoding
        self.targets = (target,) if isinstance(target, Target) else tuple(target)
        check_parts_agree(network, encoding, self.targets)
        self._predictor = network
        self._server: RecordServer | None = None
        self.insights = Insights()

    @property
    def ensemble(self) -> Ensemble | None:
        """How the networks' answers are combined. None if one network answers by itself."""
        return self._predictor if isinstance(self._predictor, Ensemble) else None

    @property
    def networks(self) -> tuple[MLP, ...]:
        """The ensemble's members, or the only network."""
        return self._predictor.networks if isinstance(self._predictor, Ensemble) else (self._predictor,)

    @property
    def network(self) -> MLP:
        """The first of `networks`. One that is assigned here replaces them all."""
        return self.networks[0]

    @network.setter
    def network(self, network: MLP) -> None:
        check_parts_agree(network, self.encoding, self.targets)
        self._predictor = network
        self.insights = Insights(self.insights.average_row)  # the rest described the old networks

    @property
    def target(self) -> Target:
        """The only one of `targets`."""
        if len(self.targets) > 1:
            raise AttributeError("this model has several targets: each of model.targets has its own labels")
        return self.targets[0]

    @property
    def labels(self) -> tuple[Label, ...] | None:
        """The classes, in the order of `predict_proba`'s columns. None if the model predicts a value."""
        return self.target.labels

    def scores(self, data: Encoded, *, threads: int | None = None) -> np.ndarray:
        """A score for each label: its probability, except that a classic network's need not sum to 1."""
        n_rows, n_outputs = len(data.rows), self.network.sizes[-1]
        rows = data.rows if data.scale == 1 or not n_rows else Rows(data.rows, scale=data.scale)
        if self.ensemble is not None:
            scores = self._from_sums(
                self.ensemble.sums(rows, threads) if n_rows else np.empty((0, n_outputs))
            )
        else:
            outputs = self.network.predict(rows, threads=threads) if n_rows else np.empty(0, np.float32)
            scores = self.target.scores(outputs.reshape(n_rows, n_outputs))
        if data.blank is not None:
            scores[data.blank] = np.nan
        return scores

    def outputs(self, data: Encoded, *, threads: int | None = None) -> np.ndarray:
        """Probabilities, (n, n_labels), or values in the target's units, (n,).

        Several targets give a column each: the value, or the probability of the second label.
        """
        scores = self.scores(data, threads=threads)
        if self.ensemble is not None:
            return scores
        if self.labels is None:
            return self.target.values(scores)
        return self.target.probabilities(scores, self.network.output)

    def record_outputs(self, source: object, threads: int | None) -> np.ndarray | None:
        """`outputs` for a dict, a list of dicts or an array, or None if compiled code cannot read it."""
        server = self._server
        if server is None or server.predictor is not self._predictor or server.encoding is not self.encoding:
            if self.encoding.kind != "table":
                return None
            from mlpcore.model.serving import RecordServer

            server = self._server = RecordServer(cast("TableEncoding", self.encoding), self._predictor)
        if (values := server.read(source)) is None:
            return None
        if threads is not None:
            check_int("threads", threads, 1)
        if (sums := server.sums(source, values)) is None:
            return self.outputs(Encoded(server.rows(source, values)), threads=threads)
        return self.targets[0].from_sums(sums) if len(self.targets) == 1 else self._from_sums(sums)

    def target_index(self, name: str | None) -> int:
        """The place in `targets` of the one with this name, or of the only one."""
        names = [target.name for target in self.targets]
        if name not in names and (name is not None or len(names) > 1):
            raise ValueError(f"target must be one of {', '.join(map(repr, names))}, not {name!r}")
        return 0 if name is None else names.index(name)

    def by_target(self, outputs: np.ndarray) -> list[tuple[Target, np.ndarray]]:
        """Each target, with its part of `outputs` in the form that it would have as the only one."""
        if len(self.targets) == 1:
            return [(self.target, outputs)]
        return [(target, target.of_column(outputs[:, i])) for i, target in enumerate(self.targets)]

    def judge(
        self,
        data: Encoded,
        *,
        threads: int | None = None,
        split: str | None = None,
        groups: ArrayLike | None = None,
    ) -> Evaluation:
        """Compare the outputs for `data` with its answers. Rows of one of `groups` count as one draw.

        `split` says how these rows were held out of training. The intervals are then for fresh rows.
        """
        from mlpcore.metrics.intervals import HELD_OUT, MEASURED
        from mlpcore.model.evaluation import Evaluation

        outputs, margin = self.outputs(data, threads=threads), MEASURED if split is None else HELD_OUT
        return Evaluation.of(self.targets, data, outputs, margin=margin, split=split, groups=groups)

    def judge_sums(
        self, data: Encoded, sums: np.ndarray, *, split: str, groups: ArrayLike | None = None
    ) -> Evaluation:
        """As `judge`, but from an ensemble's out-of-fold `sums`, (n, outputs), in place of the inputs."""
        from mlpcore.metrics.intervals import OUT_OF_FOLD
        from mlpcore.model.evaluation import Evaluation

        outputs = self._from_sums(np.asarray(sums, np.float64))
        return Evaluation.of(self.targets, data, outputs, margin=OUT_OF_FOLD, split=split, groups=groups)

    def _from_sums(self, sums: np.ndarray) -> np.ndarray:
        if sums.shape[1:] != (width := sum(target.n_sums for target in self.targets),):
            raise ValueError(f"expected sums of shape (rows, {width}), got {sums.shape}")
        if len(self.targets) == 1:
            return self.target.from_sums(sums)
        return np.column_stack(
            [one.to_column(one.from_sums(sums[:, [i]])) for i, one in enumerate(self.targets)]
        )
