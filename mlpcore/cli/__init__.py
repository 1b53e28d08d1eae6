"""The `mlpcore` command: run the chosen subcommand, and turn a user's mistake into one line."""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from mlpcore.base.notes import say
from mlpcore.base.wording import as_command
from mlpcore.cli.arguments import parse

INTERRUPTED, BROKEN_PIPE = 130, 141  # what a shell reports for SIGINT and SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and give its exit status."""
    # A stream that was closed at the start is None.
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parse(argv)
    module, function = arguments.run.split(".")  # a command imports only what it needs
    try:
        with as_command(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"mlpcore: {message}")
            warnings.filterwarnings("ignore", module="PIL")  # about odd tags, and sizes within our limit
            status = getattr(import_module(f"{__name__}.{module}"), function)(arguments)
        sys.stdout.flush()
        return status or 0
    except KeyboardInterrupt:
        say("mlpcore: interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        _drop_unwritten_output()
        return BROKEN_PIPE
    except (ValueError, OSError, ImportError, MemoryError) as error:
        say(f"mlpcore: {_explain(error)}")
        _drop_unwritten_output()
        return 1


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror if error.filename is None else f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    return " ".join(str(error).split("\n")).strip()


def _drop_unwritten_output() -> None:
    """Python flushes standard output as it exits, and would report a closed pipe or full disk again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
