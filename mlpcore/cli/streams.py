"""Standard output and error, made to behave alike on every system."""

from __future__ import annotations

import errno
import io
import os
import sys


def prepare_streams() -> None:
    """A file or pipe gets the bytes that `-o` would write: UTF-8, with line ends left as they are.

    Windows would use its code page, which lacks most letters, and add a return to newlines inside cells.
    """
    # A stream that was closed at the start is None.
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
            if not stream.isatty():
                encoding = stream.encoding if os.environ.get("PYTHONIOENCODING") else "utf-8"
                stream.reconfigure(encoding=encoding, errors=stream.errors, newline="\n")


def is_closed_pipe(error: Exception) -> bool:
    """Whether the reader of the output has gone. Windows reports that as an invalid argument."""
    invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (invalid and sys.platform == "win32")


def drop_unwritten() -> None:
    """Python flushes its streams as it exits, and would report a closed pipe or full disk again."""
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
