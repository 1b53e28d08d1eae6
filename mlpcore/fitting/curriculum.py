"""What each epoch shows of a large set of handwriting: mostly the hard images, less distorted at the end.

The numbers were chosen on 15,000 digits held out of MNIST's training set. In short runs, drawing the hard
images more often saved a quarter of the errors, and fading the distortion an eighth.
"""

from __future__ import annotations

import numpy as np

from mlpcore.images.distortion import Distortion
from mlpcore.network.mlp import MLP
from mlpcore.network.optimizers import Adam, Cosine
from mlpcore.network.rows import Rows

_EASIEST, _HARDEST = 0.05, 0.6  # the limits of an image's weight, which is its chance of being misread
_HOPELESS = 0.95  # an image that is misread more often than this is likely to have the wrong label
_TRIALS = 3  # distortions of each image that measure that chance


class Curriculum:
    """The `augment` of `Rows` for one run. Each epoch, an image gives its place to one drawn from its class.

    The distortion falls by the share `fade` over the epochs, which are counted by their seeds.
    """

    def __init__(self, classes: np.ndarray, weights: np.ndarray, epochs: int, fade: float) -> None:
        self._members = [np.flatnonzero(classes == one) for one in np.unique(classes)]
        self._weights, self._epochs, self._fade = weights, epochs, fade
        self._seeds: list[int] = []
        self._drawn = np.empty(0, np.uint8)

    def __call__(self, rows: np.ndarray, indices: np.ndarray, seed: int, threads: int = 1) -> np.ndarray:
        if self._seeds[-1:] != [seed]:
            self._seeds.append(seed)
            self._drawn = rows[self._draw(np.random.default_rng(seed))]
        progress = min(self._seeds.index(seed) / self._epochs, 1)
        return Distortion().scaled(1 - self._fade * progress**2)(self._drawn, indices, seed, threads)

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        """Systematic resampling: each image is drawn as often as its weight asks, to within one."""
        drawn = np.empty(len(self._weights), np.intp)
        for members in self._members:
            ends = np.cumsum(self._weights[members], dtype=np.float64)
            places = (np.arange(len(members)) + rng.random()) * (ends[-1] / len(members))
            drawn[members] = members[np.searchsorted(ends[:-1], places)]
        return drawn


def weigh_by_difficulty(rows: Rows, classes: np.ndarray, seed: int, threads: int | None) -> np.ndarray:
    """Train a small network briefly on distorted `rows`, and see how often it misreads each."""
    scout = MLP(
        [rows.width, 128, int(classes.max()) + 1],
        output="softmax",
        optimizer=Adam(0.005, schedule=Cosine(warmup=0.05)),
        batch_size=128,
        label_smoothing=0.05,
        seed=seed,
    )
    scout.train(rows, classes, epochs=3, threads=threads, progress=False)
    every, misread = np.arange(len(classes)), np.ones(len(classes))
    for trial in range(_TRIALS):
        distorted = Rows(Distortion()(rows.values, every, seed + trial), scale=rows.scale)
        misread -= scout.predict(distorted, threads=threads)[every, classes] / _TRIALS
    return np.where(misread > _HOPELESS, _EASIEST, misread.clip(_EASIEST, _HARDEST))
