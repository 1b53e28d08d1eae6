"""What the epochs show of a large set of handwriting."""

import numpy as np

from mlpcore import Rows, fit
from mlpcore.fitting.curriculum import Curriculum, weigh_by_difficulty
from mlpcore.images import load_digits
from mlpcore.images.distortion import Distortion

DIGITS, LABELS = load_digits()
ROWS = DIGITS.reshape(len(DIGITS), -1)


def test_images_are_drawn_from_their_own_class_as_often_as_they_weigh():
    levels = np.array([60, 100, 140, 180, 220, 250], np.uint8)
    rows, every = np.repeat(levels[:, None], 784, axis=1), np.arange(6)
    curriculum = Curriculum(every % 2, np.array([1, 1, 2, 1, 0, 1.0]), epochs=10, fade=0)
    middles = Distortion()(rows, every, 0)[:, 14 * 28 + 14].tolist()
    for seed in range(5):
        drawn = [middles.index(level) for level in curriculum(rows, every, seed)[:, 14 * 28 + 14]]
        assert drawn == [0, 1, 2, 3, 2, 5]


def test_the_distortion_fades_by_the_epoch_however_an_epoch_is_split():
    curriculum, every = Curriculum(LABELS, np.ones(len(LABELS)), epochs=4, fade=0.8), np.arange(0, 5000, 50)
    for seed, strength in ((7, 1), (3, 0.95), (9, 0.8), (1, 0.55)):
        parts = [curriculum(ROWS, part, seed) for part in np.array_split(every, 3)]
        assert np.array_equal(np.vstack(parts), Distortion().scaled(strength)(ROWS, every, seed))


def test_a_hard_image_weighs_more_than_an_easy_one_or_a_wrong_label():
    rows, labels = ROWS.copy(), LABELS.copy()
    zeros, ones = np.flatnonzero(labels == 0), np.flatnonzero(labels == 1)
    rows[zeros[:20], 392:] = 0
    labels[ones[:10]] = 0
    weights = weigh_by_difficulty(Rows(rows, scale=1 / 255, augment=Distortion()), labels, 0, 1)
    assert np.median(weights[zeros[:20]]) > 3 * np.median(weights[zeros[20:]])
    assert np.median(weights[ones[:10]]) == weights.min()


def test_a_large_set_trains_alike_on_any_threads():
    images, labels = np.tile(DIGITS[::2], (5, 1, 1)), np.tile(LABELS[::2], 5)
    options = {
        "handwriting": True,
        "hidden": 32,
        "epochs": 2,
        "callback": lambda net, history: len(history.loss) == 2,
    }
    one, two = (fit(images, labels, threads=threads, **options) for threads in (1, 2))
    assert np.array_equal(one.network.weights, two.network.weights)
    assert one.held_out.metrics["accuracy"] > 0.75
