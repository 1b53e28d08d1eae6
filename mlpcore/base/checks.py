"""Check single arguments, and say what was expected and what arrived."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np


def check_int(name: str, value: Any, least: int, most: int = 2**62) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)) or value < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")
    if value > most:
        raise ValueError(f"{name} can be at most {most:,}, not {int(value):,}")
    return int(value)


def check_number(name: str, value: Any, *, below: float = math.inf, positive: bool = False) -> float:
    """A finite number from zero, or above zero if `positive`."""
    is_number = isinstance(value, (float, Real)) and not isinstance(value, bool)
    if not (is_number and 0 <= value < min(below, 1e38)) or (positive and value == 0):
        lower = "above 0" if positive else "0 or more"
        upper = f" and below {below:g}" if below < math.inf else ""
        raise ValueError(f"{name} must be a finite number, {lower}{upper}, not {value!r}")
    return float(value)


def check_bool(name: str, value: Any) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return str(value)


def set_frozen(frozen: object, **checked: object) -> None:
    """Replace the fields of a frozen dataclass with their checked, plain values."""
    vars(frozen).update(checked)
