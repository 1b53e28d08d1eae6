"""The one recipe for tables, scaled to their size.

Its constants were chosen on validation rows of public and generated tables, of 40 to 80,000 rows.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mlpcore.base.encoded import Encoded
from mlpcore.fitting.blending import best_blend
from mlpcore.fitting.options import Options
from mlpcore.fitting.plan import Plan
from mlpcore.model.target import Target
from mlpcore.network.mlp import MLP
from mlpcore.network.optimizers import SGD, Adam, Cosine
from mlpcore.tables.answers import Answers, labelled
from mlpcore.tables.training_table import TrainingTable

HIDDEN = (128, 128)
LEARNING_RATE = 0.008
BETA2 = 0.98
TOTAL_DECAY = 2.5  # weight decay times learning rate times steps
SMOOTHING = 0.02  # only for many classes: it would drown the small probability of a rare event
SCHEDULE = Cosine(warmup=0.05)
SMALL_TABLE = 3000  # rows; above it, dropout and L1 fade
BLENDED_ROWS = 8000  # up to here a second network costs about a second
BLEND_JUDGES = 10  # the fewest held-out rows that can choose a blend
FREE_EPOCHS = 100
MANY_CLASSES = 10


def plan(source: Any, target: Any, options: Options) -> Plan:
    """Read the table, fit its encoding on the training rows, and choose the network and its training."""
    table = TrainingTable(source, target, options)
    share = _held_out_share(len(table.usable)) if options.validation is None else options.validation
    training, held = table.split(share, options.seed)
    encoding, inputs, values = table.encoding(training)
    meaning, targets = _targets(table.target_names[0], table.answers[0], training)

    def encoded(rows: np.ndarray) -> Encoded:
        answers, own = table.answers[0].values[rows], values[np.searchsorted(table.usable, rows)]
        answers = labelled(answers, meaning.labels) if meaning.labels else answers
        return Encoded(inputs.rows(own), answers=answers, expand=partial(inputs.expand, own))

    epochs = options.epochs or _epochs(len(training), meaning)
    train: dict[str, Any] = {"epochs": epochs}
    training_rows, held_out = encoded(training), encoded(held) if len(held) else None
    if held_out is not None:
        # Patience as long as the run never cuts the cosine short, but brings the best epoch back.
        train |= {"validation": (held_out.rows, targets[held]), "patience": epochs}
    made = Plan(
        encoding,
        meaning,
        _network(encoding.n_inputs, meaning, len(training), epochs, options),
        training_rows.rows,
        targets[training],
        train,
        held_out,
        split=f"{len(held):,} of {len(table.usable):,} rows were held out, and also chose the best epoch.",
        all_rows=training_rows if held_out is None else None,
        notes=table.notes,
    )
    own_choices = (
        options.hidden,
        options.epochs,
        options.learning_rate,
        options.momentum,
        options.target_loss,
    )
    if (
        len(held) >= BLEND_JUDGES
        and len(training) <= BLENDED_ROWS
        and all(own is None for own in own_choices)
    ):
        return replace(made, finish=partial(_blend_with_free_network, made, options))
    return made


def _blend_with_free_network(plan: Plan, options: Options) -> MLP:
    """Regularisation blurs fine detail, so blend in a lightly regularised network."""
    n_inputs, *_, n_outputs = plan.network.sizes
    free = MLP(
        [n_inputs, 256, 256, n_outputs],
        output=plan.network.output,
        optimizer=_adam(LEARNING_RATE, steps=FREE_EPOCHS * len(plan.targets) / 128),
        batch_size=128,
        dropout=0.1,
        label_smoothing=0.1 if plan.target.labels else 0,  # or its certainty would outvote the other
        seed=options.seed + 1,
    )
    free.train(plan.rows, plan.targets, epochs=FREE_EPOCHS, threads=options.threads, progress=False)
    return best_blend(plan.network, free, *plan.train["validation"])


def _adam(rate: float, steps: float) -> Adam:
    return Adam(rate, beta2=BETA2, weight_decay=TOTAL_DECAY / (rate * max(steps, 500)), schedule=SCHEDULE)


def _targets(name: str, answers: Answers, training: np.ndarray) -> tuple[Target, np.ndarray]:
    """What the outputs mean, and what they should be in each row."""
    if answers.labels:
        classes = np.nan_to_num(answers.values).astype(np.int64)
        return Target.of_classes(name, answers.labels, classes[training]), classes
    target = Target.of_values(name, answers.values, training)
    return target, target.standardised(answers.values)


def _held_out_share(n_rows: int) -> float:
    return 0.0 if n_rows < 50 else min(0.1, 20_000 / n_rows)


def _epochs(n_rows: int, meaning: Target) -> int:
    """120 for 500 rows, 40 for 15,000 and 10 for a million; half as many again for many classes."""
    epochs = min(max(40 * (15_000 / n_rows) ** (1 / 3), 5), 120)
    return round(epochs * (1.5 if len(meaning.labels or ()) >= MANY_CLASSES else 1))


def _network(n_inputs: int, meaning: Target, n_rows: int, epochs: int, options: Options) -> MLP:
    batch_size = options.batch_size or min(max(2 ** round(math.log2(n_rows) / 2), 8), 512)
    optimizer: Adam | SGD
    if options.momentum is None:
        optimizer = _adam(options.learning_rate or LEARNING_RATE, steps=epochs * n_rows / batch_size)
    else:
        optimizer = SGD(options.learning_rate or 0.01, momentum=options.momentum, schedule=SCHEDULE)
    n_outputs = len(meaning.labels) if meaning.labels else 1
    scarcity = (SMALL_TABLE / n_rows) ** 1.5
    return MLP(
        [n_inputs, *(HIDDEN if options.hidden is None else options.hidden), n_outputs],
        output="softmax" if meaning.labels else "linear",
        optimizer=optimizer,
        batch_size=batch_size,
        l1=min(1e-4 * scarcity, 1e-3),
        dropout=round(min(0.3 * scarcity, 0.2), 2),
        label_smoothing=SMOOTHING if n_outputs >= MANY_CLASSES else 0,
        seed=options.seed,
    )
