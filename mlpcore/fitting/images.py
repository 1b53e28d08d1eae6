"""Recipes for images: the default, the classic network, and handwriting.

The numbers were chosen on images held out of MNIST's and Fashion-MNIST's training sets.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.splitting import held_at_random
from mlpcore.base.text import counted
from mlpcore.base.threads import most_threads
from mlpcore.base.wording import option
from mlpcore.fitting.options import Options
from mlpcore.fitting.plan import Plan
from mlpcore.images.distortion import Distortion
from mlpcore.images.encoding import ImageEncoding
from mlpcore.images.handwriting.normalising import normalise
from mlpcore.images.handwriting.pen import generate_digits, look_like_digits
from mlpcore.images.reading.folders import type_labels
from mlpcore.images.reading.image_set import ImageSet, Stack, listed
from mlpcore.images.reading.loading import check_size
from mlpcore.images.reading.sources import ImageSource, open_images
from mlpcore.model.target import Target
from mlpcore.network.mlp import MLP
from mlpcore.network.optimizers import SGD, Adam, Cosine
from mlpcore.network.rows import Rows

_MOST_INPUTS = 512 * 512
_LARGEST_SCALED_BATCH = 128  # above it, plain SGD lost accuracy and then diverged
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


def plan(source: ImageSource, target: ArrayLike | None, options: Options) -> Plan:
    """Read the images, and choose a network and a run for them."""
    found = _open(source, target)
    if options.handwriting:
        return _plan_handwriting(found, options)
    stack = found.stack(None if options.size is None else check_size(options.size), most_pixels=_MOST_INPUTS)
    meaning, classes, notes = _name_classes(stack)
    encoding, rows = ImageEncoding.learn(stack, found.ink, classes, binary=options.classic)
    held = _held_out(classes, options)
    order = np.flatnonzero(~held)
    if options.classic:
        if (np.diff(classes) >= 0).all():  # it never shuffles, and would forget all but the last class
            np.random.default_rng(options.seed).shuffle(order)
        network = _classic_network(encoding.n_inputs, classes.max() + 1, options)
        epochs = min(10_000, max(1_200_000 // len(rows), 10))
        train = {"epochs": options.epochs or epochs, "target_loss": 0.001}
    else:
        defaults = _plain_defaults(len(rows), encoding.n_inputs)
        network = _network(encoding.n_inputs, classes.max() + 1, defaults, options)
        train = {"epochs": options.epochs or defaults.epochs}
    kept = Rows(rows[order], scale=encoding.scale)
    whole = Plan(encoding, meaning, network, kept, classes[order], train, notes=notes)
    return _with_held_out(whole, encoding, stack, rows, classes, held)


def _plan_handwriting(found: ImageSet, options: Options) -> Plan:
    if options.classic or options.size is not None:
        other = option("classic", True) if options.classic else option("size")
        raise ValueError(f"{option('handwriting', True)} has its own size and network: leave out {other}")
    stack = _without_blanks(normalise(found, most_threads(options.threads, math.inf)))
    encoding, rows = ImageEncoding.for_handwriting(stack.levels), stack.pixels.reshape(len(stack.pixels), -1)
    meaning, classes, notes = _name_classes(stack)
    held, remarks = _held_out(classes, options), []
    kept, answers = rows[~held], classes[~held]
    if list(map(str, meaning.labels or ())) == list("0123456789") and look_like_digits(kept, answers):
        extra, digits = generate_digits(min(len(kept) // 10, 1200), options.seed)
        kept, answers = np.vstack([kept, extra]), np.concatenate([answers, digits])
        remarks.append(
            f"Added {counted(len(extra), 'generated digit')} in European styles, such as a crossed 7"
        )
    defaults = _handwriting_defaults(len(kept))
    network = _network(encoding.n_inputs, classes.max() + 1, defaults, options)
    distorted = Rows(kept, scale=encoding.scale, augment=Distortion())
    train = {"epochs": options.epochs or defaults.epochs}
    whole = Plan(encoding, meaning, network, distorted, answers, train, notes=notes, remarks=remarks)
    return _with_held_out(whole, encoding, stack, rows, classes, held)


def _without_blanks(stack: Stack) -> Stack:
    """Leave out the images with no writing, and so any class that has only those."""
    assert stack.labels is not None
    written = stack.pixels.max(axis=(1, 2)) > 0
    if written.all():
        return stack
    remaining = set(stack.labels[written].tolist())
    if len(remaining) < 2:
        raise ValueError(f"found writing in only {written.sum()} of the {len(written)} images")
    blanks = [stack.name(index) for index in np.flatnonzero(~written).tolist()]
    notes = [*stack.notes, f"Left out {counted(len(blanks), 'blank image')}: {listed(blanks)}"]
    if lost := sorted(map(str, set(stack.labels.tolist()) - remaining)):
        notes.append(f"Left out {counted(len(lost), 'label')} with only blank images: {listed(lost)}")
    names = stack.names and list(compress(stack.names, written))
    return Stack(stack.pixels[written], names, stack.labels[written], stack.levels, notes)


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
    schedule, batch_size = Cosine(warmup=0.05), options.batch_size or defaults.batch_size
    optimizer: SGD | Adam
    if options.momentum is None:
        rate = options.learning_rate or defaults.learning_rate
        optimizer = Adam(rate, weight_decay=defaults.weight_decay, schedule=schedule)
    else:
        # The linear scaling rule: SGD's rate grows with the batch, until the steps become unstable.
        largest = max(_LARGEST_SCALED_BATCH, defaults.batch_size)
        linear = 2.5 * defaults.learning_rate * min(batch_size, largest)
        rate = options.learning_rate or linear * (1 - options.momentum)
        optimizer = SGD(rate, momentum=options.momentum, schedule=schedule)
    return MLP(
        [n_inputs, *(defaults.hidden if options.hidden is None else options.hidden), int(n_classes)],
        output="softmax",
        optimizer=optimizer,
        batch_size=batch_size,
        label_smoothing=0.05 if options.target_loss is None else 0,  # smoothing puts a floor under the loss
        seed=options.seed,
    )


def _classic_network(n_inputs: int, n_classes: int, options: Options) -> MLP:
    if options.batch_size not in (None, 1):
        raise ValueError(
            f"the classic network learns from one image at a time: leave out {option('batch_size')}"
        )
    given: dict[str, Any] = {"teaching_step": options.learning_rate, "momentum": options.momentum}
    if options.hidden is not None:
        if len(set(options.hidden)) != 1:
            raise ValueError(f"the classic network's hidden layers are all one size, not {options.hidden}")
        given |= {"hidden_neurons": options.hidden[0], "hidden_layers": len(options.hidden)}
    given = {name: value for name, value in given.items() if value is not None}
    return MLP.classic(n_inputs, n_outputs=int(n_classes), seed=options.seed, **given)


def _open(source: ImageSource, target: ArrayLike | None) -> ImageSet:
    if target is None:
        found = open_images(source, labelled=True)
        assert found.labels is not None
        return replace(found, labels=type_labels(found.labels))
    if np.ndim(target) == 0:
        raise ValueError(f"images have no column {target!r}: their labels come with them, or as a list")
    labels, shape = np.asarray(target, dtype=object), None
    if getattr(source, "ndim", 0) == 2:  # flat rows, as MNIST often comes
        n_pixels = np.asarray(source).shape[1]
        shape = (math.isqrt(n_pixels),) * 2
        if math.prod(shape) != n_pixels:
            raise ValueError(f"rows of {n_pixels} pixels are not square: give (n, height, width)")
    found = open_images(source, labelled=False, shape=shape)
    if labels.shape != (len(found.items),) and labels.shape != (n_images := sum(found.pages()),):
        raise ValueError(f"expected {n_images} labels, one for each image, but got shape {labels.shape}")
    return replace(found, labels=labels)


def _name_classes(stack: Stack) -> tuple[Target, np.ndarray, list[str]]:
    """The target, each image's class, and the stack's notes with one for each spelling that was merged."""
    assert stack.labels is not None
    meaning, classes = Target.of_labels(stack.labels)
    assert meaning.labels is not None
    notes = list(stack.notes)
    for given, index in dict(zip(stack.labels.tolist(), classes.tolist(), strict=True)).items():
        if isinstance(given, str) and given.strip() != meaning.labels[index]:
            notes.append(f"Read the label {given!r} as {meaning.labels[index]!r}")
    return meaning, classes, notes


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
    stack: Stack,
    rows: np.ndarray,
    classes: np.ndarray,
    held: np.ndarray,
) -> Plan:
    assert stack.labels is not None
    if not held.any():
        return replace(whole, all_rows=encoding.wrap(rows, stack.labels, stack.names))
    names = stack.names and list(compress(stack.names, held))
    held_out = encoding.wrap(rows[held], stack.labels[held], names)
    validation = Rows(held_out.inputs, scale=encoding.scale), classes[held]
    split = f"{held.sum():,} of {len(held):,} images were held out at random, class by class."
    return replace(whole, train=whole.train | {"validation": validation}, held_out=held_out, split=split)
