"""The commands and their options."""

from __future__ import annotations

import argparse
import glob
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, NoReturn

from mlpcore import __version__
from mlpcore.base.options import READING_OPTIONS
from mlpcore.base.text import printable
from mlpcore.fitting.options import ImageOptions, Options, TrainingOptions
from mlpcore.tables.options import TableOptions


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)} (see {self.prog} --help)\n")


class _Paths(argparse.Action):
    """Windows's shells leave wildcards to the program. No name there can hold one."""

    def __call__(
        self, parser: object, namespace: argparse.Namespace, values: Any, option: object = None
    ) -> None:
        if sys.platform == "win32":
            found = (sorted(glob.glob(value.replace("[", "[[]"))) or [value] for value in values)
            values = [path for paths in found for path in paths]
        setattr(namespace, self.dest, values)


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """The result's `run` names the module and function that carry the command out."""
    parser = _Parser(prog="mlpcore", description="Train and run dense neural networks, fast, on a CPU.")
    parser.add_argument("--version", action="version", version=f"mlpcore {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(run: str, summary: str, *, model: bool = True) -> argparse.ArgumentParser:
        name = run.split(".")[1]
        subparser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        subparser.set_defaults(run=run)
        if model:
            subparser.add_argument("model", metavar="MODEL", help="a file that mlpcore train wrote")
        return subparser

    _add_demo(command("training.demo", "learn the bundled handwritten digits", model=False))
    _add_train(command("training.train", "train a model on images or a table", model=False))
    recall = command("answering.recall", "draw images in the terminal, with their scores")
    recall.add_argument("images", metavar="IMAGE", nargs="+", action=_Paths, help="image files or folders")
    _add_read(command("reading.read", "read whole numbers or words from pictures"))
    _add_predict(command("answering.predict", "write predictions as CSV"))
    _add_evaluate(command("answering.evaluate", "measure a model on labelled data"))
    draw = command("training.draw", "draw digits in a browser and watch the scores", model=False)
    draw.add_argument("model", metavar="MODEL", nargs="?", help="default: train the demo's")
    draw.add_argument("--port", type=_port, default=0, help="default: any free port")
    export = command("models.export", "write a model as ONNX, Keras or C")
    export.add_argument(
        "output", metavar="OUT", help="a name that ends in .onnx, .keras or .c; NAME.c also writes NAME.h"
    )
    info = command("models.info", "describe this installation, or a model", model=False)
    info.add_argument("model", metavar="MODEL", nargs="?", help="a model or network file")

    arguments = parser.parse_args(argv)
    if "run" not in arguments:
        parser.print_help(sys.stderr)
        parser.exit(2)
    return arguments


def _add_demo(demo: argparse.ArgumentParser) -> None:
    demo.add_argument("-o", "--output", metavar="MODEL", help="save the model here")
    _add_report(demo)
    _add_options(demo, "no_european_styles", "seed", "threads")


def _add_train(train: argparse.ArgumentParser) -> None:
    train.add_argument("data", metavar="DATA", help="a table, a folder of images or an IDX images file")
    train.add_argument("-o", "--output", metavar="MODEL", required=True, help="save the model here")
    _add_report(train)
    training = train.add_argument_group("training (the defaults follow from the data)")
    images, tables = train.add_argument_group("images"), train.add_argument_group("tables")
    tables.add_argument(
        "--target",
        action="append",
        metavar="COLUMN",
        help="the column to predict: its name, or its number from 1; may be repeated",
    )
    kinds = {TrainingOptions: training, ImageOptions: images, TableOptions: tables}
    for options, group in kinds.items():
        _add_options(group, *(field.name for field in fields(options)))


def _add_read(read: argparse.ArgumentParser) -> None:
    read.add_argument("images", metavar="IMAGE", nargs="+", action=_Paths, help="image files or folders")
    read.add_argument(
        "--json", action="store_true", help="write each character's box and score, as JSON lines"
    )
    read.add_argument(
        "--annotate", metavar="OUT.png", help="draw the boxes and scores on a copy of the picture"
    )


def _add_predict(predict: argparse.ArgumentParser) -> None:
    predict.add_argument(
        "data", metavar="DATA", nargs="+", action=_Paths, help="tables, images, folders or IDX files"
    )
    predict.add_argument("-o", "--output", metavar="FILE", help="write the CSV here, whole or not at all")
    predict.add_argument(
        "--keep", action="append", default=[], metavar="COLUMN", help="copy this column; may be repeated"
    )
    predict.add_argument(
        "--interval", type=float, metavar="0.9", help="add low and high ends that hold this share of values"
    )
    predict.add_argument("--explain", action="store_true", help="add each column's effect on the answer")
    _add_options(predict, "threshold", *READING_OPTIONS, "threads")


def _add_evaluate(evaluate: argparse.ArgumentParser) -> None:
    evaluate.add_argument("data", metavar="DATA", help="labelled images, or a table with the target column")
    evaluate.add_argument("--json", action="store_true", help="write the metrics as JSON")
    _add_report(evaluate)
    _add_options(evaluate, "threshold", *READING_OPTIONS, "threads")


def _add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--report", metavar="FILE.html", help="write a page of charts and metrics")


def _add_options(parser: argparse._ActionsContainer, *names: str) -> None:
    """Add the flags for these options of `fit`. One that is not given is None, or False for a switch."""
    declared = {field.name: field for field in fields(Options)}
    for name in names:
        flag, default, about = f"--{name.replace('_', '-')}", declared[name].default, declared[name].metadata
        if default is False:
            parser.add_argument(flag, action="store_true", help=about["summary"])
        else:
            action, parse = "append" if default == () else "store", _argument_type(about["parse"])
            parser.add_argument(
                flag, action=action, type=parse, metavar=about["metavar"], help=about["summary"]
            )


def _argument_type(parse: Callable[[str], object]) -> Callable[[str], object]:
    """argparse words the errors of int and float well, but hides the message of any other ValueError."""

    def parse_or_explain(text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse if isinstance(parse, type) else parse_or_explain


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"expected a port from 0 to 65535, not {text!r}")
    return int(text)
