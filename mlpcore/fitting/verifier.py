"""Trains a handwriting model's verifier, which knows a character from a wrong cut."""

from __future__ import annotations

import numpy as np

from mlpcore.images.distortion import Distortion
from mlpcore.images.handwriting.non_characters import generate_non_characters
from mlpcore.images.handwriting.pen import generate_digits
from mlpcore.network.mlp import MLP
from mlpcore.network.optimizers import Adam, Cosine
from mlpcore.network.rows import Rows

# Chosen on generated numbers of MNIST's training digits.
_FEWEST_CHARACTERS, _MOST_CHARACTERS = 1500, 20_000  # a smaller set is repeated, and a larger one sampled
_NON_CHARACTERS = 0.8  # for each character
_STYLED = 0.2
_EPOCHS = 10
_LEARNING_RATE = 0.004


def train_verifier(
    network: MLP, rows: Rows, classes: np.ndarray, *, styles: bool, seed: int, threads: int | None
) -> MLP:
    """Teach a copy of a trained network one more class, the last: not a character.

    The network itself is left alone, since that class cost it about 0.15% on single digits.
    """
    n_labels, order = network.sizes[-1], np.random.default_rng(seed).permutation(len(classes))
    chosen = np.resize(order, int(np.clip(len(order), _FEWEST_CHARACTERS, _MOST_CHARACTERS)))
    characters, classes = rows.values[chosen], classes[chosen]
    if styles:
        extra, digits = generate_digits(int(_STYLED * len(chosen)), seed + 1, rarer=True)
        characters, classes = np.vstack([characters, extra]), np.concatenate([classes, digits])
    others = generate_non_characters(characters, int(_NON_CHARACTERS * len(chosen)), seed)
    *hidden, last = network.layers
    assert last.bias is not None
    verifier = MLP.from_layers(
        [*hidden, (np.pad(last.weights, ((0, 0), (0, 1))), np.pad(last.bias, (0, 1)))],
        output="softmax",
        optimizer=Adam(_LEARNING_RATE, schedule=Cosine(warmup=0.05)),
        batch_size=128,
        label_smoothing=0.01,
        seed=seed,
    )
    both = Rows(np.vstack([characters, others]), scale=rows.scale, augment=Distortion())
    answers = np.concatenate([classes, np.full(len(others), n_labels)])
    verifier.train(both, answers, epochs=_EPOCHS, threads=threads, progress=False)
    return verifier
