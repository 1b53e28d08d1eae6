"""The one recipe for tables, scaled to their size."""

from __future__ import annotations

import math
from dataclasses import fields
from typing import Any

import numpy as np

from mlpcore import MLP, SGD, Adam, Cosine
from mlpcore.encoding import Encoded, Target
from mlpcore.fitting.plan import Options, Plan
from mlpcore.tables.answers import labelled
from mlpcore.tables.study import Choices, Study

HIDDEN = (128, 128)
LEARNING_RATE = 0.005
WEIGHT_DECAY = 0.05
SMOOTHING = 0.0
DROPOUT = 0.0
EPOCHS = 40
BATCH = 128


def plan(source: Any, target: Any, options: Options) -> Plan:
    """Read the table, fit its encoding on the training rows, and choose the network and its training."""
    study = Study(
        source, target, Choices(**{own.name: getattr(options, own.name) for own in fields(Choices)})
    )
    share = _held_out_share(len(study.usable)) if options.validation is None else options.validation
    training, held = study.split(share, options.seed)
    encoding, values = study.encoding(training)
    answers, labels = study.answers.values, study.answers.labels
    if labels is None:
        goal = Target(
            study.target_name, None, float(answers[training].mean()), float(answers[training].std()) or 1.0
        )
        targets = ((answers - goal.mean) / goal.scale).astype(np.float32)
    else:
        goal = Target(study.target_name, labels)
        targets = np.nan_to_num(answers).astype(np.int64)

    def inputs(rows: np.ndarray) -> Any:
        return encoding.packing.rows(encoding.packing.pack(values, rows))

    network = _network(encoding.n_inputs, goal, len(training), options)
    train: dict[str, Any] = {"epochs": options.epochs or _epochs(len(training))}
    held_out = None
    if len(held):
        held_out = Encoded(inputs(held), answers=labelled(answers[held], labels) if labels else answers[held])
        # Patience as long as the run never cuts the cosine short, but brings the best epoch back.
        train |= {"validation": (held_out.inputs, targets[held]), "patience": train["epochs"]}
    return Plan(encoding, goal, network, inputs(training), targets[training], train, held_out, study.notes)


def _held_out_share(n_rows: int) -> float:
    return 0.0 if n_rows < 50 else min(0.1, 20_000 / n_rows)


def _epochs(n_rows: int) -> int:
    return EPOCHS


def _network(n_inputs: int, goal: Target, n_rows: int, options: Options) -> MLP:
    schedule = Cosine(warmup=0.05)
    optimizer: Adam | SGD
    if options.momentum is None:
        optimizer = Adam(options.learning_rate or LEARNING_RATE, weight_decay=WEIGHT_DECAY, schedule=schedule)
    else:
        optimizer = SGD(options.learning_rate or 0.01, momentum=options.momentum, schedule=schedule)
    return MLP(
        [
            n_inputs,
            *(HIDDEN if options.hidden is None else options.hidden),
            len(goal.labels) if goal.labels else 1,
        ],
        output="softmax" if goal.labels else "linear",
        optimizer=optimizer,
        batch_size=options.batch_size or BATCH,
        seed=options.seed,
    )
