"""Check the files that a command will write before it starts work."""

from __future__ import annotations

import os

from mlpcore.files import check_writable


def check_outputs(*outputs: str | None, inputs: tuple[str, ...] = ()) -> None:
    """Each output must be writable, and must be neither an input nor another output."""
    taken = list(inputs)
    for path in outputs:
        if path is None:
            continue
        if any(_same_file(path, other) for other in taken):
            raise ValueError(
                f"writing {path} would replace another of this command's files: choose a new name"
            )
        check_writable(path)
        taken.append(path)


def _same_file(one: str, other: str) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return os.path.samefile(one, other)
    return os.path.realpath(one) == os.path.realpath(other)
