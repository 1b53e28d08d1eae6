"""Spot free text, columns that would teach a network nothing, and numbers that may stand for "no value"."""

from __future__ import annotations

import re

import numpy as np

from mlpcore.base.wording import option
from mlpcore.tables.cells.recognise import ParsedColumn, is_whole
from mlpcore.tables.table import shown

ROW_NUMBER = "a row number"

_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid|idx|index|key|no|nr|phone|row|unnamed: \d+|#)\.?$|^id[\W_]"
    r"|(account|card|customer|invoice|order|phone|serial).?(number|no)$)|[a-z]I[dD]$"
)
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]")  # scripts without spaces between words
_MEASURE = re.compile(r"(?i)year|month|week|day|hour|time|date|age|step|period|^[txn]$")


def is_free_text(parsed: ParsedColumn) -> bool:
    """Whether a column that was read as categories holds phrases that seldom repeat."""
    if parsed.categories is None or parsed.kind != "category" or not parsed.categories.keys:
        return False
    counts, spellings = _category_counts(parsed), parsed.categories.spellings
    sample = spellings[:: len(spellings) // 1000 + 1]
    words = np.mean([text.count(" ") + 1 + len(_UNSPACED.findall(text)) / 2 for text in sample])
    is_varied = 3 * np.count_nonzero(counts == 1) >= len(counts) or (
        len(counts) >= 50 and np.median(counts) <= 3
    )
    return bool((words >= 5 and is_varied) or (words >= 3 and _hardly_repeat(counts)))


def _category_counts(parsed: ParsedColumn) -> np.ndarray:
    return np.bincount(parsed.values[~np.isnan(parsed.values)].astype(np.intp))


def _hardly_repeat(counts: np.ndarray) -> bool:
    return bool(counts.sum() >= max(10, 2 * counts[counts > 2].sum() + 1) and 2 * len(counts) > counts.sum())


def why_unusable(name: str, parsed: ParsedColumn) -> str | None:
    """Why a column would teach a network nothing that holds for new rows, if so."""
    filled = parsed.values[~np.isnan(parsed.values)]
    if parsed.kind == "category" and _hardly_repeat(_category_counts(parsed)):
        return "an identifier"
    if parsed.kind == "number" and len(filled) >= 3 and not parsed.unit and is_whole(filled):
        steps = np.diff(filled)
        counts_rows = filled[0] in (0, 1, 2) and steps.min() >= 1 and steps.mean() < 1.5 and len(filled) >= 10
        if counts_rows and not _MEASURE.search(name):
            return ROW_NUMBER
        if _IDENTIFIER.search(name) and len(np.unique(filled)) > 0.9 * len(filled):
            return "an identifier"
    return None


def suspect_code(name: str, values: np.ndarray) -> str | None:
    """A hint if an extreme such as -200 or 9999 is frequent and far from all else."""
    values = values[~np.isnan(values)]
    for extreme in (values.min(initial=0), values.max(initial=0)):
        if re.fullmatch(r"-?9{2,}|-[1-9]0{2,}", f"{extreme:.10g}"):
            rest = values[values != extreme]
            count = len(values) - len(rest)
            if count > 2 and len(rest) > 2 and np.abs(rest - extreme).min() > 0.5 * abs(extreme):
                advice = f"if that means no value, use {option('missing', int(extreme))}"
                return f"{shown(name)} is {extreme:.0f} in {count:,} rows: {advice}"
    return None
