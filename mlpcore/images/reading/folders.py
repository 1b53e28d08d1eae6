"""Finds the pictures in a folder, and their labels: from goals.txt, or from a folder for each class."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mlpcore.base.text import counted
from mlpcore.images.formats import GOALS_NAME, is_picture_name
from mlpcore.images.reading.pictures import count_pages

MAX_GOALS_BYTES = 2**24
MAX_LABEL_LENGTH = 255
SYSTEM_FOLDERS = ("__MACOSX", "__pycache__", "@eaDir")
_SPLIT_NAME = re.compile(r"(?<![a-z])(train|test|val)(ing|id|idation|set)?(?![a-z])", re.IGNORECASE)
_NUMBER = re.compile(r"([0-9]+)")
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NAMED_GOAL = re.compile(r"(.+?\.[a-z]{3,4})\s*[\s,;:]\s*(.+)", re.IGNORECASE)
_NUMBERED_GOAL = re.compile(r"\S*[0-9][ ,;:]+\S+")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


def find_labelled(folder: Path) -> tuple[list[str], np.ndarray]:
    """Give the paths of a folder's pictures, in order, and each file's or page's label as text."""
    pictures, subfolders, others = _list(str(folder))
    if goals := _find_goals(others):
        return pictures, _match_goals(goals, pictures)
    if not pictures and len(subfolders) == 1:
        inner_pictures, inner_folders, inner_others = _list(subfolders[0])
        is_wrapper = _find_goals(inner_others) or (inner_folders and not inner_pictures)
        if is_wrapper and not os.path.islink(subfolders[0]):  # as unpacking an archive leaves
            return find_labelled(Path(subfolders[0]))
    classes = _find_classes(folder, subfolders)
    if not classes and pictures:
        raise ValueError(f"{folder} has images but no labels: add a goals.txt, or a folder for each class")
    if not classes:
        raise _no_pictures(folder, others)
    paths = [path for _, members in classes for path in members]
    labels = _as_text([name for name, _ in classes])
    return paths, np.repeat(labels, [len(members) for _, members in classes])


def find_pictures(folder: Path) -> list[str]:
    """Give the paths of the pictures in a folder and all below it, in order."""
    paths = _walk(str(folder))
    if not paths:
        raise _no_pictures(folder, _list(str(folder))[2])
    return paths


def read_goals(path: Path) -> np.ndarray:
    """Give the labels in a file that has one on each line."""
    if path.stat().st_size > MAX_GOALS_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_GOALS_BYTES:,} bytes")
    try:
        lines = [line.strip().expandtabs(1) for line in path.read_text(encoding="utf-8-sig").split("\n")]
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it again as UTF-8") from None
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LABEL_LENGTH or _CONTROL.search(line):
            raise ValueError(
                f"{path}, line {number}: expected one label of up to {MAX_LABEL_LENGTH} characters "
                f"of UTF-8 text, not {line[:30]!r}"
            )
    if not any(lines):
        raise ValueError(f"{path} has no labels")
    return _as_text([line for line in lines if line])


def _find_goals(paths: list[str]) -> str | None:
    return next((path for path in paths if os.path.basename(path).lower() == GOALS_NAME), None)


def _match_goals(goals: str, pictures: list[str]) -> np.ndarray:
    """The pictures' labels: in order, or by name if the lines are like "img0.bmp, 7"."""
    labels = read_goals(Path(goals))
    if len(labels) != len(pictures) and len(labels) != (n_pages := sum(map(count_pages, pictures))):
        files = "" if n_pages == len(pictures) else f" in {counted(len(pictures), 'file')}"
        raise ValueError(f"{goals} has {len(labels)} labels for {n_pages} images{files}")
    lines = (_NAMED_GOAL.fullmatch(line) for line in labels)
    named = {line[1]: line[2] for line in lines if line and is_picture_name(line[1])}
    if not named:
        if len(set(labels)) == len(labels) > 2 and all(_NUMBERED_GOAL.fullmatch(one) for one in labels):
            raise ValueError(
                f"{goals} has lines like {labels[0]!r}: give the label alone, or a file's name first"
            )
        return labels
    if len(named) < len(labels) != len(pictures):
        raise ValueError(f"{goals} must name each file once: to label pages, give the labels alone, in order")
    try:
        return _as_text([named[_composed(os.path.basename(path))] for path in pictures])
    except KeyError as missing:
        raise ValueError(f"{goals} names its images, but not {missing}") from None


def _composed(name: str) -> str:
    """macOS spells an accented letter in a file's name as two characters."""
    return unicodedata.normalize("NFC", name)


def _as_text(names: Sequence[str]) -> np.ndarray:
    return np.array(list(map(_composed, names)), object)  # fixed-width text would pad all to the longest


def type_labels(labels: np.ndarray) -> np.ndarray:
    """Integers if every label is one as Python would write it, so that `str` gives the text back.

    This is for a whole training set. A model matches the text: its classes may be "1" and "01".
    """
    if labels.dtype == object and all(map(_PLAIN_INTEGER.fullmatch, set(labels))):
        return labels.astype(np.int64)
    return labels


def _find_classes(folder: Path, subfolders: list[str]) -> list[tuple[str, list[str]]]:
    """Each class's name and pictures. Folders of single characters may be grouped, say by writer."""
    classes: list[tuple[str, list[str]]] = []
    groups: dict[str, list[tuple[str, list[str]]]] = {}
    for subfolder in subfolders:
        pictures, below, others = _list(subfolder)
        if goals := _find_goals(others):
            raise ValueError(f"{goals} labels its own folder: name that folder, not {folder}")
        above = (os.path.realpath(subfolder),)
        inner = [(os.path.basename(path), found) for path in below if (found := _walk(path, above))]
        if pictures:
            classes.append((os.path.basename(subfolder), pictures + [p for _, found in inner for p in found]))
        elif inner:
            groups[subfolder] = inner
    splits = [name for name in map(os.path.basename, groups) if _SPLIT_NAME.search(name)]
    splits += [name for name, _ in classes if _SPLIT_NAME.fullmatch(name)]
    if len(splits) > 1 or (groups and splits):
        names = ", ".join(splits)
        raise ValueError(f"{folder} is split into {names}: name one such folder, so that they are not mixed")
    grouped = [entry for inner in groups.values() for entry in inner]
    characters = {name for name, _ in grouped}
    if groups and (classes or len(characters) <= len(groups) or max(map(len, characters)) > 1):
        raise ValueError(f"{next(iter(groups))} holds only folders, so it is unclear which name is the label")
    return classes or grouped


def _walk(folder: str, above: tuple[str, ...] = ()) -> list[str]:
    real = os.path.realpath(folder)
    if any(Path(visited).is_relative_to(real) for visited in above):  # a link that leads back up
        return []
    pictures, subfolders, _ = _list(folder)
    return pictures + [path for below in subfolders for path in _walk(below, (*above, real))]


def _list(folder: str) -> tuple[list[str], list[str], list[str]]:
    """The paths of a folder's pictures, folders and other files, with numbers sorted as numbers."""
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if entry.name[0] != "." and entry.name not in SYSTEM_FOLDERS]
    pictures: list[str] = []
    subfolders: list[str] = []
    others: list[str] = []
    for entry in sorted(entries, key=_natural_order):
        is_picture = is_picture_name(entry.name)
        (subfolders if entry.is_dir() else pictures if is_picture else others).append(entry.path)
    return pictures, subfolders, others


def _natural_order(entry: os.DirEntry[str]) -> tuple[list[str | int], str]:
    """Without its ending, "a.png" comes before "a (2).png", as in a file manager."""
    parts: list = _NUMBER.split((entry.name.rpartition(".")[0] or entry.name).lower())
    parts[1::2] = map(int, parts[1::2])
    return parts, entry.name


def _no_pictures(folder: Path, others: list[str]) -> ValueError:
    idx_files = [path for path in others if "idx3" in os.path.basename(path)]
    hint = f": name one IDX file, such as {idx_files[-1]}" if idx_files else ""
    return ValueError(f"{folder} holds no pictures{hint}")
