"""Time each command and public function, on a small input and on ten times the usual size."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple


class Case(NamedTuple):
    """A call, and the peer's call or the bare engine's that it is compared with."""

    name: str
    run: Callable[[], object]
    against: str
    baseline: Callable[[], object]


Cases = Iterator[Case]


def python(*arguments: object) -> Callable[[], object]:
    """A function that runs a new interpreter with these arguments."""
    line = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def command_case(arguments: list, imports: str, work: Callable[[], object], note: str = "") -> Case:
    """A command, against a process that only imports its libraries plus the same `work` in this one."""
    bare = python("-c", f"import {imports}")
    name, run = f"mlpcore {arguments[0]} {note}".strip(), python("-m", "mlpcore", *arguments)
    return Case(name, run, f"import {imports}, and the work in Python", lambda: (bare(), work()))
