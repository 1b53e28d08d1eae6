"""Let SIGTERM from a scheduler, SIGHUP from a closed terminal or Ctrl-Break stop training as Ctrl-C does."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


@contextmanager
def stops_as_interrupts() -> Iterator[list[int]]:
    """Raise `KeyboardInterrupt` at the first such signal, and yield a list of those that arrive.

    Later ones do not interrupt the saving. A signal that is ignored, as under nohup, stays ignored.
    """
    received: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    may_handle = threading.current_thread() is threading.main_thread()
    taken = [number for number in _STOP_SIGNALS if may_handle and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, interrupt)
        yield received
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def exit_status(number: int) -> int:
    """What a shell reports for a process that this signal ended."""
    return 128 + number
