"""The `read` command: whole numbers and words, from pictures."""

from __future__ import annotations

import json
from argparse import Namespace

from mlpcore.base.files import atomic_write
from mlpcore.base.notes import say
from mlpcore.base.text import printable
from mlpcore.cli.outputs import check_outputs
from mlpcore.images.annotation import annotate
from mlpcore.images.formats import is_picture_name
from mlpcore.images.reading.image_set import listed
from mlpcore.model.model import Model
from mlpcore.model.reading import Reading, open_pictures, read_pictures


def read(arguments: Namespace) -> None:
    model = Model.load(arguments.model)
    found = open_pictures(model, arguments.images)
    if (output := arguments.annotate) is not None:
        if is_picture_name(output) and not output.lower().endswith(".png"):
            raise ValueError(f"--annotate writes PNG: choose a name that ends in .png, not {output}")
        check_outputs(picture=output, inputs=(arguments.model, *(found.names or ())))
        if (n_pictures := sum(found.pages())) != 1:
            raise ValueError(f"--annotate draws on one picture, but there are {n_pictures:,}")
    readings, notes = read_pictures(model, found)
    say(*notes)
    if output is not None:
        boxes = [(one.box, one.text, one.score) for one in readings[0].characters]
        with atomic_write(output) as file:
            annotate(found.map(lambda grey: grey)[0][0], boxes).save(file, "PNG", compress_level=3)
        say(f"Wrote {output}")
    if blanks := [str(reading.name) for reading in readings if not reading]:
        say(f"Found no writing in {listed(blanks)}")
    for reading in readings:
        print(_as_json(reading) if arguments.json else _as_text(reading, named=len(readings) > 1))


def _as_text(reading: Reading, named: bool) -> str:
    """Among several pictures, each line bears its file's name."""
    prefix = f"{reading.name}: " if named else ""
    return "\n".join(printable(prefix + line) for line in reading.split("\n"))


def _as_json(reading: Reading) -> str:
    characters = [one._replace(score=round(one.score, 4))._asdict() for one in reading.characters]
    return json.dumps({"file": reading.name, "text": reading, "characters": characters})
