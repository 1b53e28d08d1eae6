"""Where `predict` writes its rows: standard output as they come, or a file that is whole or absent."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from mlpcore.base.files import atomic_write
from mlpcore.base.text import counted

HELD_ROWS = 100_000  # a job with fewer writes nothing unless all of it can be read


class Results:
    """Lines of CSV on their way out, and a count of the rows that have gone."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self._write = write
        self._held: list[str] = []
        self._n_held = self.n_written = 0

    def add(self, lines: Iterable[str], n_rows: int) -> None:
        self._held += lines
        self._n_held += n_rows
        if self._n_held >= HELD_ROWS:
            self.flush()

    def flush(self) -> None:
        for text in self._held:
            self._write(text)
        self.n_written += self._n_held
        self._held, self._n_held = [], 0


@contextmanager
def open_results(path: str | None) -> Iterator[Results]:
    """Results for a file, or without a `path` for standard output. An error says how far they got."""
    if path is not None:
        with atomic_write(path) as file:
            yield (results := Results(lambda text: file.write(text.encode(errors="backslashreplace"))))
            results.flush()
        return
    results = Results(sys.stdout.write)
    try:
        yield results
    except (ValueError, FileNotFoundError, PermissionError) as error:
        if not results.n_written:
            raise
        raise ValueError(
            f"{error}. Only the first {counted(results.n_written, 'row')} were written"
        ) from error
    results.flush()
