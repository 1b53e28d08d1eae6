"""`Ensemble`: networks that take the same inputs, and the weighted sum of their answers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.text import counted
from mlpcore.base.threads import most_threads
from mlpcore.engine import kernels_for
from mlpcore.network.mlp import MLP
from mlpcore.network.modelfile import by_prefix
from mlpcore.network.rows import Rows, is_sparse

if TYPE_CHECKING:
    from mlpcore.engine.kernels import EnsemblePredictor
    from mlpcore.network.modelfile import Arrays, Description

LOGIT_OUTPUTS = ("softmax", "sigmoid")

_BLOCK_ROWS = 192  # their entries and one member's weights fit the second-level cache together
_QUICK_ROWS, _QUICK_WORK = 24, 500_000  # multiply-adds: tens of microseconds, for which the GIL is held
_SLICE_WORK = 2e9  # multiply-adds between two chances for Ctrl-C


def member_sums(network: MLP, rows: Any, threads: int | None = None) -> np.ndarray:
    """What a member adds to an ensemble before weighting, (rows, outputs): logits, or else its outputs."""
    answer = network.logits if network.output in LOGIT_OUTPUTS else network.predict
    return answer(rows, threads=threads).reshape(-1, network.sizes[-1])


class Ensemble:
    """Gives `bias + sum(weights[i] * member_sums(networks[i]))`, which a `Target` turns into answers.

    `weights` is (members, outputs) and `bias` is (outputs,). They include any calibration. `kinds` names
    each member's kind, for people to read.
    """

    def __init__(
        self, networks: Sequence[MLP], weights: ArrayLike, bias: ArrayLike, kinds: Sequence[str] = ()
    ) -> None:
        self.networks = tuple(networks)
        self.weights, self.bias = np.array(weights, np.float64), np.array(bias, np.float64)
        self.kinds = tuple(kinds) or ("",) * len(self.networks)
        if len({(network.sizes[0], network.sizes[-1]) for network in self.networks}) != 1:
            raise ValueError("an ensemble needs one or more networks with the same inputs and outputs")
        shape = len(self.networks), self.networks[0].sizes[-1]
        if self.weights.shape != shape or self.bias.shape != shape[1:]:
            raise ValueError(
                f"expected weights of shape {shape} and a bias of shape {shape[1:]}, "
                f"got {self.weights.shape} and {self.bias.shape}"
            )
        if not (np.isfinite(self.weights).all() and np.isfinite(self.bias).all()):
            raise ValueError("the ensemble's weights contain NaN or infinity")
        if len(self.kinds) != shape[0] or not all(isinstance(kind, str) for kind in self.kinds):
            raise ValueError("the kinds must be a name for each member")

    def sums(self, rows: Any, threads: int | None = None) -> np.ndarray:
        """The weighted sums for any rows that a network takes, (rows, outputs)."""
        parts = [np.empty((0, len(self.bias)))]
        for chunk in _expanded(rows):
            together = self._sparse_sums(chunk, threads)
            parts.append(self._sums_by_member(chunk, threads) if together is None else together)
        return np.concatenate(parts)

    def for_few_rows(self, nonzeros: float, *, sparse: bool) -> tuple[EnsemblePredictor | None, int]:
        """An engine that threads can share, since it holds the GIL, and the most rows to give it."""
        most_rows = int(np.clip(_QUICK_WORK // self._row_work(nonzeros), 1, _QUICK_ROWS))
        return self._engine(most_rows, 1, sparse=sparse, shared=True), most_rows

    def _row_work(self, nonzeros: float) -> float:
        """About how many multiply-adds a row takes."""
        return sum(own.weights.size - (own.sizes[0] - nonzeros) * own.sizes[1] for own in self.networks)

    def _engine(
        self, block_rows: int, threads: int, *, sparse: bool, shared: bool
    ) -> EnsemblePredictor | None:
        if any(network.weights.dtype != np.float32 for network in self.networks):
            return None
        views = [own.engine_view(logits=own.output in LOGIT_OUTPUTS) for own in self.networks]
        return kernels_for("float32").EnsemblePredictor(views, block_rows, threads, sparse, shared)

    def _sparse_sums(self, rows: Any, threads: int | None) -> np.ndarray | None:
        """All members in one pass over sparse rows. None for other rows, or if a sum is not finite."""
        if not (isinstance(rows, Rows) and rows.sparse and rows.scale == 1 and len(rows)):
            return None
        piece, work = rows.piece(None, 0, len(rows)), self._row_work(rows.nonzeros)
        threads = most_threads(threads, len(rows) * work / 16)
        engine = self._engine(min(len(rows), _BLOCK_ROWS), threads, sparse=True, shared=False)
        if engine is None or rows.width != self.networks[0].sizes[0]:
            return None
        assert piece.starts is not None and piece.columns is not None
        parts, step = [], max(_BLOCK_ROWS, int(_SLICE_WORK // work))
        for first in range(0, len(rows), step):
            starts = piece.starts[first : first + step + 1]
            if (sums := engine.sums(piece.values, piece.columns, starts, self.weights, self.bias)) is None:
                return None
            parts.append(sums)
        return np.concatenate(parts)

    def _sums_by_member(self, rows: Any, threads: int | None) -> np.ndarray:
        total = self.bias
        for network, weights in zip(self.networks, self.weights, strict=True):
            total = total + weights * member_sums(network, rows, threads)
        return total

    def disagreement(self, rows: Any, output: int, threads: int | None = None) -> np.ndarray:
        """The standard deviation of the members' answers at one output, by their weights, (rows,)."""
        weights, parts = np.abs(self.weights[:, output]) + 1e-12, [np.empty(0)]
        for chunk in _expanded(rows):
            own = np.array([member_sums(network, chunk, threads)[:, output] for network in self.networks])
            deviations = own - np.average(own, axis=0, weights=weights)
            parts.append(np.sqrt(np.average(deviations**2, axis=0, weights=weights)))
        return np.concatenate(parts)

    def summary(self) -> list[list[str]]:
        """Each kind of member with its share of the weight, the largest first, under a header row."""
        sizes = np.abs(self.weights).sum(axis=1)
        shares: defaultdict[tuple[str, str, str], list[float]] = defaultdict(list)
        for network, kind, size in zip(self.networks, self.kinds, sizes / (sizes.sum() or 1), strict=True):
            activations = ", ".join(dict.fromkeys(network.activations)) or "-"
            shares[kind or "network", "-".join(map(str, network.sizes)), activations].append(size)
        ordered = sorted(shares.items(), key=lambda pair: -sum(pair[1]))
        rows = [[*names, str(len(own)), f"{sum(own):.0%}"] for names, own in ordered]
        return [["kind", "layers", "activation", "members", "weight"], *rows]

    def describe(self) -> str:
        """Its size in a few words."""
        return f"an ensemble of {counted(len(self.networks), 'network')}"

    def to_state(self, *, resumable: bool = True) -> tuple[Description, Arrays]:
        """Plain JSON values and numeric arrays. `resumable` is as in `MLP.to_state`."""
        members, arrays = [], {"weights": self.weights.copy(), "bias": self.bias.copy()}
        for index, network in enumerate(self.networks):
            description, own = network.to_state(resumable=resumable)
            members.append(description)
            arrays |= {f"{index}.{name}": array for name, array in own.items()}
        return {"members": members, "kinds": list(self.kinds)}, arrays

    @classmethod
    def from_state(cls, description: Description, arrays: Arrays) -> Ensemble:
        """Rebuild an ensemble, raising an error unless the state is sound."""
        parts = by_prefix(arrays)
        networks = [MLP.from_state(own, parts[str(i)]) for i, own in enumerate(description["members"])]
        return cls(networks, arrays["weights"], arrays["bias"], description["kinds"])


def _expanded(rows: Any) -> Iterator[Any]:
    """The rows in chunks that are converted and expanded once, for all the members."""
    if not (isinstance(rows, Rows) and rows.expand):
        yield Rows(rows) if is_sparse(rows) else rows
        return
    step = rows.chunk_rows(1)
    for first in range(0, len(rows), step):
        yield Rows(rows.expand(rows.values[first : first + step]), rows.scale)
