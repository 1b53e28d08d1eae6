"""The commands that run a model on data: `recall`, `predict` and `evaluate`."""

from __future__ import annotations

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mlpcore.base.encoded import Encoded
from mlpcore.base.labels import Label
from mlpcore.base.notes import say
from mlpcore.base.options import READING_OPTIONS
from mlpcore.base.text import counted, csv_cell, printable
from mlpcore.cli.extra_columns import ExtraColumns
from mlpcore.cli.outputs import check_outputs
from mlpcore.cli.results import open_results
from mlpcore.cli.terminal import recall_card
from mlpcore.images.formats import is_pixel_table
from mlpcore.metrics import format_metrics
from mlpcore.model.model import Model
from mlpcore.model.pieces import judge_pieces, pieces_of
from mlpcore.model.target import Target

CSV_CHUNK_ROWS = 8192
MAX_BLANKS_NAMED = 10
PROBABILITY_DIGITS = 7


def recall(arguments: Namespace) -> None:
    model = Model.load(arguments.model)
    if model.encoding.kind != "images" or model.labels is None:
        raise ValueError(f"{arguments.model} reads tables, not images: use mlpcore predict")
    for i, card in enumerate(_recall_cards(model, model.labels, arguments.images)):
        print(("\n" if i else "") + card)


def _recall_cards(model: Model, labels: Sequence[Label], paths: list[str]) -> Iterator[str]:
    """A card for each image or, where one holds several characters, for each of those."""
    from mlpcore.model.reading import Card, Reading, open_pictures, read_with_cards, reads_handwriting

    found = open_pictures(model, paths) if reads_handwriting(model) else None
    data = model.encode(paths if found is None else found)
    several = np.zeros(len(data.rows), bool) if data.several is None else data.several
    readings: list[tuple[Reading, list[Card]] | None] = []
    notes = data.notes
    if found is not None and several.any():
        wanted = iter(several)
        readings, stack = found.map(lambda grey: read_with_cards(model, grey) if next(wanted) else None)
        notes = stack.notes
    say(*notes)
    for i, (name, scores) in enumerate(zip(data.columns["file"], model.scores(data), strict=True)):
        if readings and (read := readings[i]):
            yield printable(f"{name}: {' / '.join(read[0].splitlines())}")
            for number, card in enumerate(read[1], 1):
                yield recall_card(f"Character {number}", card.picture, labels, card.scores)
        elif several[i]:
            yield printable(f"{name}: several characters")
        else:
            yield recall_card(name, data.picture(i), labels, scores)


def predict(arguments: Namespace) -> None:
    check_outputs(output=arguments.output, inputs=(arguments.model, *arguments.data))
    model = _load(arguments)
    extra = ExtraColumns(model, arguments)
    # Images go together, so that they are read as one set.
    together = model.encoding.kind == "images" and not any(map(is_pixel_table, arguments.data))
    sources = [arguments.data] if together else arguments.data
    on_terminal = arguments.output is None and sys.stdout.isatty()
    cell = (lambda text: csv_cell(printable(text))) if on_terminal else csv_cell
    answers = _answer_names(model.targets) + extra.names
    with open_results(arguments.output) as results:
        for index, data in enumerate(_pieces(model, sources, keep=arguments.keep, **_reading(arguments))):
            if not index:
                kept = [f"input_{name}" if name in answers else name for name in data.columns]
                results.add([",".join(map(cell, kept + answers)) + "\n"], 0)
            outputs = model.outputs(data, threads=arguments.threads)
            _name_blanks(data)
            lines = _csv_chunks(model, list(data.columns.values()), outputs, extra.of(data, outputs), cell)
            results.add(lines, len(outputs))


def evaluate(arguments: Namespace) -> None:
    check_outputs(report=arguments.report, inputs=(arguments.model, arguments.data))
    model = _load(arguments)
    pieces = _pieces(model, [arguments.data], labelled=True, **_reading(arguments))
    evaluation = judge_pieces(model, pieces, arguments.threads)
    if arguments.report is not None:
        from mlpcore.report import write_report

        name = os.path.basename(os.path.normpath(arguments.data))
        rows = f"{counted(evaluation.metrics['rows'], 'row')} of {name}"
        write_report(model, arguments.report, evaluation, measured_on=rows)
        say(f"Wrote the report to {arguments.report}")
    print(json.dumps(evaluation.metrics) if arguments.json else format_metrics(evaluation.metrics))


def _load(arguments: Namespace) -> Model:
    model = Model.load(arguments.model)
    if arguments.threshold is not None:
        model.threshold = arguments.threshold
    return model


def _pieces(model: Model, sources: Sequence[Any], **options: Any) -> Iterator[Encoded]:
    for source in sources:
        said: set[str] = set()
        for data in pieces_of(model, source, **options):
            say(*(note for note in data.notes if note not in said))
            said.update(data.notes)
            yield data


def _reading(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in (*READING_OPTIONS, "threads")}


def _name_blanks(data: Encoded) -> None:
    blank = data.blank if data.blank is None or data.several is None else data.blank & ~data.several
    blanks = [] if blank is None else np.flatnonzero(blank).tolist()
    say(*(f"{data.columns['file'][i]} is blank: it gets no prediction" for i in blanks[:MAX_BLANKS_NAMED]))
    if len(blanks) > MAX_BLANKS_NAMED:
        say(f"... and {counted(len(blanks) - MAX_BLANKS_NAMED, 'more blank image')}")


def _answer_names(targets: Sequence[Target]) -> list[str]:
    """The CSV's columns for each target in turn. They bear its name if there are several."""
    names = []
    for target in targets:
        own = f"_{target.name}" if len(targets) > 1 else ""
        names += [f"prediction{own}", *(f"probability{own}_{label}" for label in target.labels or ())]
    return names


def _csv_chunks(
    model: Model,
    kept: list[Sequence[str]],
    outputs: np.ndarray,
    extras: np.ndarray,
    cell: Callable[[object], str],
) -> Iterator[str]:
    """The CSV's body, some thousand lines at a time."""
    # A blank image's index is -1.
    names = [np.array([*map(cell, target.labels or ()), ""], dtype=object) for target in model.targets]
    for start in range(0, len(outputs), CSV_CHUNK_ROWS):
        rows = slice(start, start + CSV_CHUNK_ROWS)
        columns: list[Iterable[str]] = [map(cell, column[rows]) for column in kept]
        for labels, (target, own) in zip(names, model.by_target(outputs[rows]), strict=True):
            if target.labels is None:
                columns.append(_csv_numbers(own[:, None], target.significant_digits))
            else:
                columns += [labels[target.winners(own)], _csv_numbers(own, PROBABILITY_DIGITS)]
        if extras.shape[1]:
            columns.append(_csv_numbers(extras[rows], max(own.significant_digits for own in model.targets)))
        yield "\n".join(map(",".join, zip(*columns, strict=True))) + "\n"


def _csv_numbers(numbers: np.ndarray, digits: int) -> list[str]:
    """Each row as CSV fields. One template for all the rows is much quicker than one for each."""
    template = ",".join([f"%.{digits}g"] * numbers.shape[1]) + "\n"
    return ((template * len(numbers)) % tuple(numbers.ravel().tolist())).replace("nan", "").splitlines()
