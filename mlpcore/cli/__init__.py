"""The `mlpcore` command: run the chosen subcommand, and turn a user's mistake into one line."""

from __future__ import annotations

import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from mlpcore.base.notes import say
from mlpcore.base.wording import as_command
from mlpcore.cli.arguments import parse
from mlpcore.cli.signals import exit_status
from mlpcore.cli.streams import drop_unwritten, is_closed_pipe, prepare_streams

_SIGPIPE = 13  # Windows has no such signal


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and give its exit status."""
    prepare_streams()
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
        return exit_status(signal.SIGINT)
    except (ValueError, OSError, ImportError, MemoryError) as error:
        if is_closed_pipe(error):
            return exit_status(_SIGPIPE)
        say(f"mlpcore: {_explain(error)}")
        return 1
    finally:
        drop_unwritten()


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror if error.filename is None else f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    return " ".join(str(error).split("\n")).strip()
