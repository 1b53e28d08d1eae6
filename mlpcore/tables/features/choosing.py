"""Choose each column's features from the training rows.

A model saves the features, so their numbers are blurred and their levels are values that repeat.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mlpcore.tables.cells.categories import OTHER, recode
from mlpcore.tables.cells.recognise import ParsedColumn, is_whole
from mlpcore.tables.cells.times import DAY
from mlpcore.tables.features.blurring import blurred_ends, blurred_quantiles, blurred_scale
from mlpcore.tables.features.columns import ColumnEncoding
from mlpcore.tables.features.definitions import (
    Cycle,
    Feature,
    Knots,
    Missing,
    OneHot,
    Quantile,
    Standardised,
    coarsened,
)
from mlpcore.tables.features.surprises import Expectations
from mlpcore.tables.features.words import choose_words

YEAR = 365.2425 * DAY
MAX_CATEGORY_INPUTS = 300_000  # over all columns; past these budgets the rarest values are pooled
MAX_INTEGER_INPUTS = 768
MAX_INTEGER_LEVELS = 500  # an integer column with more different values is only a number
INTEGER_HEIGHT = 0.2  # small inputs are learned slowly, so these refine the number rather than memorise it
INTEGER_COUNT = 10  # rarer integers are pooled
KNOTS = 48  # for 10,000 rows; they grow with the square root of the rows
MAX_KNOTS = 128
MAX_KNOT_COLUMNS = 150  # more numbers than this are pixels, spectra or embeddings, where none bends by itself
# In standard deviations. A tighter limit distorts a smooth function, and flattens the largest amounts.
SOFT_LIMIT = 20.0
# In standard deviations past the range of training. A trend goes on so far, and no cell counts as farther.
REACH = 1.0
_WILD_WIDTHS = 3  # of the middle 99% of the cells. Even a log-normal tail has next to none farther out.
_N_QUANTILES = 64
_SAMPLE_ROWS = 100_000  # enough for quantiles


@dataclass
class _Levels:
    """The values that could each have an input, the commonest first."""

    values: np.ndarray
    essential: bool  # the column has no other features
    height: float = 1.0
    step: float = 0.0
    period: float = 0.0


@dataclass
class _Draft:
    features: list[Feature] = field(default_factory=list)
    levels: list[_Levels] = field(default_factory=list)


def choose_features(
    names: Sequence[str], columns: Sequence[ParsedColumn], training: np.ndarray
) -> list[tuple[ColumnEncoding, np.ndarray] | None]:
    """Each column's encoding and its values for all rows, or None if training shows it nothing to learn."""
    n_measures = max(sum(found.kind not in ("category", "boolean", "text") for found in columns), 1)
    n_knots = min(max(int(KNOTS * (len(training) / 10_000) ** 0.5), 4), MAX_KNOTS) * (
        n_measures <= MAX_KNOT_COLUMNS
    )
    drafts = [_draft(found, found.values[training], n_knots) for found in columns]
    levels = [own for draft in drafts for own in draft.levels]
    _share([own for own in levels if own.essential], MAX_CATEGORY_INPUTS, at_least=4)
    _share([own for own in levels if not own.essential], MAX_INTEGER_INPUTS, at_least=0)
    return [_finish(*parts, training) for parts in zip(names, columns, drafts, strict=True)]


def _draft(parsed: ParsedColumn, values: np.ndarray, n_knots: int) -> _Draft:
    kind, filled = parsed.kind, values[~np.isnan(values)]
    draft = _Draft([Missing()] if 1 < len(filled) < len(values) else [])
    if len(filled) < 2 or (filled.min() == filled.max() and not draft.features):
        return draft
    if parsed.words:
        words = choose_words(parsed.words, filled)
        return _Draft([*draft.features, words] if words else [])
    if kind in ("category", "boolean"):
        least = 1 if kind == "boolean" and len(values) < 200 else 2
        draft.levels.append(_Levels(_frequent(filled, least), essential=True))
        return draft
    span = filled.max() - filled.min()
    if span > 0:
        draft.features += _scales(filled, n_knots)
    if (
        kind == "number"
        and is_whole(filled)
        and 2 < len(np.unique(filled[:_SAMPLE_ROWS])) <= MAX_INTEGER_LEVELS
    ):
        draft.levels.append(_Levels(_frequent(filled, INTEGER_COUNT), False, INTEGER_HEIGHT))
    if kind == "address":
        for step in (1.0, 2.0**8, 2.0**16, 2.0**24):  # the host, and its /24, /16 and /8 networks
            draft.levels.append(_Levels(_frequent(coarsened(filled, step, 0), 10), False, step=step))
    if kind in ("date", "time") and np.ptp(filled % DAY) > 0 and (kind == "time" or span >= DAY):
        draft.features += [Cycle(DAY), Cycle(DAY / 2)]
    if kind == "date" and span >= 14 * DAY:
        draft.levels.append(_Levels(_frequent(coarsened(filled, DAY, 7), 5), False, step=DAY, period=7))
    if kind == "date" and span >= 0.9 * YEAR:
        draft.features.append(Cycle(YEAR))
    return draft


def _scales(filled: np.ndarray, n_knots: int) -> list[Feature]:
    """A number standardised, as a quantile, and between knots, where a network can bend sharply."""
    ordered = np.sort(filled[:: len(filled) // _SAMPLE_ROWS + 1])
    features: list[Feature] = [_standardised(filled, ordered)]
    n_steps = len(np.unique(ordered[np.linspace(0, len(ordered) - 1, _N_QUANTILES + 1).round().astype(int)]))
    if n_steps > 2:
        features.append(_quantile(ordered))
    if n_knots and len(knots := blurred_quantiles(ordered, n_knots)) > 2:
        features.append(Knots(tuple(knots.tolist())))
    return features


def _standardised(filled: np.ndarray, ordered: np.ndarray) -> Standardised:
    """A few wild cells must neither squeeze all the others together, nor widen the range that counts."""
    low, high = ordered[len(ordered) // 200], ordered[-1 - len(ordered) // 200]
    usual, tame = filled, ordered
    if width := high - low:
        usual = np.clip(ordered, low - width, high + width)
        tame = ordered[(ordered >= low - _WILD_WIDTHS * width) & (ordered <= high + _WILD_WIDTHS * width)]
    center, spread = blurred_scale(usual)
    ends = blurred_ends((tame - center) / spread, REACH)
    return Standardised(center, spread, SOFT_LIMIT, *ends)


def _quantile(ordered: np.ndarray) -> Quantile:
    """The share of the values below each knot, scaled to a variance of 1."""
    knots = blurred_quantiles(ordered, _N_QUANTILES)
    ranks = (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")) / len(ordered)
    ranks, firsts = np.unique(ranks, return_index=True)  # two blurred knots may have no cell between them
    return Quantile(tuple(knots[firsts].tolist()), tuple(((ranks - 1) * 3**0.5).tolist()))


def _frequent(values: np.ndarray, least: int) -> np.ndarray:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= least)]]


def _share(levels: list[_Levels], budget: int, at_least: int) -> None:
    """Cut the longest lists to one length, so that all fit the budget."""
    lengths = sorted(len(own.values) for own in levels)
    for index, length in enumerate(lengths):
        fair = budget // (len(lengths) - index)
        if length > fair:
            for own in levels:
                own.values = own.values[: fair if fair >= 4 else at_least]
            return
        budget -= length


def _finish(
    name: str, parsed: ParsedColumn, draft: _Draft, training: np.ndarray
) -> tuple[ColumnEncoding, np.ndarray] | None:
    values, keys, spellings = parsed.values, [], []
    if parsed.kind == "category" and parsed.categories and draft.levels:
        kept = np.sort(draft.levels[0].values).astype(np.intp)
        keys = [parsed.categories.keys[code] for code in kept]
        spellings = [parsed.categories.spellings[code] for code in kept]
        new_codes = np.full(len(parsed.categories.keys), OTHER)
        new_codes[kept] = draft.levels[0].values = np.arange(len(kept), dtype=float)
        values = recode(values, new_codes.tolist())
    features = draft.features + [
        OneHot(
            range(len(keys)) if keys else tuple(np.sort(own.values).tolist()),
            own.height,
            own.step,
            own.period,
        )
        for own in draft.levels
        if len(own.values)
    ]
    if not features:
        return None
    encoding = ColumnEncoding(
        name,
        parsed.kind,
        tuple(features),
        unit=parsed.unit,
        date_order=parsed.date_order,
        zone=parsed.zone,
        categories=tuple(keys),
        spellings=tuple(spellings),
        cased=bool(parsed.categories and parsed.categories.cased),
        remark=parsed.remark,
        expected=Expectations.learn(parsed.kind, values, training, parsed.odd),
    )
    return encoding, values
