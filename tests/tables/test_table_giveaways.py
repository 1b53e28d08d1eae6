"""Inputs that give the target away, on generated tables."""

import numpy as np
import pytest

from mlpcore.tables.options import TableOptions
from mlpcore.tables.training_table import TrainingTable

RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.normal(size=(2, 3000))
Y = X + NOISE
CLASSES, RARE = np.digitize(Y, [-1, 1]), Y > 3.5


def named(columns, target):
    table = TrainingTable(columns | {"y": target}, "y", TableOptions())
    assert len(table.encoding(table.usable)[0].columns) == len(columns)
    return [note.split("'")[1] for note in table.notes if "gives 'y' away" in note]


@pytest.mark.parametrize(
    ("column", "target"),
    [
        (Y, Y),
        (np.round(7 - 3 * Y, 1), Y),
        (np.where(NOISE > 1, np.nan, np.exp(Y)), Y),
        (np.array(["b", "c", "a"])[CLASSES], CLASSES),
        (np.where(RARE, "fraud", "fine"), RARE),
        (np.where(RARE, X, np.nan), RARE),
        (np.where((CLASSES == 1) & (X < 0.5), X, np.nan), CLASSES),
    ],
)
def test_a_giveaway_is_named(column, target):
    assert named({"x": X, "leak": column}, target) == ["leak"]


@pytest.mark.parametrize(
    ("column", "target"),
    [
        (Y + 0.05 * X, Y),
        (X > 0, Y),
        (X > 2, RARE),
        (np.where(NOISE < 1, X, np.nan), RARE),
        (Y, CLASSES),
    ],
)
def test_a_good_input_is_not(column, target):
    assert named({"x": X, "good": column}, target) == []


def test_a_lone_input_is_not():
    assert named({"x": X}, X**3) == []
