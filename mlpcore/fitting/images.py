"""Recipes for images: the default, the classic network, and handwriting."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.splitting import held_at_random
from mlpcore.base.text import counted
from mlpcore.base.threads import most_threads
from mlpcore.base.wording import option
from mlpcore.extras import require
from mlpcore.fitting.curriculum import Curriculum, weigh_by_difficulty
from mlpcore.fitting.image_networks import (
    classic_network,
    handwriting_defaults,
    plain_defaults,
    softmax_network,
    start_as_stroke_detectors,
)
from mlpcore.fitting.options import Options
from mlpcore.fitting.plan import Plan
from mlpcore.fitting.verifier import train_verifier
from mlpcore.images.distortion import Distortion
from mlpcore.images.encoding import ImageEncoding
from mlpcore.images.formats import is_pixel_table
from mlpcore.images.handwriting.normalising import normalise_array
from mlpcore.images.handwriting.pen import draw_digits, generate_digits, look_like_digits
from mlpcore.images.pages.sets import normalise_examples
from mlpcore.images.reading.folders import type_labels
from mlpcore.images.reading.image_set import ImageSet, Stack, listed
from mlpcore.images.reading.loading import check_size
from mlpcore.images.reading.sources import ImageSource, open_images
from mlpcore.model.target import Target
from mlpcore.network.rows import Rows

_MOST_INPUTS = 512 * 512
_MOST_STYLED = 1200
_MOST_HELD_OUT = 2000  # enough to tell accuracy to a few tenths of a percent
_FEWEST_TO_SPLIT = 10  # a class with fewer images needs them all


def plan(source: ImageSource, target: ArrayLike | None, options: Options) -> Plan:
    """Read the images, and choose a network and a run for them."""
    found = _open(source, target, options)
    if options.handwriting:
        # A table's rows may need the size to become pictures.
        planned = _plan_handwriting(found, replace(options, size=None) if is_pixel_table(source) else options)
    else:
        planned = _plan_plain(found, options)
    if is_pixel_table(source) and isinstance(target, str | int):  # evaluate looks for that column
        assert isinstance(planned.target, Target)
        return replace(planned, target=replace(planned.target, name=str(target)))
    return planned


def _plan_plain(found: ImageSet, options: Options) -> Plan:
    stack = found.stack(None if options.size is None else check_size(options.size), most_pixels=_MOST_INPUTS)
    meaning, classes, notes = _name_classes(stack)
    encoding, rows = ImageEncoding.learn(stack, found.ink, classes, binary=options.classic)
    held = _held_out(classes, options)
    order = np.flatnonzero(~held)
    kept, answers = rows[order], classes[order]
    remarks: list[str] = []
    if options.classic:
        if options.effort is not None:
            raise ValueError(f"the classic network has one way to train: leave out {option('effort')}")
        if (np.diff(classes) >= 0).all():  # it never shuffles, and would forget all but the last class
            np.random.default_rng(options.seed).shuffle(order)
            kept, answers = rows[order], classes[order]
        network = classic_network(encoding.n_inputs, classes.max() + 1, options)
        epochs = min(10_000, max(1_200_000 // len(rows), 10))
        train = {"epochs": options.epochs or epochs, "target_loss": 0.001}
    else:
        if (framing := encoding.framing) is not None:
            images = kept.reshape(-1, *encoding.size[::-1])
            if _wants_styles(meaning, images, answers, options, normalised=False):
                drawings, digits = draw_digits(min(len(kept) // 10, _MOST_STYLED), options.seed, rarer=True)
                extra = np.array([framing.place(ink, encoding.size).ravel() for ink in drawings])
                kept, answers, remarks = _with_styles(kept, answers, extra, digits)
        defaults = plain_defaults(len(rows), encoding.n_inputs, options.effort)
        network = softmax_network(encoding.n_inputs, classes.max() + 1, defaults, options)
        train = {"epochs": options.epochs or defaults.epochs}
    whole = Plan(
        encoding,
        meaning,
        network,
        Rows(kept, scale=encoding.scale),
        answers,
        train,
        notes=notes,
        remarks=remarks,
    )
    return _with_held_out(whole, encoding, stack, rows, classes, held)


def _plan_handwriting(found: ImageSet, options: Options) -> Plan:
    if options.classic or options.size is not None:
        other = option("classic", True) if options.classic else option("size")
        raise ValueError(f"{option('handwriting', True)} has its own size and network: leave out {other}")
    stack = _without_blanks(normalise_examples(found, most_threads(options.threads, math.inf)))
    encoding, rows = ImageEncoding.for_handwriting(stack.levels), stack.pixels.reshape(len(stack.pixels), -1)
    meaning, classes, notes = _name_classes(stack)
    held = _held_out(classes, options)
    kept, answers = rows[~held], classes[~held]
    remarks: list[str] = []
    if styles := _wants_styles(meaning, kept, answers, options, normalised=True):
        extra = generate_digits(min(len(kept) // 10, _MOST_STYLED), options.seed)
        kept, answers, remarks = _with_styles(kept, answers, *extra)
    defaults = handwriting_defaults(len(kept), options.effort)
    network = softmax_network(encoding.n_inputs, classes.max() + 1, defaults, options)
    start_as_stroke_detectors(network, options.seed)
    distorted = Rows(kept, scale=encoding.scale, augment=Distortion())
    train = {"epochs": options.epochs or defaults.epochs}
    if defaults.fade is not None and options.target_loss is None:  # that is a loss over all images alike
        weights = weigh_by_difficulty(distorted, answers, options.seed, options.threads)
        curriculum = Curriculum(answers, weights, train["epochs"], defaults.fade)
        distorted = Rows(kept, scale=encoding.scale, augment=curriculum)
    verify = partial(
        train_verifier,
        rows=distorted,
        classes=answers,
        styles=styles,
        seed=options.seed,
        threads=options.threads,
    )
    whole = Plan(
        encoding, meaning, network, distorted, answers, train, notes=notes, remarks=remarks, verify=verify
    )
    return _with_held_out(whole, encoding, stack, rows, classes, held)


def _wants_styles(
    meaning: Target, images: np.ndarray, classes: np.ndarray, options: Options, *, normalised: bool
) -> bool:
    """Whether to add generated digits: the classes must be the digits, by name and by sight."""
    if options.no_european_styles or list(map(str, meaning.labels or ())) != list("0123456789"):
        return False
    sample = np.concatenate([np.flatnonzero(classes == digit)[:100] for digit in range(10)])
    rows = images[sample] if normalised else normalise_array(images[sample]).reshape(len(sample), -1)
    return look_like_digits(rows, classes[sample])


def _with_styles(
    rows: np.ndarray, classes: np.ndarray, extra: np.ndarray, digits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    remark = f"Added {counted(len(extra), 'generated digit')} in European styles, such as a crossed 7"
    return np.vstack([rows, extra]), np.concatenate([classes, digits]), [remark]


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


def _open(source: ImageSource, target: ArrayLike | None, options: Options) -> ImageSet:
    if is_pixel_table(source):
        size = None if options.size is None else check_size(options.size)
        has_column = target is None or np.ndim(target) == 0
        tables = require("mlpcore.model.pixel_tables", extra="tables")
        label = target if has_column and target is not None else "label"
        source = tables.open_pixel_table(source, label, size, labelled=has_column)
        target = None if has_column else target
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
