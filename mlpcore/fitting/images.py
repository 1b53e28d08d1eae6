"""Recipes for images: the default, the classic network, and handwriting.

The numbers were chosen on images held out of MNIST's and Fashion-MNIST's training sets.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlpcore.base.splitting import held_at_random
from mlpcore.base.text import counted
from mlpcore.base.threads import most_threads
from mlpcore.fitting.options import Options
from mlpcore.fitting.plan import Plan
from mlpcore.images.distortion import Distortion
from mlpcore.images.encoding import ImageEncoding
from mlpcore.images.handwriting.normalising import normalise
from mlpcore.images.handwriting.pen import generate_digits, look_like_digits
from mlpcore.images.reading.sources import ImageSet, open_images
from mlpcore.model.target import Target
from mlpcore.network.mlp import MLP
from mlpcore.network.optimizers import SGD, Adam, Cosine
from mlpcore.network.rows import Rows

_MOST_HELD_OUT = 2000  # enough to tell accuracy to a few tenths of a percent
_FEWEST_TO_SPLIT = 10  # a class with fewer images needs them all


@dataclass(frozen=True)
class Defaults:
    """Hyperparameters for where the options say nothing."""

    hidden: tuple[int, ...]
    learning_rate: float
    batch_size: int
    epochs: int
    weight_decay: float = 0.0


def plan(source: Any, target: Any, options: Options) -> Plan:
    """Read the images, and choose a network and a run for them."""
    found = _open(source, target)
    assert found.labels is not None
    meaning, classes = Target.of_labels(found.labels)
    if options.handwriting:
        return _plan_handwriting(found, meaning, classes, options)
    encoding, rows = ImageEncoding.learn(found, classes, size=options.size, binary=options.classic)
    held = _held_out(classes, options)
    order = np.flatnonzero(~held)
    if options.classic:
        if (np.diff(classes) >= 0).all():  # it learns in the order given, and would forget all but the last
            np.random.default_rng(options.seed).shuffle(order)
        network = _classic_network(encoding.n_inputs, classes.max() + 1, options)
        epochs = min(10_000, max(1_200_000 // len(rows), 10))
        train = {"epochs": options.epochs or epochs, "target_loss": 0.001}
    else:
        defaults = _plain_defaults(len(rows), encoding.n_inputs)
        network = _network(encoding.n_inputs, classes.max() + 1, defaults, options)
        train = {"epochs": options.epochs or defaults.epochs}
    kept = Rows(rows[order], scale=encoding.scale)
    whole = Plan(encoding, meaning, network, kept, classes[order], train)
    return _with_held_out(whole, encoding, found, rows, classes, held)


def _plan_handwriting(found: ImageSet, meaning: Target, classes: np.ndarray, options: Options) -> Plan:
    if options.classic or options.size is not None:
        raise ValueError("handwriting has its own size and network: leave out the classic and size options")
    encoding, threads = ImageEncoding.for_handwriting(), most_threads(options.threads, math.inf)
    rows = normalise(found, threads).reshape(len(found), -1)
    written = rows.any(axis=1)
    if len(np.unique(classes[written])) < 2:
        raise ValueError(f"found writing in only {written.sum()} of the {len(rows)} images")
    notes = [] if written.all() else [_tell_blanks(found, np.flatnonzero(~written))]
    held = np.zeros(len(rows), bool)
    held[written] = _held_out(classes[written], options)
    kept, answers = rows[written & ~held], classes[written & ~held]
    remarks = []
    if list(map(str, meaning.labels or ())) == list("0123456789") and look_like_digits(kept, answers):
        extra, digits = generate_digits(min(len(kept) // 10, 1200), options.seed)
        kept, answers = np.vstack([kept, extra]), np.concatenate([answers, digits])
        remarks.append(
            f"Added {counted(len(extra), 'generated digit')} in European styles, such as a crossed 7"
        )
    defaults = _handwriting_defaults(len(kept))
    network = _network(encoding.n_inputs, classes.max() + 1, defaults, options)
    distorted = Rows(kept, scale=encoding.scale, augment=Distortion())
    whole = Plan(
        encoding, meaning, network, distorted, answers, {"epochs": options.epochs or defaults.epochs}
    )
    return _with_held_out(replace(whole, notes=notes, remarks=remarks), encoding, found, rows, classes, held)


def _plain_defaults(n_images: int, n_inputs: int) -> Defaults:
    batch_size = int(np.clip(n_images // 32, 4, 128))
    epochs = max(15, math.ceil(1500 * batch_size / n_images))
    return Defaults((512,), 0.003 * min(1, 784 / n_inputs), batch_size, epochs)


def _handwriting_defaults(n_images: int) -> Defaults:
    if n_images > 10_000:
        epochs = int(np.clip(6_000_000 // n_images, 20, 135))
        return Defaults((512, 256), 0.002, 256, epochs, weight_decay=0.03)
    epochs = int(np.clip(300_000 // n_images, 60, 1000))
    return Defaults((256, 128), 0.005, int(np.clip(n_images // 8, 4, 128)), epochs)


def _network(n_inputs: int, n_classes: int, defaults: Defaults, options: Options) -> MLP:
    schedule = Cosine(warmup=0.05)
    optimizer: SGD | Adam
    if options.momentum is None:
        rate = options.learning_rate or defaults.learning_rate
        optimizer = Adam(rate, weight_decay=defaults.weight_decay, schedule=schedule)
    else:
        rate = options.learning_rate or 2.5 * defaults.learning_rate * defaults.batch_size * (
            1 - options.momentum
        )
        optimizer = SGD(rate, momentum=options.momentum, schedule=schedule)
    return MLP(
        [n_inputs, *(defaults.hidden if options.hidden is None else options.hidden), int(n_classes)],
        output="softmax",
        optimizer=optimizer,
        batch_size=options.batch_size or defaults.batch_size,
        label_smoothing=0.05 if options.target_loss is None else 0,  # it puts a floor under the loss
        seed=options.seed,
    )


def _classic_network(n_inputs: int, n_classes: int, options: Options) -> MLP:
    if options.batch_size not in (None, 1):
        raise ValueError("the classic network learns from one image at a time: leave out the batch size")
    given: dict[str, Any] = {"teaching_step": options.learning_rate, "momentum": options.momentum}
    if options.hidden is not None:
        if len(set(options.hidden)) != 1:
            raise ValueError(f"the classic network's hidden layers are all one size, not {options.hidden}")
        given |= {"hidden_neurons": options.hidden[0], "hidden_layers": len(options.hidden)}
    given = {name: value for name, value in given.items() if value is not None}
    return MLP.classic(n_inputs, n_outputs=int(n_classes), seed=options.seed, **given)


def _open(source: Any, target: Any) -> ImageSet:
    if target is None:
        return open_images(source, labelled=True)
    if np.ndim(target) == 0:
        raise ValueError(f"images have no column {target!r}: their labels come with them, or as a list")
    labels, shape = np.asarray(target, dtype=object), None
    if getattr(source, "ndim", 0) == 2:  # flat rows, as MNIST often comes
        shape = (math.isqrt(source.shape[1]),) * 2
        if math.prod(shape) != source.shape[1]:
            raise ValueError(f"rows of {source.shape[1]} pixels are not square: give (n, height, width)")
    found = open_images(source, labelled=False, shape=shape)
    if labels.shape != (len(found),):
        raise ValueError(f"expected {len(found)} labels, one for each image, but got shape {labels.shape}")
    return replace(found, labels=labels)


def _held_out(classes: np.ndarray, options: Options) -> np.ndarray:
    """Mark the images to hold out. Unless the user gave a share, small classes keep all of theirs."""
    if options.validation is not None or options.classic:
        return held_at_random(len(classes), options.validation or 0.0, options.seed, classes)
    held = np.bincount(classes)[classes] >= _FEWEST_TO_SPLIT
    share = min(0.1, _MOST_HELD_OUT / len(classes))
    held[held] = held_at_random(int(held.sum()), share, options.seed, classes[held])
    return held


def _with_held_out(
    whole: Plan,
    encoding: ImageEncoding,
    found: ImageSet,
    rows: np.ndarray,
    classes: np.ndarray,
    held: np.ndarray,
) -> Plan:
    assert found.labels is not None
    if not held.any():
        return replace(whole, all_rows=encoding.wrap(rows, found.labels, found.names))
    names = [found.names[index] for index in np.flatnonzero(held).tolist()] if found.names else None
    held_out = encoding.wrap(rows[held], found.labels[held], names)
    validation = Rows(held_out.inputs, scale=encoding.scale), classes[held]
    return replace(whole, train=whole.train | {"validation": validation}, held_out=held_out)


def _tell_blanks(found: ImageSet, blanks: np.ndarray) -> str:
    return f"Left out {counted(len(blanks), 'blank image')}, such as {found.name(blanks[0])}"
