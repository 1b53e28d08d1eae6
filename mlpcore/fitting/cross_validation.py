"""A cross-validated ensemble: try each kind on one fold, train the best on the others, and weigh them."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mlpcore.base.text import counted
from mlpcore.base.threads import most_threads
from mlpcore.fitting.insights import measure
from mlpcore.fitting.kinds import Effort, Kind, Trial
from mlpcore.fitting.members import Member
from mlpcore.fitting.options import Options
from mlpcore.fitting.plan import TrainingInterrupted, headline
from mlpcore.fitting.problem import Problem
from mlpcore.fitting.stacking import Stack, stack
from mlpcore.fitting.workers import Job, Workers
from mlpcore.model.ensemble import Ensemble
from mlpcore.model.evaluation import Evaluation
from mlpcore.model.model import Model, describe_task
from mlpcore.model.target import with_threshold
from mlpcore.network.mlp import MLP
from mlpcore.network.training.progress import Bar
from mlpcore.tables.folds import Folds
from mlpcore.tables.table import shown

_LEAST_SHARE = 0.02  # of the weight on the trial fold, for a kind to go on
_TRIAL_PRIOR_ROWS = 16.0  # four times the usual: a dropped kind is lost, so a small fold must show more
_ROWS_FOR_ALL_FOLDS = 250_000  # over all the folds' members; past it, averaging more of them gains little


@dataclass(frozen=True)
class EnsemblePlan:
    problem: Problem
    effort: Effort
    folds: Folds
    latest: tuple[str, np.ndarray] | None  # a date among the inputs, and the mask of its latest rows
    notes: Sequence[str]

    def with_threshold(self, threshold: float) -> EnsemblePlan:
        self.problem.targets = with_threshold(self.problem.targets, threshold)
        return self

    def run(self, options: Options, tell: Callable[..., None], progress: bool | None) -> Model:
        run = _Run(self, options, progress)
        try:
            tell(*describe_task(self.problem.targets, self.problem.encoding), *self.notes)
            tell(f"Training an ensemble on {counted(len(self.problem), 'row')}, in {self.folds.description}")
            start = time.perf_counter()
            model = run.train()
        except KeyboardInterrupt:
            raise TrainingInterrupted(run.salvage()) from None
        finally:
            run.bar.close()
        tell(f"Trained in {time.perf_counter() - start:.2f} s", *model.describe_members())
        return model


class _Run:
    def __init__(self, plan: EnsemblePlan, options: Options, progress: bool | None) -> None:
        self.plan, self.problem, self.options = plan, plan.problem, options
        effort, count = plan.effort, plan.folds.count
        self.kinds = [
            kind._replace(
                epochs=kind.epochs * effort.epochs, hidden=tuple(effort.width * n for n in kind.hidden)
            )
            for kind in effort.kinds
        ]
        # The last folds, because of ordered ones only the very last is answered from earlier rows alone.
        n_folds = min(
            effort.n_folds,
            count,
            max(2 + plan.folds.ordered, effort.width * _ROWS_FOR_ALL_FOLDS // len(self.problem)),
        )
        self.trial, *self.others = range(count - n_folds, count)
        self.masks = {fold: plan.folds.of_row == fold for fold in (self.trial, *self.others)}
        if plan.latest is not None:
            self.masks[count] = plan.latest[1]  # its members are scored, but not kept
        self.bar = Bar(progress, len(self.kinds) + effort.n_kept * (len(self.masks) - 1), "network")
        self.workers = Workers(self.problem, options, most_threads(options.threads, math.inf), self.bar.show)

    def train(self) -> Model:
        tried = [kind for kind in self.kinds if kind.needs is None]
        self._train(tried, [self.trial])
        trial = self._outcome(tried)
        further = [kind for kind in self.kinds if kind.needs and kind.needs(trial)]
        self._train(further, [self.trial])
        tried += further
        kept = self._best(tried)
        self.bar.total = len(tried) + len(kept) * (len(self.masks) - 1)
        self._train(kept, list(self.masks)[1:])
        model = self._model(kept)
        stacks = self._scoring_stacks(kept)
        model.held_out = self._held_out(model, kept, stacks)
        parts = [(self._of_fold(kept, fold, own), self._rows([fold])) for fold, own in stacks.items()]
        measure(model, self.problem, parts)
        return model

    def salvage(self) -> Model:
        """After Ctrl-C: the finished members, or else the ones that were under way."""
        results, folds = self.workers.results, [self.trial, *self.others]
        if tried := [kind for kind in self.kinds if (kind, self.trial) in results]:
            finished = {
                kind: [results[kind, fold].network for fold in folds if (kind, fold) in results]
                for kind in tried
            }
            return self._assembled(finished, self._stack(tried, [self.trial]))
        members = self.workers.unfinished or [
            Member(self.problem, self.kinds[0], np.arange(len(self.problem)), self.options, 0)
        ]
        equal = np.full((len(members), self.problem.n_outputs), 1 / len(members))
        finished = {member.kind: [member.finish()] for member in members}
        return self._assembled(finished, Stack(equal, np.zeros(self.problem.n_outputs), 1))

    def _train(self, kinds: Sequence[Kind], folds: Sequence[int]) -> None:
        self.workers.run([Job(kind, fold, self.masks[fold]) for kind in kinds for fold in folds])

    def _rows(self, folds: Sequence[int]) -> np.ndarray:
        return np.concatenate([np.flatnonzero(self.masks[fold]) for fold in folds])

    def _sums(self, kinds: Sequence[Kind], folds: Sequence[int]) -> np.ndarray:
        """The out-of-fold sums for `_rows(folds)`: (kinds, rows, outputs)."""
        results = self.workers.results
        return np.array([np.concatenate([results[kind, fold].sums for fold in folds]) for kind in kinds])

    def _stack(self, kinds: Sequence[Kind], folds: Sequence[int]) -> Stack:
        return stack(
            self.problem, self._sums(kinds, folds), self._rows(folds), drifting=self.plan.folds.ordered
        )

    def _outcome(self, kinds: list[Kind]) -> Trial:
        weighed = self._stack(kinds, [self.trial])
        shares = weighed.weights.sum(axis=1) / (weighed.weights.sum() or 1)
        by_name = {kind.name: share for kind, share in zip(kinds, shares, strict=True)}
        return Trial(len(self.problem), not self.problem.targets[0].labels, weighed.unexplained, by_name)

    def _best(self, kinds: list[Kind]) -> list[Kind]:
        """Drop the kind with the least weight on the trial fold, until few remain and each has a real say."""
        rows = self._rows([self.trial])
        while len(kinds) > 1:
            sums, ordered = self._sums(kinds, [self.trial]), self.plan.folds.ordered
            weighed = stack(self.problem, sums, rows, drifting=ordered, prior_rows=_TRIAL_PRIOR_ROWS)
            weights = weighed.weights.sum(axis=1)
            least = _LEAST_SHARE * weights.sum()
            if len(kinds) <= self.plan.effort.n_kept and weights.min() > least:
                break
            kinds = [kind for kind in kinds if kind != kinds[weights.argmin()]]
        return kinds

    def _model(self, kinds: list[Kind]) -> Model:
        folds = [self.trial, *self.others]
        # The last of ordered folds is there for the score: its members never saw the latest rows.
        kept = folds[:-1] if self.plan.folds.ordered and len(folds) > 2 else folds
        networks = {kind: [self.workers.results[kind, fold].network for fold in kept] for kind in kinds}
        return self._assembled(networks, self._stack(kinds, folds))

    def _assembled(self, networks: dict[Kind, list[MLP]], weighed: Stack) -> Model:
        """A kind's members share its weight. The weightiest kind comes first; any with none is left out."""
        ranked = sorted(zip(networks, weighed.weights, strict=True), key=lambda pair: -pair[1].sum())
        members = [
            (network, weights / len(networks[kind]), kind.name)
            for rank, (kind, weights) in enumerate(ranked)
            for network in networks[kind]
            if weights.any() or rank == 0
        ]
        chosen, shares, names = zip(*members, strict=True)
        return Model(
            Ensemble(chosen, shares, weighed.bias, names), self.problem.encoding, self.problem.targets
        )

    def _of_fold(self, kinds: list[Kind], fold: int, weighed: Stack) -> Ensemble | None:
        networks = {kind: [self.workers.results[kind, fold].network] for kind in kinds}
        return self._assembled(networks, weighed).ensemble

    def _scoring_stacks(self, kinds: list[Kind]) -> dict[int, Stack]:
        """The trial fold chose the kinds, so it is not scored. Each other fold is weighed by the rest."""
        everything = [self.trial, *self.others]
        scored = self.others[-1:] if self.plan.folds.ordered else self.others
        return {fold: self._stack(kinds, [other for other in everything if other != fold]) for fold in scored}

    def _held_out(self, model: Model, kinds: list[Kind], stacks: dict[int, Stack]) -> Evaluation:
        folds, scored = self.plan.folds, list(stacks)
        sums = [weighed.apply(self._sums(kinds, [fold])) for fold, weighed in stacks.items()]
        which = "the last" if folds.ordered else len(scored)
        split = f"Of {folds.description}, {which} gave the score. No row trained or chose what answered it."
        evaluation = self._judged(model, np.concatenate(sums), self._rows(scored), split)
        return evaluation if self.plan.latest is None else self._with_latest(model, kinds, evaluation)

    def _with_latest(self, model: Model, kinds: list[Kind], at_random: Evaluation) -> Evaluation:
        assert self.plan.latest is not None
        (name, latest), fold, everything = self.plan.latest, self.plan.folds.count, [self.trial, *self.others]
        earlier = ~latest[rows := self._rows(everything)]
        weighed = stack(self.problem, self._sums(kinds, everything)[:, earlier], rows[earlier])
        split = f"The latest rows by {shown(name)} were scored by networks that saw only earlier ones."
        later = self._judged(model, weighed.apply(self._sums(kinds, [fold])), self._rows([fold]), split)
        return headline(at_random, later)

    def _judged(self, model: Model, sums: np.ndarray, rows: np.ndarray, split: str) -> Evaluation:
        order = np.argsort(rows)
        rows, groups = rows[order], self.plan.folds.groups
        return model.judge_sums(self.problem.encoded(rows), sums[order], split=split, groups=groups[rows])
