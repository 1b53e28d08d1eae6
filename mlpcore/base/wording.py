"""Name an option as the user types it: a keyword in Python, and a flag in a command."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_in_command = ContextVar("in_command", default=False)


@contextmanager
def as_command() -> Iterator[None]:
    """Within this block, messages name command-line options."""
    token = _in_command.set(True)
    try:
        yield
    finally:
        _in_command.reset(token)


def option_name(keyword: str) -> str:
    """Such as `date_order` in Python and `--date-order` in a command."""
    return f"--{keyword.replace('_', '-')}" if _in_command.get() else keyword


def option(keyword: str, value: object = None) -> str:
    """Such as `date_order="dmy"` in Python and `--date-order dmy` in a command. True is a bare flag."""
    if _in_command.get():
        flag = option_name(keyword)
        return flag if value is None or value is True else f"{flag} {value}"
    if value is None:
        return f"{keyword}="
    return f'{keyword}="{value}"' if isinstance(value, str) else f"{keyword}={value}"


def command_or_method(name: str) -> str:
    """Such as `model.read` in Python and `mlpcore read` in a command."""
    return f"mlpcore {name}" if _in_command.get() else f"model.{name}"
