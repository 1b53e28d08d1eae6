"""Spot columns that would teach a network nothing, and numbers that may stand for "no value"."""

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
_MEASURE = re.compile(r"(?i)year|month|week|day|hour|time|date|age|step|period|^[txn]$")


def why_unusable(name: str, parsed: ParsedColumn) -> str | None:
    """Why a column would teach a network nothing that holds for new rows, if so."""
    filled = parsed.values[~np.isnan(parsed.values)]
    if parsed.categories is not None and parsed.kind == "category":
        counts = np.bincount(filled.astype(np.intp))
        once = int((counts == 1).sum())
        words = np.mean([spelling.count(" ") + 1 for spelling in parsed.categories.spellings[:1000]] or [0])
        if words >= 5 and 3 * once >= len(counts):
            return "free text"
        if len(filled) >= 10 and 2 * len(counts) > len(filled) and 2 * counts[counts > 2].sum() < len(filled):
            return "free text" if words >= 3 else "an identifier"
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
