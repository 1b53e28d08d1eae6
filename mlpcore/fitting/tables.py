"""The recipe for tables: a cross-validated ensemble, or one network where the user chooses how it trains."""

from __future__ import annotations

from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from mlpcore.base.wording import option
from mlpcore.fitting.cross_validation import EnsemblePlan
from mlpcore.fitting.insights import measure
from mlpcore.fitting.kinds import EFFORTS, SINGLE, Kind
from mlpcore.fitting.members import Member, usual_epochs
from mlpcore.fitting.options import Options
from mlpcore.fitting.plan import Plan
from mlpcore.fitting.problem import Problem
from mlpcore.fitting.stacking import stack
from mlpcore.model.ensemble import Ensemble, member_sums
from mlpcore.model.evaluation import Evaluation
from mlpcore.model.model import Model
from mlpcore.network.mlp import MLP
from mlpcore.network.training.monitor import DivergenceError
from mlpcore.tables.table import TableError, shown
from mlpcore.tables.training_table import TrainingTable

_FEWEST_TO_SPLIT = 50  # rows
_FEWEST_FOLDS = 5
_LATEST_SHARE = 0.2
_CHOICES = ("hidden", "epochs", "learning_rate", "momentum", "batch_size", "target_loss", "validation")


def plan(source: Any, target: Any, options: Options, *, one_network: bool = False) -> Plan | EnsemblePlan:
    """Read the table, fit its encoding, and choose the networks and their training."""
    table = TrainingTable(source, target, options)
    chosen = any(getattr(options, name) is not None for name in _CHOICES)
    if one_network or chosen or len(table.usable) < _FEWEST_TO_SPLIT:
        return _plan_one_network(table, options)
    effort = EFFORTS[options.effort or "default"]
    folds = table.folds(max(effort.n_folds, _FEWEST_FOLDS), options.seed)
    if folds.count < 2:
        return _plan_one_network(table, options)
    problem, latest = Problem(table), _latest(table, options)
    return EnsemblePlan(problem, effort, folds, latest, table.notes)


def _latest(table: TrainingTable, options: Options) -> tuple[str, np.ndarray] | None:
    """A date among the inputs, and the mask of its latest rows. A date with few values cannot cut there."""
    latest = None if options.split_by else table.latest(_LATEST_SHARE)
    return latest if latest and _LATEST_SHARE / 4 < latest[1].mean() < 0.5 else None


def _plan_one_network(table: TrainingTable, options: Options) -> Plan:
    held, split, groups = _hold_out(table, options)
    training = np.flatnonzero(~held)
    problem = Problem(table, training)
    kind = SINGLE._replace(epochs=SINGLE.epochs * EFFORTS[options.effort or "default"].epochs)
    if options.target_loss is not None or len(problem) < _FEWEST_TO_SPLIT:
        kind = kind._replace(l1=0)  # it puts a floor under the loss
    watched, train = np.flatnonzero(held), dict[str, Any]()
    usual = usual_epochs(problem, kind, len(training), options.batch_size or 1)
    if len(watched) >= 20 and (options.epochs or 0) > 2 * usual:
        # So long a run may overfit. Other rows than the scored ones bring its best epoch back.
        watched = np.sort(
            np.random.default_rng(options.seed).permutation(training)[: len(training) // 10 + 1]
        )
        training, train["patience"] = np.setdiff1d(training, watched), options.epochs
    member = Member(problem, kind, training, options, options.seed)
    train |= {"epochs": member.epochs, "sample_weight": problem.weights_of(training)}
    if len(watched):
        train["validation"] = member.inputs(watched), problem.y[watched], problem.weights_of(watched)
    latest = _latest(table, options)
    return Plan(
        problem.encoding,
        problem.targets,
        member.network,
        member.inputs(training),
        problem.y[training],
        train,
        held_out=problem.encoded(np.flatnonzero(held)) if held.any() else None,
        split=split,
        groups=groups,
        judge_latest=partial(_judge_latest, problem, kind, options, *latest) if latest else None,
        all_rows=None if held.any() else problem.encoded(training),
        notes=table.notes,
        measure=partial(measure, problem=problem, parts=[(None, np.flatnonzero(held))]),
        finish=partial(_finished, problem, member),
    )


def _hold_out(table: TrainingTable, options: Options) -> tuple[np.ndarray, str, np.ndarray | None]:
    """A mask of the rows to score, which are the last of some folds; a sentence on them; and their groups."""
    n_rows, share = len(table.usable), options.validation
    if share is None:
        share = 0 if n_rows < _FEWEST_TO_SPLIT else min(0.1, 20_000 / n_rows)
    if not share:
        return np.zeros(n_rows, bool), "", None
    n_folds = Fraction(share).limit_denominator(max(20, round(1 / min(share, 1 - share)))).denominator
    folds = table.folds(min(n_folds, n_rows), options.seed)
    n_held = min(max(1, round(share * folds.count)), folds.count - 1)
    held = folds.of_row >= folds.count - n_held
    if np.count_nonzero(~held) < 2:
        raise TableError(
            f"holding out {share:g} of {n_rows:,} rows leaves too few: lower {option('validation')}"
        )
    split = f"{held.sum():,} of {n_rows:,} rows were held out: the last {n_held} of {folds.description}."
    return held, split, folds.groups[held]


def _judge_latest(
    problem: Problem, kind: Kind, options: Options, name: str, latest: np.ndarray, epochs: int
) -> Evaluation:
    member = Member(problem, kind, earlier := np.flatnonzero(~latest), options, options.seed)
    with suppress(DivergenceError):  # it keeps its earlier weights
        member.network.train(
            member.inputs(earlier),
            problem.y[earlier],
            epochs=epochs,
            sample_weight=problem.weights_of(earlier),
            threads=options.threads,
            progress=False,
        )
    model = Model(_finished(problem, member), problem.encoding, problem.targets)
    split = f"The latest rows by {shown(name)} were scored by a network that saw only earlier ones."
    return model.judge(problem.encoded(np.flatnonzero(latest)), threads=options.threads, split=split)


def _finished(problem: Problem, member: Member) -> MLP | Ensemble:
    """For several targets it is an ensemble, whose weights turn a yes or no's linear output into a logit."""
    network = member.finish()
    if len(problem.targets) == 1:
        return network
    sums = member_sums(network, problem.inputs.rows(problem.values, member.rows), 1)
    weighed = stack(problem, sums[None], member.rows)
    return Ensemble([network], weighed.weights, weighed.bias, [member.kind.name])
