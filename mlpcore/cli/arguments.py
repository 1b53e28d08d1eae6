"""The commands and their options."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

import mlpcore
from mlpcore.base.text import printable


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)} (see {self.prog} --help)\n")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """The result's `run` names the module and function that carry the command out."""
    parser = _Parser(prog="mlpcore", description="Train and run dense neural networks, fast, on a CPU.")
    parser.add_argument("--version", action="version", version=f"mlpcore {mlpcore.__version__}")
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
    recall.add_argument("images", metavar="IMAGE", nargs="+", help="image files or folders")
    _add_predict(command("answering.predict", "write predictions as CSV"))
    _add_evaluate(command("answering.evaluate", "measure a model on labelled data"))
    draw = command("training.draw", "draw digits in a browser and watch the scores", model=False)
    draw.add_argument("model", metavar="MODEL", nargs="?", help="default: train the demo's")
    draw.add_argument("--port", type=_port, default=0, help="default: any free port")
    export = command("models.export", "write a model as ONNX or Keras")
    export.add_argument("output", metavar="OUT", help="a name that ends in .onnx or .keras")
    info = command("models.info", "describe this installation, or a model", model=False)
    info.add_argument("model", metavar="MODEL", nargs="?", help="a model or network file")

    arguments = parser.parse_args(argv)
    if "run" not in arguments:
        parser.print_help(sys.stderr)
        parser.exit(2)
    return arguments


def _add_demo(demo: argparse.ArgumentParser) -> None:
    demo.add_argument("-o", "--output", metavar="MODEL", help="save the model here")
    _add_seed(demo)
    _add_report(demo)
    _add_threads(demo)


def _add_train(train: argparse.ArgumentParser) -> None:
    train.add_argument("data", metavar="DATA", help="a table, a folder of images or an IDX images file")
    train.add_argument("-o", "--output", metavar="MODEL", required=True, help="save the model here")
    _add_report(train)
    _add_threads(train)

    add = train.add_argument_group("training (the defaults follow from the data)").add_argument
    add("--hidden", type=_sizes, metavar="256,128", help="the hidden layers' sizes")
    add("--epochs", type=int, metavar="N", help="passes over the data")
    add("--batch-size", type=int, metavar="N", help="rows in a step")
    add("--learning-rate", type=float, metavar="RATE", help="the step size")
    add("--momentum", type=float, metavar="M", help="use SGD with this momentum, instead of Adam")
    add("--target-loss", type=float, metavar="LOSS", help="stop once the training loss is this low")
    add("--validation", type=float, metavar="SHARE", help="the share of rows to hold out; 0 for none")
    _add_seed(train)

    add = train.add_argument_group("images").add_argument
    add("--classic", action="store_true", help="on/off pixels, sigmoids, one sample at a time")
    add("--handwriting", action="store_true", help="clean, centre and distort handwritten symbols")
    add("--size", type=_image_size, metavar="WxH", help="resize every image, such as to 28x28")

    tables = train.add_argument_group("tables")
    add = tables.add_argument
    add("--target", metavar="COLUMN", help="the column to predict: its name, or its number from 1")
    add("--task", choices=["classification", "regression"], help="predict a label or a value")
    add("--ignore", action="append", metavar="COLUMNS", help="leave these columns out")
    add("--categorical", action="append", metavar="COLUMNS", help="read these columns as categories")
    add("--numeric", action="append", metavar="COLUMNS", help="read these columns as numbers")
    add("--missing", action="append", metavar="VALUE", help="a cell that means 'unknown', such as -200")
    add("--split-by", metavar="COLUMN", help="hold out the latest rows, or whole groups")
    _add_spelling(tables)


def _add_predict(predict: argparse.ArgumentParser) -> None:
    predict.add_argument("data", metavar="DATA", nargs="+", help="tables, images, folders or IDX files")
    predict.add_argument(
        "--keep", action="append", default=[], metavar="COLUMN", help="copy this column; may be repeated"
    )
    _add_spelling(predict)
    _add_threads(predict)


def _add_evaluate(evaluate: argparse.ArgumentParser) -> None:
    evaluate.add_argument("data", metavar="DATA", help="labelled images, or a table with the target column")
    evaluate.add_argument("--json", action="store_true", help="write the metrics as JSON")
    _add_spelling(evaluate)
    _add_report(evaluate)
    _add_threads(evaluate)


def _add_spelling(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--date-order", metavar="ORDER", help="dmy, mdy or ymd, for a date such as 01/02/03")
    parser.add_argument("--decimal", metavar="MARK", help=". or , for a number such as 1,234")


def _add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--report", metavar="FILE.html", help="write a page of charts and metrics")


def _add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=int, metavar="N", help="the same seed gives the same model (default: 0)"
    )


def _add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, metavar="N", help="default: as many as help")


def _sizes(text: str) -> list[int]:
    if not re.fullmatch(r"\s*\d+(\s*,\s*\d+)*\s*", text):
        raise argparse.ArgumentTypeError(f"expected sizes such as 256,128, not {text!r}")
    return [int(size) for size in text.split(",")]


def _image_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)(?:[xX](\d+))?", text)):
        raise argparse.ArgumentTypeError(f"expected a size such as 28x28, not {text!r}")
    return int(match[1]), int(match[2] or match[1])


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"expected a port from 0 to 65535, not {text!r}")
    return int(text)
