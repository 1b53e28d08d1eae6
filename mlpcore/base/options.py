"""Declare an option once: a dataclass field that is a keyword in Python and a flag in a command."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field
from typing import Any

READING_OPTIONS = ("date_order", "decimal", "encoding")  # those of a table that also apply to new rows


def declare(
    summary: str,
    metavar: str | None = None,
    *,
    default: object = None,
    parse: Callable[[str], object] = str,
    check: Callable[[str, Any], object] | None = None,
) -> Any:
    """A field for an option. A default of False makes it a switch, and one of () lets it be repeated.

    `summary` and `metavar` are for a command's help, and `parse` reads the flag's text. `check` takes the
    option's name and value, and gives the plain value or raises `ValueError`.
    """
    metadata = {"summary": summary, "metavar": metavar, "parse": parse, "check": check}
    return field(default=default, metadata=metadata)
