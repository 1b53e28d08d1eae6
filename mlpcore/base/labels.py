"""What a label is: which answers are one class, and which class a new answer belongs to.

A label keeps the type and spelling that the user gave it. Only the blanks around text go.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.patterns import lazy_pattern

Label = str | int | float | bool

UNKNOWN = -1  # the index of an answer that is none of the labels, and of a blank row's prediction
MISSING = -2  # the index of an answer that is None, NaN or empty

_TRUTH_WORDS = {"yes": True, "true": True, "no": False, "false": False}
_TRUTH_LETTERS = {"y": True, "t": True, "n": False, "f": False}
_NUMERAL = lazy_pattern(r"[-+]?[0-9]{1,40}(\.[0-9]*)?")


def as_label(answer: object) -> Label | None:
    """An answer as a plain Python value, or None if there is none."""
    if isinstance(answer, np.number | np.bool_):
        answer = answer.item()
    if isinstance(answer, str):
        return str(answer).strip() or None
    if isinstance(answer, int | float):
        return None if isinstance(answer, float) and math.isnan(answer) else answer
    return None if str(answer) in ("None", "<NA>", "NaT") else str(answer)


def classes_of(counts: Mapping[Label, int]) -> dict[Label, Label]:
    """The class of each distinct answer: itself, except that yes, Yes and YES join the commonest of them.

    That needs both a yes and a no among the answers. Otherwise No may be nobelium, and NO nitric oxide.
    """
    if not {False, True} <= {_truth(answer) for answer in counts if _identity(answer) != answer}:
        return {answer: answer for answer in counts}
    commonest: dict[Hashable, Label] = {}
    for answer in sorted(counts, key=counts.__getitem__, reverse=True):
        commonest.setdefault(_identity(answer), answer)
    return {answer: commonest[_identity(answer)] for answer in counts}


def in_order(labels: Iterable[Label]) -> tuple[Label, ...]:
    """No before yes; otherwise numbers by value, and then text by the alphabet."""
    distinct = set(labels)
    if is_yes_or_no(distinct):
        return tuple(sorted(distinct, key=lambda label: bool(_truth(label))))

    def rank(label: Label) -> tuple[bool, Decimal, str, str]:
        number = _number(label)
        return number is None, number or Decimal(0), str(label).casefold(), str(label)

    return tuple(sorted(distinct, key=rank))


def is_yes_or_no(labels: Iterable[Label]) -> bool:
    """Whether these are one way to say yes and one to say no, such as Y and N, or 1 and 0."""
    truths = list(map(_truth, labels))
    return len(truths) == 2 and set(truths) == {False, True}


def conventional_positive(labels: Sequence[Label]) -> int | None:
    """Of two labels, the index of the yes or of the larger number. None for two names."""
    if is_yes_or_no(labels) or None not in map(_number, labels):
        return labels.index(in_order(labels)[1])
    return None


def label_indices(answers: ArrayLike, labels: Sequence[Label]) -> np.ndarray:
    """Each answer's index among the labels, or UNKNOWN or MISSING.

    Another program may have respelt a label: 007 as 7, yes as True, or Paris as PARIS. Such an answer
    matches if it resembles only one label, and no other answer has that label's own spelling.
    """
    values = np.asarray(answers, dtype=object)
    if values.ndim != 1:
        raise ValueError(f"expected one answer for each row, got an array of shape {values.shape}")
    distinct = {value: as_label(value) for value in set(values)}
    exact = {_identity(str(label)): index for index, label in enumerate(labels)}
    exact |= {label: index for index, label in enumerate(labels)}
    indices = {
        value: MISSING if answer is None else exact.get(answer, exact.get(_identity(str(answer)), UNKNOWN))
        for value, answer in distinct.items()
    }
    spelt_as_text = {index for value, index in indices.items() if isinstance(value, str)}
    likeness = _truth if is_yes_or_no(labels) else _likeness
    alike = Counter(map(likeness, labels))
    respelt = {
        likeness(label): index
        for index, label in enumerate(labels)
        if alike[likeness(label)] == 1 and index not in spelt_as_text
    }
    for value, answer in distinct.items():
        if answer is not None and indices[value] == UNKNOWN:
            indices[value] = respelt.get(likeness(answer), UNKNOWN)
    return np.fromiter(map(indices.__getitem__, values), np.int64, len(values))


def _identity(label: Label) -> Hashable:
    """What the spellings of one class share."""
    if isinstance(label, str) and label.casefold() in _TRUTH_WORDS:
        return (label.casefold(),)
    return label


def _likeness(label: Label) -> Hashable:
    if (number := _number(label)) is not None:
        return number
    text = str(label).removesuffix(".")
    return text.casefold() if len(text) > 2 else text  # Co is cobalt, and CO is not


def _number(label: Label) -> Decimal | None:
    """The exact value of a number, or of text that spells one."""
    if isinstance(label, str):
        return Decimal(label) if _NUMERAL.fullmatch(label) else None
    return Decimal(label if isinstance(label, int) else repr(label))


def _truth(label: Label) -> bool | None:
    if (number := _number(label)) is not None:
        return bool(number) if number in (0, 1) else None
    word = str(label).casefold().removesuffix(".")
    return _TRUTH_WORDS.get(word, _TRUTH_LETTERS.get(word))
