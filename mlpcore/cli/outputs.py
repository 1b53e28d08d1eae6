"""Check the files that a command will write before it starts work."""

from __future__ import annotations

import os
import re
from pathlib import Path

from mlpcore.base.files import check_writable, is_stream
from mlpcore.network import modelfile

_ENDINGS = {
    "model": (".mlp",),
    "report": (".html", ".htm"),
    "picture": (".png",),
    "export": (".onnx", ".keras", ".c"),
}
_NOT_CSV = (".parquet", ".pq", ".feather", ".xlsx", ".xls", ".ods", ".json", ".jsonl", ".tsv", ".gz", ".zip")


def check_outputs(*, inputs: tuple[str, ...] = (), **outputs: str | None) -> None:
    """Each output must be writable, and may replace only an older one of its kind."""
    taken = list(inputs)
    for kind, path in outputs.items():
        if path is None:
            continue
        if not path:
            raise ValueError(f"the {kind} needs a name")
        if any(_same_file(path, other) for other in taken):
            raise ValueError(
                f"writing {path} would replace another of this command's files: choose a new name"
            )
        if kind == "output":
            if (ending := Path(path).suffix.lower()) in _NOT_CSV:
                raise ValueError(
                    f"predictions are written as CSV, not {ending}: choose a name that ends in .csv"
                )
            if _holds_data(path) and not _holds_predictions(path):
                raise ValueError(f"{path} exists and holds no predictions: choose a new name")
        elif _holds_data(path) and not _may_replace(path, kind):
            raise ValueError(
                f"{path} exists and is no {kind}: choose a name that ends in {_ENDINGS[kind][0]}"
            )
        check_writable(path)
        taken.append(path)


def _holds_data(path: str) -> bool:
    """Whether writing to `path` would destroy something."""
    if is_stream(path):
        return Path(path).is_block_device()
    return os.path.isfile(path) and os.path.getsize(path) > 0


def _may_replace(path: str, kind: str) -> bool:
    if os.path.realpath(path).lower().endswith(_ENDINGS[kind]):
        return True
    try:
        return kind == "model" and bool(modelfile.read_kind(path))
    except ValueError:
        return False


def _holds_predictions(path: str) -> bool:
    """A CSV file's ending does not tell results from data, but its header does."""
    with open(path, "rb") as file:
        return re.search(rb'(^|,)"?prediction(_|,|\r?\n)', file.readline(1 << 20)) is not None


def _same_file(one: str, other: str) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return os.path.samefile(one, other)
    return os.path.realpath(one) == os.path.realpath(other)
