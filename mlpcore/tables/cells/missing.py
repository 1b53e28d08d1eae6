"""The ways in which people and programs write "no value"."""

from __future__ import annotations

from collections.abc import Collection

# Matched by letter case, because "Na" and "Nan" can be an element and a name.
BLANKS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "<NA>", "\\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
# Among numbers or dates these mean nothing else, but "None" and "-" are good categories.
GAPS = frozenset(
    {blank.casefold() for blank in BLANKS}
    | {"none", "nil", "missing", "unknown", "n.a.", "-nan", ".", "..", "-", "--", "---", "\u2013", "\u2014"}
    | {"0000-00-00", "0000-00-00 00:00:00"}  # MySQL's
)


def is_blank(text: str, missing: Collection[str] = ()) -> bool:
    """Whether a tidied cell among categories is missing. `missing` holds the user's words, case-folded."""
    return text in BLANKS or text.casefold() in missing


def is_gap(text: str, missing: Collection[str] = ()) -> bool:
    """Whether a tidied cell among numbers, dates or addresses is missing."""
    folded = text.casefold()
    return folded in GAPS or folded in missing
