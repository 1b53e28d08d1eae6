"""Notes: what the user should hear about their data, a line each. Commands print them, and Python warns."""

from __future__ import annotations

import inspect
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress

from mlpcore.base.text import printable


class DataWarning(UserWarning):
    """Part of the data was left out, or was read in a way that is worth checking."""


def say(*lines: str) -> None:
    """Print on standard error, which leaves standard output to the results. If it is closed, work goes on."""
    if sys.stderr is not None:
        with suppress(OSError):
            sys.stderr.write("".join(f"{printable(line)}\n" for line in lines))
            sys.stderr.flush()


def warn(notes: Iterable[str]) -> None:
    """Give each note as a `DataWarning` at the line that called into mlpcore."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "mlpcore":
        frame, level = frame.f_back, level + 1
    for note in notes:
        warnings.warn(printable(note), DataWarning, stacklevel=level)
