"""Names whatever a folder holds that was not read, so that nothing is left out in silence."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from mlpcore.base.text import counted
from mlpcore.images.formats import GOALS_NAME, is_picture_name
from mlpcore.images.reading.folders import SYSTEM_FOLDERS
from mlpcore.images.reading.image_set import listed

_SYSTEM_FILES = ("thumbs.db", "desktop.ini")


def note_skipped(folder: Path, paths: Sequence[str], labelled: bool) -> list[str]:
    """Give a note for each kind of thing under `folder` that is not among `paths`."""
    by_parent: dict[str, set[str]] = defaultdict(set)
    for path in paths:
        parent, _, name = path.rpartition(os.sep)
        by_parent[parent or os.sep].add(name)
    used: dict[Path, set[str]] = defaultdict(set)
    for parent, names in by_parent.items():
        used[Path(parent)] |= names
        for below in (Path(parent), *Path(parent).parents):
            used[below.parent].add(below.name)

    folders: list[str] = []
    pictures: list[str] = []
    others: list[str] = []
    for entry in _unused(folder, used):
        (folders if entry.is_dir() else pictures if is_picture_name(entry.name) else others).append(
            entry.path
        )
    kinds = (
        (folders, "folder", "with no labelled picture" if labelled else "with no picture"),
        (pictures, "picture", "hidden or without a label" if labelled else "with a hidden name"),
        (others, "file", "not named as a picture"),
    )
    return [
        f"Skipped {counted(len(names), noun)} {reason}: {listed(sorted(names))}"
        for names, noun, reason in kinds
        if names
    ]


def _unused(folder: Path, used: dict[Path, set[str]]) -> Iterator[os.DirEntry[str]]:
    names = used[folder]
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name not in names:
                if not _is_expected(entry.name):
                    yield entry
            elif entry.is_dir():
                yield from _unused(folder / entry.name, used)


def _is_expected(name: str) -> bool:
    """The labels, and what systems and tools leave behind. A name that starts with ._ is macOS's metadata."""
    if name.startswith("."):
        return name.startswith("._") or not is_picture_name(name)
    return name in SYSTEM_FOLDERS or name.lower() in (GOALS_NAME, *_SYSTEM_FILES)
