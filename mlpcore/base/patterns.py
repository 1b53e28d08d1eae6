"""Regular expressions that are compiled on first use. Compiling them all took a fifth of a cold start."""

from __future__ import annotations

import re
from typing import cast


class _OnFirstUse:
    def __init__(self, source: str, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):  # tools probe for these
            raise AttributeError(name)
        value = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, value)
        return value


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Has the methods of `re.compile(source, flags)`."""
    return cast("re.Pattern[str]", _OnFirstUse(source, flags))
